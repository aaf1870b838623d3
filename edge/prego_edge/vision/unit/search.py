"""Where to look for the unit. The finder runs once a frame at most, so its other guesses take turns."""

import math
from collections.abc import Iterator, Sequence
from itertools import cycle, product
from typing import NamedTuple

import numpy as np

from prego_edge.vision.unit.locate import Locator
from prego_edge.vision.unit.pose import Size, middle
from prego_edge.vision.unit.spec import FINDER_SIDE

ZOOMS = (1.0, 1.9, 0.55, 3.4)  # of the taught size: the finder itself spans a factor of 2.5


class Guess(NamedTuple):
    locator: Locator
    side: float  # of the unit, in the frame
    centre: np.ndarray  # of the finder's window
    turns: int = 0  # quarters by which the frame is turned first


def guesses(locators: Sequence[Locator], size: Size) -> Iterator[Guess]:
    """Without end: each unit at each size in each part of the picture, and then with the picture turned."""
    upright = [guess for zoom in ZOOMS for locator in locators for guess in _tiles(locator, zoom, size)]
    turned = [
        Guess(locator, usual_side(locator, size), middle(size[::-1] if turns % 2 else size), turns)
        for turns, locator in product((2, 1, 3), locators)
    ]
    return cycle([*upright, *turned])


def usual_side(locator: Locator, size: Size) -> float:
    return locator.unit.share * math.sqrt(size[0] * size[1])


def _tiles(locator: Locator, zoom: float, size: Size) -> Iterator[Guess]:
    side = zoom * usual_side(locator, size)
    if side > 1.2 * min(size) and zoom > 1:
        return
    window = np.array(locator.unit.finder.size) * side / FINDER_SIDE
    counts = np.ceil((np.array(size) - 2 * side) / (window - side)).clip(1, 3).astype(int)
    axes = (
        np.linspace(span / 2, length - span / 2, count) if count > 1 else [length / 2]
        for length, span, count in zip(size, window, counts, strict=True)
    )
    yield from (Guess(locator, side, np.array(centre)) for centre in product(*axes))
