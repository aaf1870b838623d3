"""The unit through one video: its pictures, all in one light, and how far hands are in them."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np

from prego_edge.vision.frames import Preview
from prego_edge.vision.unit.pose import Pose, Size, crop, middle, moved, size_of
from prego_edge.vision.unit.spec import FRAME_SIDE
from prego_edge.vision.video import read_frames
from prego_export.labelling.follow import Stages, follow
from prego_export.parts.compare import DIFFERENT, features, median_of, relit, surprise
from prego_export.parts.views import CONTEXT, Canvas
from prego_export.stored_video import StoredVideo

RATE = 5.0  # frames a second
SAMPLING = Preview(RATE, FRAME_SIDE, FRAME_SIDE)
USUAL_VIEWS = 15
COLOUR = np.array([1, 1, 1, 0], np.float32)  # the features without the grain, which any blur changes


@dataclass(frozen=True, eq=False)
class Track:
    """But for `usual`, each array has a row for each frame in which the unit may be in view."""

    frame_size: Size
    times: np.ndarray
    poses: Sequence[Pose]  # from the canvas to the frame
    scores: np.ndarray
    pictures: np.ndarray  # their features, as bytes
    usual: np.ndarray  # the features of the unit without hands
    covered: np.ndarray  # the share of a ring around the unit that does not look as usual
    stirred: np.ndarray  # the share of the unit that has changed since the frame before
    speeds: np.ndarray  # of the unit across the picture, in its own sides a second

    @property
    def clarity(self) -> np.ndarray:
        return self.scores - 2 * self.covered


def track_unit(video: Path, stages: Stages, canvas: Canvas, to_template: Pose) -> Track | None:
    with tempfile.TemporaryFile() as store:
        frames = StoredVideo(read_frames(video, SAMPLING), store)
        if not (matches := follow(frames, stages)):
            return None
        poses = [match.pose @ to_template for match in matches.values()]
        times, crops = np.zeros(len(poses)), []
        for row, frame in enumerate(frames[index] for index in matches):
            times[row] = frame.at
            crops.append(crop(frame.image, poses[row], canvas.size))
    scores = np.array([match.score for match in matches.values()])
    return make_track(size_of(frame.image), times, poses, scores, crops, canvas)


def make_track(
    frame_size: Size,
    times: np.ndarray,
    poses: Sequence[Pose],
    scores: np.ndarray,
    crops: Sequence[np.ndarray],
    canvas: Canvas,
) -> Track:
    best = np.sort(np.argsort(-scores)[: max(USUAL_VIEWS, len(scores) // 3)])
    usual = median_of([features(crops[row], canvas) for row in best[:: 1 + len(best) // USUAL_VIEWS]], canvas)
    near, ring = canvas.within(CONTEXT), canvas.within(2 * CONTEXT) & ~canvas.within(CONTEXT)
    pictures = np.empty((len(crops), *usual.shape), np.uint8)
    covered, stirred = np.ones(len(crops)), np.ones(len(crops))
    bench = last = cv2.blur(usual * COLOUR, (5, 5))
    for row, image in enumerate(crops):
        picture = relit(features(image, canvas), usual, canvas)
        pictures[row], colours = cv2.convertScaleAbs(picture), picture * COLOUR
        covered[row] = (surprise(cv2.blur(colours, (5, 5)), bench) > 1.2 * DIFFERENT)[ring].mean()
        if row and times[row] - times[row - 1] < 1.9 / RATE:
            stirred[row] = (surprise(colours, last) > DIFFERENT / 2)[near].mean()
        last = colours
    centre = middle(canvas.size)
    travel = [np.linalg.norm(moved(np.linalg.inv(a) @ b, centre) - centre) for a, b in pairwise(poses)]
    speeds = np.append(0, travel / np.diff(times)) / canvas.side
    return Track(frame_size, times, poses, scores, pictures, usual, covered, stirred, speeds)
