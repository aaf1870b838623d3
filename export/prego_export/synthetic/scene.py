"""The toy cart. A part is as small in the hand as on the cart, and fitting any of them is the same motion."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from prego_export.synthetic.bench import WORK, Bench, Colour, Point, box, near
from prego_export.synthetic.script import WIPE, Shot

# Shares of a step: the hand has reached the place, and lets go.
ARRIVED, RELEASED = 0.35, 0.75
_TYRE, _STEEL, _BRASS = (35, 35, 35), (215, 215, 215), (50, 170, 215)


class Part(NamedTuple):
    at: Point  # on the cart
    half: Point
    colour: Colour
    look_alike: Colour


_PARTS = {
    "place-base": Part((0, 0), (58, 36), (70, 150, 70), (150, 90, 70)),
    "red-wire": Part((0, -16), (14, 3), (40, 40, 215), (40, 200, 225)),
    "blue-wire": Part((0, -2), (14, 3), (215, 70, 30), (235, 235, 235)),
    "left-wheel": Part((-51, 0), (5, 13), _TYRE, (40, 40, 190)),
    "right-wheel": Part((51, 0), (5, 13), _TYRE, (40, 40, 190)),
    "screw": Part((0, 0), (4, 4), _STEEL, _BRASS),
    "close-lid": Part((0, -9), (22, 16), (50, 200, 230), (200, 120, 170)),
}
_SCREW_HOLES = ((-34, -25), (34, -25), (-34, 25), (34, 25))


class CartScene:
    def __init__(self, seed: int) -> None:
        random = np.random.default_rng([seed, 2])
        self._bench = Bench(seed)
        self._centre = near(WORK, *random.integers(-8, 9, 2).tolist())
        self._holes = [_SCREW_HOLES[index] for index in random.permutation(len(_SCREW_HOLES))]
        self._fitted: list[tuple[str, Part]] = []

    def draw(self, shot: Shot, progress: float, clock: float) -> np.ndarray:
        world, part = self._bench.picture.copy(), self._part(shot)
        left, right = near(WORK, -105, 112), near(WORK, 105, 112)
        is_on = (progress > ARRIVED) != (shot.fault == "removed")
        for step, each in self._fitted:
            if each != part or is_on:
                _draw_part(world, step, each, near(self._centre, *each.at))
        if part:
            spot = near(self._centre, *part.at)
            reach = np.interp(progress, [0, ARRIVED, RELEASED, 1], [0, 1, 1, 0])
            tip = near(
                right,
                *(reach * np.subtract(spot, right) + [0, 29 * (reach - 1)]).round().astype(int).tolist(),
            )
            if shot.fault != "mimed" and (shot.fault != "removed" or not is_on):
                _draw_part(world, shot.action, part, spot if is_on else tip)
            right = near(tip, 6 + round(3 * math.sin(7 * clock)), 24)
        elif shot.action == WIPE:
            cloth = near(self._centre, round(40 * math.sin(6 * clock)), round(12 * math.cos(3 * clock)))
            box(world, cloth, (34, 26), (200, 110, 220))
            right = near(cloth, 4, 22)
        self._bench.draw_arms(world, (left, right), clock)
        return world

    def finish(self, shot: Shot) -> None:
        part = self._part(shot)
        if part and shot.fault == "removed":
            self._fitted.remove((shot.action, part))
        elif part and shot.fault != "mimed":
            self._fitted.append((shot.action, part))

    def _part(self, shot: Shot) -> Part | None:
        own = [part for step, part in self._fitted if step == shot.action]
        if shot.fault == "removed":
            return own[-1]
        part = _PARTS.get(shot.action)
        if part and shot.action == "screw":
            part = part._replace(at=self._holes[len(own) % len(self._holes)])
        if part and shot.fault == "wrong":
            return part._replace(colour=part.look_alike)
        return part._replace(at=near(part.at, 0, 22)) if part and shot.fault == "misplaced" else part


def _draw_part(world: np.ndarray, step: str, part: Part, at: Point) -> None:
    if step == "screw":
        cv2.circle(world, at, part.half[0], part.colour, -1, cv2.LINE_AA)
        return
    box(world, at, part.half, part.colour)
    if step == "place-base":
        for hole in _SCREW_HOLES:
            cv2.circle(world, near(at, *hole), 2, _TYRE, -1, cv2.LINE_AA)
        cv2.rectangle(world, near(at, -19, -22), near(at, 19, 4), (45, 100, 45), 1)
        cv2.putText(
            world, "CART", near(at, -17, 30), cv2.FONT_HERSHEY_PLAIN, 0.8, (225, 235, 225), 1, cv2.LINE_AA
        )
