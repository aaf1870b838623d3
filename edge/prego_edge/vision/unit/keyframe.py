"""The unit's pose by its own corners in an earlier frame, at a fraction of the reader's cost."""

import cv2
import numpy as np

from prego_edge.vision.unit.pose import Pose, resizing
from prego_edge.vision.unit.spec import UnitSpec

# Pixels here are COARSE times those of the reader's crop.
COARSE = 2
PATCH, REACH = 9, 14  # around a corner; how far from its guess it is sought
FLOW_CORNERS, CORNERS, LEAST_AGREEING = 20, 40, 7
ALIKE = 0.8  # the correlation of a patch that is found again
CHANGED = 16  # levels of 255

_TO_CROP, _FROM_CROP = resizing(COARSE), resizing(1 / COARSE)


class KeyFrame:
    def __init__(self, unit: UnitSpec) -> None:
        self._size = width, height = unit.reader.size[0] // COARSE, unit.reader.size[1] // COARSE
        self._on_unit, self._on_places = np.zeros((2, height, width), np.uint8)
        cv2.fillPoly(self._on_unit, [np.array(unit.outline, np.int32) // COARSE], [1])
        for place in unit.places:
            cv2.fillPoly(self._on_places, [np.array(place.outline, np.int32) // COARSE], [1])
        self._corners: np.ndarray = np.empty((0, 2), np.float32)

    def take(self, image: np.ndarray, pose: Pose) -> None:
        view = self._view(image, pose)
        self._smooth, self._grey = cv2.blur(view, (3, 3)), cv2.cvtColor(view, cv2.COLOR_BGR2GRAY)
        corners = cv2.goodFeaturesToTrack(self._grey, CORNERS, 0.02, 5, mask=self._on_unit)
        self._corners = self._corners[:0] if corners is None else corners.reshape(-1, 2)

    def follow(self, image: np.ndarray, pose: Pose) -> Pose | None:
        """By optical flow, from the pose in the frame before. None where most corners are lost."""
        if len(corners := self._corners[:FLOW_CORNERS]) < LEAST_AGREEING:
            return None
        grey = cv2.cvtColor(self._view(image, pose), cv2.COLOR_BGR2GRAY)
        now, *_ = cv2.calcOpticalFlowPyrLK(
            self._grey, grey, corners, corners.copy(), winSize=(11, 11), maxLevel=2
        )
        change, agreeing = cv2.estimateAffinePartial2D(corners, now, ransacReprojThreshold=0.7, maxIters=40)
        return _changed(pose, change) if agreeing.sum() >= max(LEAST_AGREEING, len(corners) / 2) else None

    def match(self, image: np.ndarray, guess: Pose) -> Pose | None:
        """By correlating the corners' patches. That is slower than flow, but hands do not drag it along."""
        grey, pairs = cv2.cvtColor(self._view(image, guess), cv2.COLOR_BGR2GRAY), []
        for corner in self._corners:
            patch = cv2.getRectSubPix(self._grey, (PATCH, PATCH), corner.tolist())
            around = cv2.getRectSubPix(grey, (PATCH + 2 * REACH,) * 2, corner.tolist())
            _, score, _, at = cv2.minMaxLoc(cv2.matchTemplate(around, patch, cv2.TM_CCOEFF_NORMED))
            if score >= ALIKE:
                pairs.append((corner, corner + at - REACH))
        if len(pairs) < LEAST_AGREEING:
            return None
        before, now = np.array(pairs, np.float32).swapaxes(0, 1).copy()
        change, agreeing = cv2.estimateAffine2D(before, now, ransacReprojThreshold=1.2, maxIters=300)
        return _changed(guess, change) if agreeing.sum() >= LEAST_AGREEING else None

    def has_same_places(self, image: np.ndarray, pose: Pose) -> bool:
        smooth = cv2.blur(self._view(image, pose), (3, 3))
        return cv2.norm(smooth, self._smooth, cv2.NORM_INF, self._on_places) < CHANGED

    def _view(self, image: np.ndarray, pose: Pose) -> np.ndarray:
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(image, (pose @ _TO_CROP)[:2], self._size, flags=flags)


def _changed(pose: Pose, change: np.ndarray) -> Pose:
    return pose @ _TO_CROP @ np.vstack([change, (0, 0, 1)]) @ _FROM_CROP
