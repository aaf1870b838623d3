"""What passes between a live camera and its capture process."""

from dataclasses import dataclass
from typing import Literal

from prego_edge.vision.camera.source import Source
from prego_edge.vision.frames import Frame, Sampling

Decoder = Literal["v4l2", "ffmpeg", "gstreamer"]

# Faults that say only that nothing has come yet. A camera may be slow to wake.
NO_FRAMES = "no frames arrive"
NO_ANSWER = "the camera does not answer"
SILENT = "the camera answers, but sends no frames"
NOTHING_YET = (NO_FRAMES, NO_ANSWER, SILENT)


@dataclass(frozen=True)
class Job:
    source: Source
    sampling: Sampling
    mode: tuple[int, int, int]  # width, height, frames a second
    turns: int  # quarters, anticlockwise
    origin: float  # the monotonic time at which `Frame.at` is 0


@dataclass(frozen=True)
class Waiting:
    """What comes next may take `seconds`. If it takes much longer, the process is stuck."""

    seconds: float


@dataclass(frozen=True)
class Captured:
    frame: Frame | None  # None: it was damaged
    decoder: Decoder
    size: tuple[int, int]


@dataclass(frozen=True)
class Failed:
    problem: str


Report = Waiting | Captured | Failed
