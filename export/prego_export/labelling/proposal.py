"""Labels that are proposed for one video, and their two files: for review, and as accepted."""

import csv
import io
from pathlib import Path
from typing import Literal

from prego_edge.core.strict import StrictModel


class ProposedStep(StrictModel):
    step: str
    start: float
    end: float
    box: tuple[float, float, float, float] | None = None  # x, y, width, height, as in a label file
    doubt: str | None = None


class Proposal(StrictModel):
    format: Literal[1] = 1
    steps: tuple[ProposedStep, ...] = ()
    missing: tuple[str, ...] = ()  # steps of the labelled run, once for each time
    doubts: tuple[str, ...] = ()  # about the whole video

    @property
    def remarks(self) -> list[str]:
        """All that is unsure about the video as a whole."""
        lacking = [f"Not found: {', '.join(self.missing)}."] if self.steps and self.missing else []
        return [*lacking, *self.doubts]

    def as_csv(self) -> str:
        """What holds for the whole video goes into the last row, so that accepting loses nothing."""
        text = io.StringIO()
        table = csv.writer(text, lineterminator="\n")
        table.writerow(("start", "end", "step", "x", "y", "width", "height", "doubt", "not_found"))
        for each in self.steps:
            doubts, missing = (self.doubts, self.missing) if each is self.steps[-1] else ((), ())
            remarks = " ".join(filter(None, [each.doubt, *doubts])), ", ".join(missing)
            table.writerow((each.start, each.end, each.step, *(each.box or [""] * 4), *remarks))
        return text.getvalue()


def proposal_file(video: Path) -> Path:
    return video.with_suffix(".proposed.json")
