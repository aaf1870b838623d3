"""The cart for tests of the motion alone: each step has a gesture of its own, with a large part in hand."""

import math

import cv2

from prego_export.synthetic.bench import WORK, Bench, box, near
from prego_export.synthetic.script import FOREIGN, STEPS

_TARGETS = {
    "place-base": (0, 0),
    "red-wire": (0, -4),
    "blue-wire": (0, -4),
    "left-wheel": (-82, 0),
    "right-wheel": (82, 0),
    "screw": (0, 8),
    "close-lid": (0, -8),
    FOREIGN: (10, -5),
}
_WIRES = {"red-wire": (40, 40, 215), "blue-wire": (215, 70, 30)}
_BASE, _LID, _TYRE, _STEEL = (70, 150, 70), (50, 200, 230), (35, 35, 35), (205, 205, 205)


class GestureScene:
    def __init__(self, seed):
        self._bench = Bench(seed)
        self._mounted = set()

    def draw(self, shot, progress, clock):
        world, hands = self._bench.picture.copy(), (near(WORK, -105, 92), near(WORK, 105, 92))
        for step in STEPS:
            if step in self._mounted and step != shot.action:
                draw_mounted(world, step)
        if shot.action in _TARGETS:
            wobble = round(7 * math.sin(7 * clock)), round(5 * math.cos(5 * clock))
            hands = draw_held(
                world, shot.action, near(near(WORK, *_TARGETS[shot.action]), *wobble), clock, hands
            )
        self._bench.draw_arms(world, hands, clock)
        return world

    def finish(self, shot):
        self._mounted.add(shot.action)


def draw_mounted(world, step):
    spot = near(WORK, *_TARGETS[step])
    if step == "place-base":
        box(world, spot, (58, 36), _BASE)
    elif step == "close-lid":
        box(world, spot, (30, 14), _LID)
    elif step in _WIRES:
        row = -26 if step == "red-wire" else -16
        cv2.line(world, near(spot, -20, row), near(spot, 20, row), _WIRES[step], 2, cv2.LINE_AA)
    elif step == "screw":
        cv2.circle(world, near(spot, 0, 18), 3, _STEEL, -1, cv2.LINE_AA)
    else:
        box(world, spot, (6, 18), _TYRE)


def draw_held(world, action, at, clock, rest):
    """Draw the part or tool in use, and return where the left and right hands are."""
    if action in ("place-base", "close-lid"):
        box(world, at, (62, 38), _BASE if action == "place-base" else _LID)
        return near(at, -68, 24), near(at, 68, 24)
    if action in _WIRES:
        cv2.ellipse(world, at, (48, 34), 0, 170, 370, _WIRES[action], 10, cv2.LINE_AA)
        return near(at, -46, 36), near(at, 46, 36)
    if action == "screw":
        cv2.line(world, at, near(at, 26, -24), _STEEL, 6, cv2.LINE_AA)
        cv2.line(world, near(at, 26, -24), near(at, 62, -58), (20, 120, 245), 20, cv2.LINE_AA)
        return rest[0], near(at, 70, -18)
    if action == FOREIGN:
        head = near(at, 0, round(-14 * abs(math.sin(6 * clock))))
        cv2.line(world, head, near(head, -70, 30), (40, 80, 130), 11, cv2.LINE_AA)
        box(world, head, (24, 44), (170, 60, 160))
        return near(head, -72, 44), rest[1]
    cv2.circle(world, at, 31, _TYRE, -1, cv2.LINE_AA)
    cv2.circle(world, at, 12, _STEEL, -1, cv2.LINE_AA)
    return (near(at, -10, 46), rest[1]) if action == "left-wheel" else (rest[0], near(at, 10, 46))
