"""The change of colours from a taught view to a clip's."""

import cv2
import numpy as np
import pytest

from prego_export.reteaching.relight import colour_map


@pytest.mark.parametrize("seed", range(8))
def test_a_light_that_turns_hues_is_carried_to_a_part_that_the_clip_does_not_show(seed):
    random = np.random.default_rng(seed)
    taught = np.full((80, 160, 3), (70, 130, 50), np.uint8)
    for left in range(0, 160, 20):
        taught[30:44, left : left + 14] = random.integers(40, 200, 3)
    light = np.eye(3) * 0.9 + random.uniform(-0.12, 0.12, (3, 3))
    relit = cv2.transform(taught, light)
    clip, shown = np.roll(relit, 1, axis=0), np.ones((80, 160), bool)
    clip[60:, :40], shown[:, 140:] = (90, 120, 190), False  # a hand that nobody noticed; the last part
    error = cv2.absdiff(cv2.transform(taught, colour_map(taught, clip, shown)), relit)
    assert error[30:44, 140:154].max() <= 6
