"""All that changes a product from the browser, but for uploads."""

import logging
import threading
from datetime import datetime
from pathlib import Path

from prego_console.live.pictures import SWEEP_EVERY
from prego_console.studio.alarms import AlarmSource, compare
from prego_console.studio.approved import ApprovedBundle, approve
from prego_console.studio.copies import Keeping
from prego_console.studio.jobs import WRITING, Job, Jobs
from prego_console.studio.previews import Previews
from prego_console.studio.procedure import Edit, apply_edit, effect
from prego_console.studio.product import Product, products
from prego_console.studio.standing import Standing
from prego_console.studio.teaching import teach
from prego_edge.bundle import Bundle
from prego_edge.core.wording import counted
from prego_edge.errors import PregoError

log = logging.getLogger(__name__)


class Studio:
    def __init__(self, folder: Path, alarms: AlarmSource) -> None:
        self.folder, self._alarms = folder.absolute(), alarms
        self.jobs, self.previews = Jobs(), Previews()
        self.writing = threading.Lock()  # held from reading a file to replacing it
        self._closing = threading.Event()
        threading.Thread(target=self._keep_sweeping, name="copies", daemon=True).start()

    def standing(self, product: Product) -> Standing:
        return Standing(product, self.folder, self._alarms, self.jobs.latest(product))

    def edit(self, product: Product, edit: Edit) -> list[str]:
        """Returns the edit's effect."""
        with self.writing:
            self.jobs.refuse_if_busy(product, WRITING)
            before = self.standing(product).rules
            apply_edit(product, before, edit)
            after = self.standing(product).rules
        return effect(before, after) if before.revision != after.revision else []

    def propose(self, product: Product) -> None:
        self.jobs.start(product, "label", lambda job: job.export("label", product.folder))

    def teach(self, product: Product) -> None:
        """Only what is due: an edit of the rules needs no learning, and a stale button nothing."""
        with self.writing:
            if (due := self.standing(product).next) in ("teach", "check", "compare"):
                self.jobs.start(product, due, lambda job: self._teach(product, job))

    def _teach(self, product: Product, job: Job) -> None:
        standing = self.standing(product)
        self._alarms.copy(product, standing.reviewed)
        if job.kind == "teach":
            teach(product, job, standing.false_alarms)
        elif job.kind == "check":
            job.export("check", product.bundle)
        if (now := self.standing(product)).next == "compare" and now.predecessor:
            job.kind = "compare"
            self._alarms.copy(product, now.reviewed)
            compare(product, job, now.predecessor.path)

    def approve(
        self, product: Product, bundle_hash: str, name: str, lost: int, untested: int
    ) -> ApprovedBundle:
        """The engineer accepts that this many real alarms are `lost`, and that this many are `untested`."""
        with self.writing:
            self.jobs.refuse_if_busy(product)
            standing = self.standing(product)
            if not (taught := standing.taught) or taught.hash != bundle_hash:
                raise PregoError("The product has been taught again. Read the new report first.")
            if taught.changed or standing.needs_teaching:
                raise PregoError("The product has changed since it was taught. Teach it again first.")
            if standing.needs_comparing:
                raise PregoError("More alarms have been reviewed. Compare the bundles on those first.")
            if lost != (found := standing.comparison.lost if standing.comparison else 0):
                raise PregoError(
                    f"This bundle misses {counted(found, 'real mistake')} that the last one caught."
                )
            if untested != (found := standing.comparison.untested if standing.comparison else 0):
                raise PregoError(f"This bundle could not be tested on {counted(found, 'real mistake')}.")
            return approve(self.folder, product.name, Bundle.open(product.bundle), name, lost, untested)

    def keep_clips(self, product: Product, name: str) -> None:
        """Those of the alarms that have been reviewed so far, beyond the time that their station stated."""
        with self.writing:
            self.jobs.refuse_if_busy(product)
            keeping = Keeping(name=name, date=datetime.now().astimezone())
            self._alarms.keep(product, self.standing(product).reviewed, keeping)

    def stop_keeping_clips(self, product: Product) -> None:
        with self.writing:
            self.jobs.refuse_if_busy(product)
            self._alarms.stop_keeping(product)
            self._alarms.delete_expired(product)

    def _keep_sweeping(self) -> None:
        """A job keeps its clips until it ends."""
        faults = set()
        while not self._closing.wait(SWEEP_EVERY):
            for product in products(self.folder):
                try:
                    with self.writing:
                        if not self.jobs.is_busy(product):
                            self._alarms.delete_expired(product)
                except (OSError, PregoError) as error:
                    if str(error) not in faults:
                        faults.add(str(error))
                        log.warning("the clips of %s are not being deleted: %s", product.name, error)

    def close(self) -> None:
        self._closing.set()
        self.jobs.close()
        self.previews.close()
