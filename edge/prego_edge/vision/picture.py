"""Whether a picture can be judged at all: not dark, not covered and not frozen.

Levels are of 255. Only numpy is used, so that the daemon's own process needs no OpenCV.
"""

from collections import deque
from typing import Literal

import numpy as np

from prego_edge.vision.frames import Frame

Fault = Literal["dark", "covered", "frozen"]

# Dark and covered are judged on about this many rows of blocks, in which noise averages out.
BLOCK_ROWS = 24
BLACK = 12  # no block is brighter
DIM = 25  # a featureless picture below this is dark, and above it covered
CLEAR_EDGE = 12  # no noise reaches this
FAINT_EDGE = 1.5
FAINT_CONTRAST = 0.03  # of the brightness

# How far a pixel changes where something moves, and how far an encoder alone can change it.
MOTION = 24
RIPPLE, KEY_FRAME_RIPPLE = 3, 6
SETTLING = 0.5  # seconds in which an encoder sharpens a picture that has stopped
MOVED_SHARE = 0.002
# A live sensor changes this share of the pixels in frame after frame. A key frame does so only briefly.
NOISY_SHARE, NOISY_RUN = 0.05, 3
SIGNS_OF_LIFE = 3
# Seconds without a new picture: after it stopped dead, and after it came to rest.
FROZEN_AFTER = 1.5
REST_LIMIT = 30.0


class PictureCheck:
    """One for each source. Give it every frame, in order."""

    def __init__(self) -> None:
        self._stillness = _Stillness()

    @property
    def still_for(self) -> float:
        """Seconds for which the picture may have been frozen, as of the last frame. 0 if it is alive."""
        return self._stillness.seconds

    def fault(self, frame: Frame) -> Fault | None:
        # Cameras write a running clock along the top or the bottom, also over a dead picture.
        margin = len(frame.image) // 8
        image = frame.image[margin : len(frame.image) - margin]
        grey = (image[..., 0].astype(np.int16) + image[..., 1] + image[..., 2]) // 3
        if blindness := _blindness(grey):
            self._stillness = _Stillness()
            return blindness
        self._stillness.see(grey, frame.at)
        return "frozen" if self.still_for >= FROZEN_AFTER else None


def _blindness(grey: np.ndarray) -> Fault | None:
    size = max(1, len(grey) // BLOCK_ROWS)
    rows, columns = grey.shape[0] // size, grey.shape[1] // size
    strips = grey[: rows * size, : columns * size].reshape(rows, size, -1).sum(axis=1, dtype=np.float32)
    blocks = strips.reshape(rows, columns, size) @ np.full(size, 1 / size**2, np.float32)
    if np.sort(blocks, axis=None)[int(0.99 * blocks.size)] < BLACK:
        return "dark"
    if _has_edges(blocks):
        return None
    return "dark" if blocks.mean() < DIM else "covered"


def _has_edges(blocks: np.ndarray) -> bool:
    """Whatever lies on the lens is out of focus: it may shade from light to dark, but has no edge."""
    if min(blocks.shape) < 3:
        return True
    around = (blocks[:-2, 1:-1] + blocks[2:, 1:-1] + blocks[1:-1, :-2] + blocks[1:-1, 2:]) / 4
    edges = np.sort(np.abs(blocks[1:-1, 1:-1] - around), axis=None)
    typical, strongest = edges[len(edges) // 2], edges[int(0.995 * len(edges))]
    # In pure noise, the strongest edges are about four times the typical one.
    least = max(FAINT_EDGE, FAINT_CONTRAST * blocks.mean(), 5 * typical)
    return bool(strongest >= min(CLEAR_EDGE, least))


class _Stillness:
    """Tells a frozen picture from a bench at rest, by how it became still.

    Equal frames prove nothing: an encoder repeats a quiet scene exactly, and ripples a frozen one. A scene
    is at rest when the last thing to move left by the edge, or when sensor noise still shows now and then.
    Anything else has stopped dead, also a picture that has never moved.
    """

    def __init__(self) -> None:
        self.seconds = 0.0
        self._previous: np.ndarray | None = None
        self._seen: deque[np.ndarray] = deque(maxlen=12)
        self._stopped_at = self._new_at = 0.0
        self._signs_of_life = 0
        self._noisy_frames = 0

    def see(self, grey: np.ndarray, at: float) -> None:
        if self._previous is None or self._previous.shape != grey.shape:
            change = np.full_like(grey, 255)
        else:
            change = np.abs(grey - self._previous)
        self._previous = grey
        if _has_motion(change):
            self._seen.clear()
            self._stopped_at, self._noisy_frames = at, 0
            self._signs_of_life = 0 if _has_motion(_middle(change)) else SIGNS_OF_LIFE
        elif not self._notice_life(grey, change, at):
            self.seconds = self._suspect_for(at)
            return
        self._seen.append(grey)
        self._new_at = at
        is_frozen = self.seconds >= FROZEN_AFTER
        self.seconds = self._suspect_for(at) if is_frozen else 0.0

    def _notice_life(self, grey: np.ndarray, change: np.ndarray, at: float) -> bool:
        """Whether a picture in which nothing moved is new. An encoder's ripples recur, and noise does not."""
        changes = [np.abs(grey - seen) for seen in self._seen]
        changed_share = min(map(np.count_nonzero, [change, *changes])) / grey.size
        if self._noisy_frames > NOISY_RUN and not changed_share:
            self._signs_of_life = 0  # even the sensor's noise has stopped
        self._noisy_frames = self._noisy_frames + 1 if changed_share >= NOISY_SHARE else 0
        if self._noisy_frames > NOISY_RUN:
            self._stopped_at = at
        elif min(map(np.max, changes)) <= (KEY_FRAME_RIPPLE if self._noisy_frames else RIPPLE):
            return False
        elif at - self._stopped_at > SETTLING:
            self._signs_of_life += 1
        return True

    def _suspect_for(self, at: float) -> float:
        if self._signs_of_life < SIGNS_OF_LIFE:
            return at - self._stopped_at
        return at - self._new_at if at - self._new_at >= REST_LIMIT else 0.0


def _middle(picture: np.ndarray) -> np.ndarray:
    height, width = picture.shape
    return picture[height // 6 : height - height // 6, width // 4 : width - width // 4]


def _has_motion(change: np.ndarray) -> bool:
    return int(np.count_nonzero(change > MOTION)) > MOVED_SHARE * change.size
