"""Frames as a record keeps them: small, and cropped to the unit where it is known."""

from collections.abc import Collection
from dataclasses import dataclass

import cv2
import numpy as np

from prego_edge.vision.unit.locate import Sighting
from prego_edge.vision.unit.pose import Pose, crop, middle, moved, shift, similarity, size_of
from prego_edge.vision.unit.spec import UnitSpec

SIZE = (480, 360)
CLIP_RATE = 15
MARK, MARK_EDGE = (40, 40, 255), (255, 255, 255)
MARK_MARGIN = 6  # pixels
JPEG_QUALITY = 80


@dataclass(frozen=True, eq=False)
class CloseUp:
    image: np.ndarray
    unit: UnitSpec | None  # if it was found in this very frame, so that its places are where they belong

    def jpeg(self, marked: Collection[str] = ()) -> bytes:
        """With a box around each place of the `marked` steps."""
        image = self.image.copy()
        if self.unit:
            from_crop = np.linalg.inv(_centred(self.unit.reader.size))
            for outline in (each.outline for each in self.unit.places if each.place.step in marked):
                points = moved(from_crop, np.array(outline))
                box = np.array([points.min(0) - MARK_MARGIN, points.max(0) + MARK_MARGIN], int).tolist()
                for colour, weight in ((MARK_EDGE, 7), (MARK, 3)):
                    cv2.rectangle(image, box[0], box[1], colour, weight, cv2.LINE_AA)
        return cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1].tobytes()


def close_up(image: np.ndarray, sighting: Sighting | None, *, is_current: bool) -> CloseUp:
    """The unit upright, as `sighting` has it, or without one the whole picture."""
    if sighting is None:
        return CloseUp(crop(image, _centred(size_of(image)), SIZE), None)
    pose = sighting.pose @ _centred(sighting.unit.reader.size)
    return CloseUp(crop(image, pose, SIZE), sighting.unit if is_current else None)


def _centred(size: tuple[int, int]) -> Pose:
    """From a close-up's pixels to those of a picture of `size` that just fits into it."""
    scale = max(size[0] / SIZE[0], size[1] / SIZE[1])
    return shift(*middle(size)) @ similarity(scale) @ shift(*-middle(SIZE))
