"""A labelled stretch of a video, and the place in its file that an error should point to."""

from dataclasses import dataclass
from typing import NamedTuple

from prego_edge.errors import PregoError
from prego_edge.system.files import MIB

MAX_BYTES = 64 * MIB


class Box(NamedTuple):
    """Where the unit is, in fractions of the picture's width and height, from its top left corner."""

    x: float
    y: float
    width: float
    height: float


@dataclass(frozen=True)
class Segment:
    start: float
    end: float
    step: str
    place: str
    box: Box | None = None  # at `end`
    assumed_rate: float | None = None  # where the file counts frames and states no rate
    part: Box | None = None  # around the step's part, at `end`
    not_found: str = ""  # steps that `prego-export label` missed in this video

    def error(self, cause: str) -> PregoError:
        return PregoError(f"{self.place}: {cause}")
