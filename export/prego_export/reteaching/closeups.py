"""A station's clip, as near as can be to what its camera saw."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np

from prego_edge.vision.closeup import CLIP_RATE, SIZE
from prego_edge.vision.frames import Frame, Preview
from prego_edge.vision.unit.pose import about, crop, middle, shift, similarity, size_of
from prego_edge.vision.unit.spec import FRAME_SIDE, UnitSpec
from prego_edge.vision.video import read_frames

BLACK = 12  # the most that a bar has, after compression


def as_taught(video: Path, unit: UnitSpec, rate: float) -> Iterator[Frame]:
    """Each close-up in the middle of a frame, in which the unit has the size that it had in the runs."""
    side = round(unit.side / unit.zoom / unit.share)
    size = (round(side * 4 / 3), round(side * 3 / 4))
    scale = unit.zoom / max(unit.reader.size[0] / SIZE[0], unit.reader.size[1] / SIZE[1])
    pose = shift(*middle(SIZE) - middle(size)) @ about(middle(size), similarity(scale))
    for frame in _frames(video, rate):
        is_close_up = size_of(frame.image) == SIZE
        yield Frame(crop(frame.image, pose, size, cv2.BORDER_REPLICATE), frame.at) if is_close_up else frame


def _frames(video: Path, rate: float) -> Iterator[Frame]:
    """A station's clip holds just the frames that it judged. Sampled again, it would lose some."""
    with closing(read_frames(video, Preview(rate, FRAME_SIDE, FRAME_SIDE))) as frames:
        is_from_station = size_of(next(frames).image) == SIZE
    return read_frames(video, Preview(CLIP_RATE if is_from_station else rate, FRAME_SIDE, FRAME_SIDE))


def without_bars(video: Path, rate: float) -> Iterator[Frame]:
    """Where no unit is known, a clip has the whole picture, between black bars."""
    frames = list(_frames(video, rate))
    is_lit = np.max([frame.image for frame in frames], axis=(0, 3)) > BLACK
    x, y, width, height = cv2.boundingRect(is_lit.astype(np.uint8)) if is_lit.any() else (0, 0, *SIZE)
    return (Frame(frame.image[y : y + height, x : x + width].copy(), frame.at) for frame in frames)
