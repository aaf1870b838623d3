"""All that a bundle is taught from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from prego_edge.core.graph.stated import UNNAMED
from prego_export.labels import Recording
from prego_export.labels.clips import ReviewedAlarm
from prego_export.reteaching.fingerprints import of_labels, of_video


@dataclass(frozen=True, eq=False)
class Material:
    runs: Sequence[Recording]
    clips: Sequence[Recording] = ()  # of one step each
    false_alarms: Sequence[ReviewedAlarm] = ()

    @property
    def recordings(self) -> list[Recording]:
        return [*self.runs, *self.clips]

    @property
    def steps(self) -> list[str]:
        return list(dict.fromkeys(name for each in self.recordings for name in each.run.names))

    @property
    def added_steps(self) -> dict[tuple[str, str], int]:
        """For each procedure and step that only clips show, how often one clip has it."""
        shown = {(each.run.procedure, name) for each in self.runs for name in each.run.names}
        return {
            (each.run.procedure or UNNAMED, each.run.names[0]): len(each.run.steps)
            for each in sorted(self.clips, key=lambda each: len(each.run.steps))
            if (each.run.procedure, each.run.names[0]) not in shown
        }

    @cached_property
    def run_prints(self) -> list[str]:
        return [of_video(each.video) for each in self.runs]

    @cached_property
    def labelled(self) -> dict[str, str]:
        """The fingerprint of each labelled video, with that of its labels."""
        return {
            of_video(each.video): of_labels((each.run.procedure, each.run.steps, each.boxes, each.parts))
            for each in self.recordings
        }

    @cached_property
    def reviewed(self) -> dict[str, str]:
        return {of_video(each.video): of_labels(each.review) for each in self.false_alarms}
