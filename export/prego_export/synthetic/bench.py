"""A bench, its shelves and a wearer's arms, drawn from above."""

import math

import cv2
import numpy as np

Point = tuple[int, int]
Colour = tuple[int, int, int]  # BGR

WIDTH, HEIGHT = 960, 420
WORK = (300, 210)
SHELVES = (740, 200)

_SKINS = ((150, 185, 230), (110, 150, 200), (80, 115, 165), (170, 200, 240))


class Bench:
    """Each seed gives another bench and wearer."""

    def __init__(self, seed: int) -> None:
        random = np.random.default_rng(seed)
        self._skin = _SKINS[random.integers(len(_SKINS))]
        self._sleeve = _colour(random.uniform(50, 110) + random.uniform(-20, 20, 3))
        self.picture = _bench(random)

    def draw_arms(self, world: np.ndarray, hands: tuple[Point, Point], clock: float) -> None:
        for hand, side in zip(hands, (-1, 1), strict=True):
            self._draw_arm(world, near(hand, round(2 * math.sin(2 * clock + side)), 0), side)

    def _draw_arm(self, world: np.ndarray, hand: Point, side: int) -> None:
        cv2.line(world, near(hand, side * 8, 24), (WORK[0] + side * 150, HEIGHT), self._sleeve, 34)
        cv2.ellipse(world, hand, (17, 22), side * -20, 0, 360, self._skin, -1, cv2.LINE_AA)
        for finger in range(4):
            tip = near(hand, -side * (20 - 9 * finger), -29)
            cv2.line(world, hand, tip, self._skin, 7, cv2.LINE_AA)


def _bench(random: np.random.Generator) -> np.ndarray:
    grain = cv2.resize(random.normal(0, 9, (60, 16)), (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC)
    wood = np.array([125, 145, 165]) + random.uniform(-25, 25) + random.uniform(-10, 10, 3)
    bench = np.clip(wood + grain[..., None], 0, 255).astype(np.uint8)
    for _ in range(14):
        spot = int(random.integers(90, 510)), int(random.choice([95, 110, 325]) + random.integers(-20, 20))
        cv2.circle(bench, spot, int(random.integers(3, 9)), _colour(random.uniform(40, 220, 3)), -1)
    box(bench, WORK, (72, 50), (95, 95, 100))
    box(bench, SHELVES, (200, 210), (70, 65, 60))
    for row in range(-2, 3):
        for column in range(-2, 3):
            box(bench, near(SHELVES, 76 * column, 72 * row), (30, 24), _colour(random.uniform(60, 230, 3)))
    return bench


def box(world: np.ndarray, centre: Point, half: Point, colour: Colour) -> None:
    cv2.rectangle(world, near(centre, -half[0], -half[1]), near(centre, *half), colour, -1)


def near(point: Point, right: int, down: int) -> Point:
    return point[0] + right, point[1] + down


def _colour(channels: np.ndarray) -> Colour:
    return int(channels[0]), int(channels[1]), int(channels[2])
