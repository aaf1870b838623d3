"""Following the config's `updates` source: ask for the order, fetch its bundle, and leave it in the slot.

From there on it is an update like any other. An order is obeyed once, so that whoever goes back
at the station itself is not overruled at the next question.
"""

import logging
import shutil
import threading
import time
from functools import partial

from prego_edge.bundle.download import download
from prego_edge.bundle.updates import BundleSlot
from prego_edge.config import Config
from prego_edge.transport.update_source import Order, UpdateSettings, UpdateSource

LONGEST_BACKOFF = 300.0

log = logging.getLogger(__name__)


class OrderFollower:
    def __init__(self, config: Config, settings: UpdateSettings) -> None:
        self._station, self._settings = config.name, settings
        self._slot = BundleSlot(config.bundle, config.state_folder)
        self._downloads = config.state_folder / "downloads"
        self._fault: str | None = None
        self._closing = threading.Event()
        threading.Thread(target=self._keep_asking, name="orders", daemon=True).start()

    def status(self) -> tuple[str | None, str | None]:
        """The id of the last order that was taken, and any problem."""
        record = self._slot.record()
        return record.order, self._fault or (record.refusal and f"the update did not load: {record.refusal}")

    def close(self) -> None:
        """It does not wait: a download may be left at any point."""
        self._closing.set()

    def _keep_asking(self) -> None:
        failed, backoff, retry_at = None, 0.0, 0.0
        while not self._closing.is_set():
            order = None
            try:
                source = UpdateSource(self._settings)
                order = source.order(self._station)
                if order is None or order.id == self._slot.record().order:
                    self._fault = None
                elif order != failed or time.monotonic() >= retry_at:
                    self._fault = self._fault if order == failed else None
                    self._take(order, source)
                    self._fault = None
            except Exception as error:  # Whatever a source sends, the next order must still be heard.
                doing = f"fetch bundle {order.bundle}" if order else "ask for updates"
                self._fault = f"cannot {doing}: {getattr(error, 'strerror', None) or error}"
                # A download is costly to repeat. The question is not, and may bring a better order.
                backoff = min(2 * backoff, LONGEST_BACKOFF) if order == failed else self._settings.interval
                failed, retry_at = order, time.monotonic() + backoff
            self._closing.wait(self._settings.interval)

    def _take(self, order: Order, source: UpdateSource) -> None:
        for other in self._downloads.glob("*"):
            if other.name != order.bundle:
                shutil.rmtree(other)
        held = self._slot.held()
        bundle = next((each for each in held if each.hash == order.bundle), None) or download(
            order.bundle, partial(source.blocks, order.bundle), self._downloads / order.bundle, held
        )
        self._slot.obey(order.id, bundle)
        log.info("bundle %s is ordered by %s", order.bundle, self._settings.url)
