"""The unit's pose in each frame of a video in which nobody has said what is done when."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np

from prego_edge.vision.frames import Frame
from prego_edge.vision.unit.pose import Pose, middle, moved, shift, size_of
from prego_export.parts.align import Match, Template
from prego_export.parts.survey import ANYWHERE, FOUND, LARGE_ZOOMS, PLAIN, SAME_PRODUCT
from prego_export.parts.views import FOLLOWED, NEAR

FIRST_TURNS, LOST_TURNS = range(-60, 61, 15), (-12, 0, 12)
# Where the unit is first looked for, as shares of the video. It is most often in plain view at the end.
FIRST_LOOKS = (1, 0.98, 0, 0.95, 0.8, 0.6, 0.4, 0.2)
SEARCH_EVERY = 2  # frames: searching the whole picture takes most of the time
INNER = 0.25  # the share of the template that is surely no bench
BY_CHANCE = 0.12  # how much better so small a part matches anything
TAUGHT_SHARE = 0.4  # of the template, which keeps it from drifting. The rest is from the video itself


@dataclass(frozen=True)
class Stages:
    """The unit of a labelled run, from bare to finished."""

    pictures: np.ndarray  # as templates show them
    weights: np.ndarray
    usual_pose: Pose

    def likest(self, picture: np.ndarray) -> np.ndarray:
        weighted = (self.pictures * self.weights[..., None]).reshape(len(self.pictures), -1)
        energies = np.einsum("ij,ij->i", weighted, self.pictures.reshape(weighted.shape))
        return self.pictures[np.argmax(weighted @ picture.ravel() / np.sqrt(energies + 1))]


def follow(frames: Sequence[Frame], stages: Stages) -> dict[int, Match]:
    """By the frame's position, for those in which the unit may be in view."""
    first, match, alike = _first_match(frames, stages)
    if match.score < FOUND:
        return {}
    found = dict(_walk(frames, range(first, -1, -1), match.pose, stages, alike))
    found |= _walk(frames, range(first, len(frames)), match.pose, stages, alike)
    return dict(sorted(found.items()))


def _first_match(frames: Sequence[Frame], stages: Stages) -> tuple[int, Match, np.ndarray]:
    """On another bench the unit's rim may be light against dark, so its inside is tried alone too."""
    depth = cv2.distanceTransform(np.pad(stages.weights > 0.5, 1).astype(np.uint8), cv2.DIST_L2, 3)[
        1:-1, 1:-1
    ]
    inner = cv2.GaussianBlur(
        (depth >= np.quantile(depth[depth > 0], 1 - INNER)).astype(np.float32), (0, 0), 1.5
    )
    tried = []
    for share, (weights, handicap) in product(FIRST_LOOKS, ((stages.weights, 0), (inner, BY_CHANCE))):
        index = round(share * (len(frames) - 1))
        template = Template(stages.pictures[round(share * (len(stages.pictures) - 1))], weights)
        pose, score = template.find(
            frames[index].image, stages.usual_pose, FIRST_TURNS, LARGE_ZOOMS, ANYWHERE
        )
        tried.append((index, Match(pose, score - handicap), weights))
        if score - handicap >= SAME_PRODUCT:
            break
    return max(tried, key=lambda each: each[1].score)


def _walk(
    frames: Sequence[Frame], order: range, pose: Pose, stages: Stages, alike: np.ndarray
) -> Iterator[tuple[int, Match]]:
    """`alike` is the part of the template in which this video looks like the labelled one."""
    own = Template(stages.pictures[0], stages.weights).cut(frames[order[0]].image, pose)
    match, centre = Match(pose, 1.0), middle(size_of(own))
    for number, index in enumerate(order):
        may_search = number % SEARCH_EVERY == 0
        if match.score < FOUND and not may_search:
            continue
        image, pull = frames[index].image, TAUGHT_SHARE * alike[..., None] * (stages.likest(own) - own)
        template = Template(own + pull, stages.weights)
        if match.score >= FOUND:
            # A poor match says where the unit was, but may have squashed its shape.
            shape = match.pose if match.score >= SAME_PRODUCT else pose
            guess = shift(*moved(match.pose, centre) - moved(shape, centre)) @ shape
            match = template.find(image, guess, (0,), (1,), NEAR)
        if match.score < FOLLOWED and may_search:
            anew = template.find(image, pose, LOST_TURNS, (1,), ANYWHERE)
            match = max(match, anew, key=lambda each: each.score) if match.score >= FOUND else anew
        if match.score >= FOUND:
            yield index, match
            # A poor match, as under a hand, leaves more of the earlier picture in the template.
            own = own + 0.6 * match.score**4 * (template.cut(image, match.pose) - own)
        if match.score >= PLAIN:
            pose = match.pose
