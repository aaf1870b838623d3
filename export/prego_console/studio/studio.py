"""The work on products, and what is to be done next for each."""

import threading
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from prego_console.studio.approved import ApprovedBundle, approve, approved_bundles
from prego_console.studio.jobs import Jobs
from prego_console.studio.previews import Previews
from prego_console.studio.procedure import Edit, apply_edit, current_rules, effect
from prego_console.studio.product import Product
from prego_console.studio.teaching import Taught, last_taught, teach
from prego_console.studio.videos import Video, read_videos
from prego_edge.bundle import Bundle
from prego_edge.core.graph.questions import Question, questions
from prego_edge.core.graph.rules import Procedure, Rules
from prego_edge.core.graph.stated import UNNAMED
from prego_edge.errors import PregoError

Next = Literal["add", "mend", "mark", "propose", "accept", "teach", "check", "approve", "roll_out"]


@dataclass(frozen=True)
class Standing:
    """A product as its files are now. Each part is read when it is first needed."""

    product: Product
    folder: Path  # the console's

    @cached_property
    def videos(self) -> list[Video]:
        return read_videos(self.product)

    def having(self, *states: str) -> list[Video]:
        return [video for video in self.videos if video.state in states]

    @cached_property
    def rules(self) -> Rules:
        return current_rules(self.product, self.videos)

    @property
    def procedure(self) -> Procedure:
        return self.rules.procedures[UNNAMED]

    @cached_property
    def questions(self) -> list[Question]:
        """None is asked while videos that would answer it are still to be marked."""
        is_complete = self.videos and self.having("marked") == self.videos
        return questions(self.procedure) if is_complete else []

    @cached_property
    def taught(self) -> Taught | None:
        return last_taught(self.product)

    @cached_property
    def approved(self) -> list[ApprovedBundle]:
        return [each for each in approved_bundles(self.folder) if each.product == self.product.name]

    @property
    def approved_as(self) -> ApprovedBundle | None:
        return next(
            (each for each in self.approved if self.taught and each.path.name == self.taught.hash), None
        )

    @property
    def predecessor(self) -> ApprovedBundle | None:
        """The bundle that was approved last before this one."""
        earlier = (
            self.approved[self.approved.index(own) + 1 :] if (own := self.approved_as) else self.approved
        )
        return next(iter(earlier), None)

    @cached_property
    def next(self) -> Next:
        due: tuple[tuple[Next, object], ...] = (
            ("mend", self.having("faulty")),
            ("add", not self.videos or not self.procedure.steps),
            ("mark", not self.having("marked")),
            ("accept", self.having("proposed")),
            ("propose", self.having("bare")),
            ("teach", not self.taught or self.taught.changed == "footage"),
            ("check", self.taught and self.taught.changed),
            ("approve", not self.approved_as),
        )
        return next((name for name, is_due in due if is_due), "roll_out")


class Studio:
    def __init__(self, folder: Path) -> None:
        self.folder, self.jobs, self.previews = folder.absolute(), Jobs(), Previews()
        self.writing = threading.Lock()  # held from reading a file to replacing it

    def standing(self, product: Product) -> Standing:
        return Standing(product, self.folder)

    def edit(self, product: Product, edit: Edit) -> list[str]:
        """Returns the edit's effect."""
        with self.writing:
            self.jobs.refuse_if_busy(product, ("teach", "check"))  # they write procedure.yaml as they end
            before = self.standing(product).rules
            after = apply_edit(product, before, edit)
        return effect(before, after) if before.revision != after.revision else []

    def propose(self, product: Product) -> None:
        self.jobs.start(product, "label", lambda job: job.export("label", product.folder))

    def teach(self, product: Product) -> None:
        """Where only procedure.yaml has changed, nothing needs learning."""
        with self.writing:
            if self.standing(product).next == "check":
                self.jobs.start(product, "check", lambda job: job.export("check", product.bundle))
            else:
                self.jobs.start(product, "teach", lambda job: teach(product, job))

    def approve(self, product: Product, bundle_hash: str, name: str) -> ApprovedBundle:
        with self.writing:
            self.jobs.refuse_if_busy(product)
            taught = self.standing(product).taught
            if not taught or taught.hash != bundle_hash:
                raise PregoError("The product has been taught again. Read the new report first.")
            if taught.changed:
                raise PregoError("The product has changed since it was taught. Teach it again first.")
            return approve(self.folder, product.name, Bundle.open(product.bundle), name)

    def close(self) -> None:
        self.jobs.close()
        self.previews.close()
