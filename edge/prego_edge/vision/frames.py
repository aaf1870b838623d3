"""Frames as the recognizer wants them: one sampler and one resize for files and live cameras."""

import math
from dataclasses import dataclass

import numpy as np

VIDEO_SUFFIXES = frozenset({".avi", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mts", ".ts", ".webm"})

# Containers round timestamps to the millisecond, which can put a frame just before its slot.
ROUNDING = 0.001
SAME_SHAPE = 1.1  # aspect ratios within this factor


@dataclass(frozen=True, eq=False)
class Frame:
    image: np.ndarray  # uint8, height x width x 3, BGR
    at: float  # seconds into the source


@dataclass(frozen=True)
class Sampling:
    rate: float  # frames a second
    width: int
    height: int

    def slot(self, at: float) -> int:
        """Time is cut into slots of 1 / rate seconds. The first frame in each is its sample."""
        return math.floor((at + ROUNDING) * self.rate)

    def stored_size(self, width: int, height: int, turns: int) -> tuple[int, int]:
        """The size to scale a picture to, before it is turned by `turns` quarters."""
        return (self.height, self.width) if turns % 2 else (self.width, self.height)


class Preview(Sampling):
    """For people to look at: the picture keeps its shape, and fits within width x height."""

    def stored_size(self, width: int, height: int, turns: int) -> tuple[int, int]:
        most_width, most_height = super().stored_size(width, height, turns)
        scale = min(1, most_width / width, most_height / height)
        # H.264 takes even sizes only.
        return max(2, round(width * scale) // 2 * 2), max(2, round(height * scale) // 2 * 2)


@dataclass(frozen=True)
class TaughtShape(Sampling):
    """A picture shaped like the taught runs' is scaled to width x height. Any other keeps its own shape."""

    aspect: float  # width over height

    def stored_size(self, width: int, height: int, turns: int) -> tuple[int, int]:
        wider = (height / width if turns % 2 else width / height) / self.aspect
        if 1 / SAME_SHAPE < wider < SAME_SHAPE:
            return super().stored_size(width, height, turns)
        side = 2 * max(self.width, self.height)
        return Preview(self.rate, side, side).stored_size(width, height, turns)


class Sampler:
    """Picks frames by timestamp. None is repeated, so a hole in the source stays a hole."""

    def __init__(self, sampling: Sampling) -> None:
        self._sampling = sampling
        self._filled = -1

    def takes(self, at: float) -> bool:
        slot = self._sampling.slot(at)
        is_first = slot > self._filled
        self._filled = max(slot, self._filled)
        return is_first


def resize(image: np.ndarray, sampling: Sampling, turns: int = 0) -> np.ndarray:
    """The whole picture at the sampling's size, averaged by area and turned anticlockwise by quarters."""
    import cv2  # A daemon on a live camera never needs it in its own process.

    width, height = sampling.stored_size(image.shape[1], image.shape[0], turns)
    # OpenCV halves a picture several times faster than it scales by any other factor.
    while image.shape[1] >= 3 * width and image.shape[0] >= 3 * height:
        image = cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2), interpolation=cv2.INTER_AREA)
    return np.rot90(cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA), turns).copy()
