"""Where a product stands, and what is to be done next."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from prego_console.studio.alarms import Alarm, AlarmSource, LastComparison, last_comparison
from prego_console.studio.approved import ApprovedBundle, approved_bundles
from prego_console.studio.jobs import WRITING, Job
from prego_console.studio.procedure import StepRule, current_rules, step_rules
from prego_console.studio.product import Product
from prego_console.studio.teaching import Taught, last_taught
from prego_console.studio.videos import Video, read_videos
from prego_edge.core.graph.questions import Question, questions
from prego_edge.core.graph.rules import Procedure, Rules
from prego_edge.core.graph.stated import UNNAMED
from prego_export.labels.folder import STEP_CLIPS

Next = Literal[
    "add", "mend", "mark", "propose", "accept", "film", "teach", "check", "compare", "approve", "roll_out"
]


@dataclass(frozen=True)
class Standing:
    """A product as its files are now. Each part is read when it is first needed."""

    product: Product
    folder: Path  # the console's
    source: AlarmSource
    job: Job | None  # as it was before any file was read: the files are then at least as far as the job

    @property
    def is_being_written(self) -> bool:
        """Whether a job may replace the bundle's files at any moment."""
        return bool(self.job and self.job.is_active and self.job.kind in WRITING)

    @cached_property
    def videos(self) -> list[Video]:
        return read_videos(self.product)

    def having(self, *states: str) -> list[Video]:
        return [video for video in self.videos if video.state in states]

    @cached_property
    def clips(self) -> list[Video]:
        return read_videos(self.product, STEP_CLIPS)

    @property
    def unmarked_clips(self) -> list[Video]:
        return [clip for clip in self.clips if clip.state != "marked"]

    @cached_property
    def shown(self) -> set[str]:
        """The steps that are marked in some video or clip."""
        return {mark.step for video in (*self.having("marked"), *self.clips) for mark in video.marks}

    @property
    def unfilmed(self) -> list[str]:
        rules = self.procedure.stated.steps.items()
        return [step for step, rule in rules if step not in self.shown and not (rule.tool or rule.retired)]

    @cached_property
    def rules(self) -> Rules:
        return current_rules(self.product, self.videos)

    @property
    def procedure(self) -> Procedure:
        return self.rules.procedures[UNNAMED]

    @cached_property
    def steps(self) -> list[StepRule]:
        return step_rules(self.procedure)

    def expected(self, video: Video) -> Counter[str]:
        """The steps that it should show: those that the rules need, or that all the other builds have."""
        others = [each.counts for each in self.having("marked") if each.path != video.path]
        added = {step for clip in self.clips for step in clip.counts}.difference(*others)
        return +Counter(
            {
                rule.step: max(rule.least, min((each[rule.step] for each in others), default=0))
                for rule in self.steps
                if not (rule.stated.tool or rule.stated.optional or rule.stated.retired or rule.step in added)
            }
        )

    @cached_property
    def sure(self) -> list[Video]:
        """The proposals that may be accepted unseen. One that lacks a step would make that step optional."""
        proposed = self.having("proposed")
        return [each for each in proposed if not each.doubt_count and self.expected(each) <= each.counts]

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
    def reviewed(self) -> list[Alarm]:
        return self.source.reviewed(self.product, {each.approval.hash for each in self.approved})

    @property
    def alarms(self) -> list[Alarm]:
        return [each for each in self.reviewed if each.is_usable]

    @property
    def without_clip(self) -> list[Alarm]:
        return [each for each in self.reviewed if each.mark != "open" and not each.clip]

    @property
    def false_alarms(self) -> set[str]:
        return {each.name for each in self.alarms if each.mark == "false"}

    @cached_property
    def comparison(self) -> LastComparison | None:
        if not self.taught or not self.predecessor:
            return None
        return last_comparison(self.product, self.predecessor.approval.hash, self.taught.hash)

    @property
    def needs_comparing(self) -> bool:
        if self.approved_as or not self.alarms:
            return False
        return not (self.comparison and self.comparison.covers(self.alarms))

    @property
    def needs_teaching(self) -> bool:
        """New false alarms wait while a bundle is up for approval, or on a busy line none would ever be."""
        if not (taught := self.taught) or taught.changed == "footage":
            return True
        if taught.false_alarms - {each.name for each in self.reviewed if each.mark == "false"}:
            return True  # it has learned from one whose mark was taken back
        return bool(self.approved_as and self.false_alarms - taught.false_alarms)

    @cached_property
    def next(self) -> Next:
        due: tuple[tuple[Next, object], ...] = (
            ("mend", self.having("faulty")),
            ("add", not self.videos or not self.procedure.steps),
            ("mark", not self.having("marked")),
            ("accept", self.having("proposed")),
            ("propose", self.having("bare")),
            ("mark", self.unmarked_clips),
            ("film", self.unfilmed),
            ("teach", self.needs_teaching),
            ("check", self.taught and self.taught.changed),
            ("compare", self.needs_comparing),
            ("approve", not self.approved_as),
        )
        return next((name for name, is_due in due if is_due), "roll_out")
