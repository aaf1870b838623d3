"""Following the unit by its corners, on a drawn board."""

from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from prego_edge.vision.unit.keyframe import KeyFrame
from prego_edge.vision.unit.pose import about, corners, crop, middle, moved, shift, similarity

SIZE, PICTURE = (184, 136), (640, 360)
OUTLINE = corners((150, 100)) + 17
UNIT = SimpleNamespace(
    reader=SimpleNamespace(size=SIZE),
    outline=OUTLINE,
    places=[SimpleNamespace(outline=corners((10, 10)) + 60)],
)
POSE = shift(220, 110)


def board(seed, marks=40):
    random, image = np.random.default_rng(seed), np.full((*SIZE[::-1], 3), 110, np.uint8)
    for corner in random.integers((20, 20), (155, 105), (marks, 2)):
        cv2.rectangle(
            image, corner, corner + random.integers(4, 14, 2), random.integers(256, size=3).tolist(), -1
        )
    return cv2.GaussianBlur(image, (0, 0), 0.8)


def filmed(image, pose):
    return crop(image, np.linalg.inv(pose), PICTURE, cv2.BORDER_REPLICATE)


def key_frame(image):
    key = KeyFrame(UNIT)
    key.take(filmed(image, POSE), POSE)
    return key


def error(found, true):
    return np.abs(moved(found, OUTLINE) - moved(true, OUTLINE)).max()


@pytest.mark.parametrize("seed", range(10))
def test_it_follows_a_moving_head_and_sees_a_small_part_arrive(seed):
    random, image = np.random.default_rng(seed), board(seed)
    pose = (
        POSE @ shift(*random.uniform(-8, 8, 2)) @ about(middle(SIZE), similarity(1.02, random.uniform(-3, 3)))
    )
    key = key_frame(image)
    followed = key.follow(filmed(image, pose), POSE)
    assert error(followed, pose) < 1
    assert key.has_same_places(filmed(image, pose), followed)

    image[62:68, 62:68, 2] += 128
    assert not key.has_same_places(filmed(image, pose), followed)


@pytest.mark.parametrize("seed", range(10))
def test_hands_at_both_ends_do_not_pass_for_the_edges_of_the_unit(seed):
    image = board(seed)
    key, too_small = key_frame(image), POSE @ about(middle(SIZE), np.diag([0.87, 1, 1])) @ shift(-8, 2)
    image[:, :45] = image[:, 140:] = (60, 90, 150)
    assert error(key.match(filmed(image, POSE), too_small), POSE) < 5 < error(too_small, POSE) / 3


@pytest.mark.parametrize(("before", "now"), [(board(0, marks=0), board(0)), (board(0), board(0, marks=0))])
def test_without_corners_there_is_no_pose(before, now):
    key, picture = key_frame(before), filmed(now, POSE)
    assert key.follow(picture, POSE) is None and key.match(picture, POSE) is None
