"""Whether the camera still points at the work, from the picture's colours.

The recognizer cannot tell a strange action at the bench from a glance across the hall: both are new to it.
But the first keeps the colours of the scenes where known steps were seen, however the head turns.
"""

from collections import deque
from collections.abc import Sequence

import numpy as np

LEVELS = 6  # of each colour channel
SAME_SCENE = 0.28  # Hellinger distance
REMEMBERED = 32

# Each value is shared between its two nearest levels, so a plain surface never jumps from bin to bin.
_SHARES = np.maximum(0, 1 - abs(np.linspace(0, LEVELS - 1, 256)[:, None] - np.arange(LEVELS))).astype("f4")


def palette(image: np.ndarray) -> np.ndarray:
    """The square root of the colour histogram, which is a unit vector."""
    stride = max(1, len(image) // 22)
    blue, green, red = _SHARES[image[::stride, ::stride].reshape(-1, 3).T]
    counts = (blue[:, :, None] * green[:, None]).reshape(len(red), -1).T @ red
    return np.sqrt(counts.ravel() / len(red))


class KnownScenes:
    """The scenes in the taught runs, and those where this camera has lately seen a step."""

    def __init__(self, taught: Sequence[Sequence[float]] = ()) -> None:
        self.learned: deque[np.ndarray] = deque(maxlen=REMEMBERED)
        self._taught = np.array(taught, np.float32).reshape(-1, LEVELS**3)
        self._known = self._taught

    def is_familiar(self, colours: np.ndarray, within: float = SAME_SCENE) -> bool:
        return bool((self._known @ colours).max(initial=0) > 1 - within**2)

    def learn(self, colours: np.ndarray) -> None:
        if not self.is_familiar(colours, SAME_SCENE / 2):
            self.learned.append(colours)
            self._known = np.vstack([self._taught, *self.learned])
