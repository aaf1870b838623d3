"""The unit and its places, to draw on a picture of any size."""

from typing import NamedTuple

import cv2
import numpy as np

from prego_edge.vision.frames import Frame
from prego_edge.vision.unit.locate import Sighting
from prego_edge.vision.unit.pose import moved, size_of
from prego_edge.vision.unit.settle import sure_contents
from prego_edge.vision.unit.spec import DONE, EMPTY, OTHER

Colour = tuple[int, int, int]
UNIT_COLOUR = (255, 200, 60)
COLOURS = {EMPTY: (255, 255, 255), DONE: (90, 255, 60), OTHER: (40, 40, 255)}  # a hidden place has none
FRACTION_BITS = 4


class Outlines(NamedTuple):
    at: float
    polygons: list[tuple[np.ndarray, Colour]]  # in fractions of the picture

    def draw_on(self, picture: np.ndarray) -> None:
        weight = max(1, round(max(picture.shape) / 900))
        for polygon, colour in self.polygons:
            points = (polygon * size_of(picture) * 2**FRACTION_BITS).astype(np.int32)
            cv2.polylines(picture, [points], True, colour, weight, cv2.LINE_AA, FRACTION_BITS)


def outlines_of(sighting: Sighting | None, frame: Frame) -> Outlines:
    if sighting is None:
        return Outlines(frame.at, [])
    places = zip(sighting.unit.places, sure_contents(sighting.contents).tolist(), strict=True)
    shown = [(place.outline, COLOURS[content]) for place, content in places if content in COLOURS]
    polygons = [(sighting.unit.outline, UNIT_COLOUR), *shown]
    size = size_of(frame.image)
    return Outlines(
        frame.at, [(moved(sighting.pose, np.array(each)) / size, colour) for each, colour in polygons]
    )
