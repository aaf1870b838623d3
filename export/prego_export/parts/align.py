"""Finding a known picture of the unit in a frame: correlation over turns and scales, then Lucas-Kanade.

Both work on band-passed colour. In it a plain bench is zero whatever its colour, and a fine grain is gone,
so a unit without texture is matched by its edges alone.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np

from prego_edge.vision.unit.pose import (
    Pose,
    Size,
    about,
    cell_centres,
    corners,
    crop,
    middle,
    moved,
    resizing,
    scale_of,
    shift,
    similarity,
    size_of,
)

UNIT_SIDE = 64  # pixels that the unit spans in a template
FINE, COARSE = 1.1, 3.0  # the band, as the sigmas of two Gaussians
SEARCH_SCALE = 0.55
GRAIN = 6.8  # in the frame's own pixels
FAINT = 6.0  # an edge, in levels of 255
NOISE = 0.15  # of a strong edge
MARGIN = 12
OVERSHOOT = 1.5  # edges that only the template has make each step too short
# One for each iteration. Were they strict from the start, an edge that is not yet aligned could not pull.
MISMATCHES = np.geomspace(3, 0.4, 12).tolist()
# A unit that has grown by a part must not be explained by stretching the template.
STIFFNESS = 0.01

ROOTS = (np.sqrt(np.arange(256) / 255) * 255).astype(np.float32)  # lifts what a dim picture shows
# Brightness and two colour differences. Colour weighs more: shadows and printed lines have none.
OPPONENTS = np.array([[0.4, 0.4, 0.4], [0, -1.6, 1.6], [1.6, -0.8, -0.8]], np.float32)


class Match(NamedTuple):
    pose: Pose
    score: float  # a correlation: 1 is the same picture


def band_pass(image: np.ndarray, fine: float, coarse: float) -> np.ndarray:
    colours = cv2.transform(cv2.LUT(image, ROOTS), OPPONENTS)
    return cv2.GaussianBlur(colours, (0, 0), fine) - cv2.GaussianBlur(colours, (0, 0), coarse)


def edges(frame: np.ndarray, pose: Pose, size: Size, scale: float = 1) -> np.ndarray:
    """A band-passed crop, with its strong edges turned down: a bright new part must not outvote the rest."""
    image, grain = crop(frame, pose, size, cv2.BORDER_REPLICATE), int(GRAIN / scale_of(pose))
    # A small unit on a dotted mat would otherwise be aligned by the dots.
    passed = band_pass(cv2.medianBlur(image, grain | 1), max(FINE * scale, grain / 5), COARSE * scale)
    strength = cv2.GaussianBlur(_squares(passed), (0, 0), 2.5 * scale)
    return passed / np.sqrt(strength + FAINT**2)[..., None]


def _squares(picture: np.ndarray) -> np.ndarray:
    return cv2.transform(picture * picture, np.ones((1, 3)))


class Template:
    """A band-passed picture, with a weight for each pixel that says whether it is of the unit."""

    def __init__(self, picture: np.ndarray, weights: np.ndarray) -> None:
        self.picture, self.weights, self.size = picture, weights, size_of(picture)

    def cut(self, frame: np.ndarray, pose: Pose) -> np.ndarray:
        """The frame as this template would show it."""
        return self._around(frame, pose)[MARGIN:-MARGIN, MARGIN:-MARGIN]

    def find(
        self, frame: np.ndarray, guess: Pose, angles: Iterable[float], scales: Sequence[float], reach: float
    ) -> Match:
        """The best match within `reach` unit sides of the guess, at these changes of its angle and scale."""
        zoom = SEARCH_SCALE / scale_of(guess)
        centre = moved(guess, middle(self.size))
        half = (reach * UNIT_SIDE + max(self.size) * max(scales) * 0.7) * scale_of(guess)
        low = np.clip(centre - half, 0, np.array(size_of(frame)) - 8)
        extent = np.maximum(8, np.minimum(centre + half, size_of(frame)) - low)
        region = shift(*low) @ resizing(1 / zoom)
        width, height = np.ceil(extent * zoom).astype(int).tolist()
        picture = edges(frame, region, (width, height), SEARCH_SCALE)
        energy = _squares(picture) + NOISE**2
        shapes = (
            np.linalg.inv(region) @ guess @ similarity(scale, angle)
            for angle, scale in product(angles, scales)
        )
        rough = sorted(
            (self._correlate(picture, energy, shape) for shape in shapes), key=lambda each: -each.score
        )
        refined = (self.refine(frame, region @ each.pose) for each in rough[: 1 + len(rough) // 12])
        return max(refined, key=lambda each: each.score)

    def refine(self, frame: np.ndarray, pose: Pose) -> Match:
        change, score = self._align(self._around(frame, pose))
        return Match(pose @ change, score)

    def offset(self, picture: np.ndarray) -> Pose:
        """Where this template lies in a picture that is nearly the same."""
        return self._align(np.pad(picture, [(MARGIN, MARGIN), (MARGIN, MARGIN), (0, 0)], "edge")).pose

    def _align(self, around: np.ndarray) -> Match:
        """Inverse-compositional, with robust weights, so that a finger or a new part does not pull."""
        change, total = np.eye(3), np.zeros(6)
        for tolerance in MISMATCHES:
            seen = crop(around, shift(MARGIN, MARGIN) @ change, self.size, cv2.BORDER_REPLICATE)
            errors, weights = self._errors(seen, tolerance)
            weighted = self._jacobian * np.repeat(weights.ravel(), 3)[:, None]
            hessian = (weighted.T @ self._jacobian).astype(float)
            prior = (STIFFNESS * hessian[4, 4] + STIFFNESS * hessian[5, 5]) * np.diag([0, 0, 1, 1, 0, 0])
            pull = weighted.T @ errors.ravel() - prior @ total
            step = OVERSHOOT * np.linalg.solve(hessian + prior + 0.01 * np.eye(6), pull)
            total += step
            change = change @ np.linalg.inv(self._change(step))
            if np.abs(total).max() > MARGIN:
                break
        if np.abs(total).max() > MARGIN:
            return Match(np.eye(3), 0.0)
        return Match(change, self._correlation(seen))

    def _correlation(self, seen: np.ndarray) -> float:
        weighted = seen * self.weights[..., None]
        energy = np.vdot(weighted, seen) + NOISE**2 * self.weights.sum()
        return float(np.vdot(weighted, self.picture) / np.sqrt(energy * self._energy))

    @cached_property
    def _energy(self) -> float:
        return float(np.vdot(self.picture * self.weights[..., None], self.picture)) + 1

    @cached_property
    def _jacobian(self) -> np.ndarray:
        """For scale, turn, stretch, shear and two shifts, each in pixels at the unit's rim."""
        down, across = np.gradient(self.picture, axis=(0, 1))
        x, y = np.moveaxis((cell_centres(self.size, 1) - middle(self.size)) / (UNIT_SIDE / 2), -1, 0)[
            ..., None
        ]
        columns = [x * across + y * down, x * down - y * across, x * across - y * down, y * across + x * down]
        return np.stack([*columns, across, down], axis=-1).reshape(-1, 6).astype(np.float32)

    def _change(self, step: np.ndarray) -> Pose:
        scale, turn, stretch, shear = step[:4] / (UNIT_SIDE / 2)
        change = [[1 + scale + stretch, shear - turn, step[4]], [shear + turn, 1 + scale - stretch, step[5]]]
        return about(middle(self.size), np.array([*change, [0, 0, 1]]))

    def _errors(self, seen: np.ndarray, tolerance: float) -> tuple[np.ndarray, np.ndarray]:
        errors = seen - self.picture
        mismatch = cv2.blur(_squares(errors), (7, 7))
        return errors, self.weights / (1 + mismatch / tolerance) ** 2

    def _around(self, frame: np.ndarray, pose: Pose) -> np.ndarray:
        size = (self.size[0] + 2 * MARGIN, self.size[1] + 2 * MARGIN)
        return edges(frame, pose @ shift(-MARGIN, -MARGIN), size)

    def _correlate(self, picture: np.ndarray, energy: np.ndarray, shape: Pose) -> Match:
        """The best position in `picture` for the template, turned and scaled as `shape` is."""
        rim = moved(shape, corners(self.size))
        width, height = (np.ptp(rim, axis=0).astype(int) + 1).tolist()
        into_kernel = shift(*-rim.min(axis=0)) @ shape
        inverse = np.linalg.inv(into_kernel)
        kernel, weights = (
            crop(self.picture, inverse, (width, height)),
            crop(self.weights, inverse, (width, height)),
        )
        weighted = kernel * weights[..., None]
        # A third of the unit may lie outside the picture.
        padding = (height // 2, height // 2, width // 2, width // 2, cv2.BORDER_REPLICATE)
        products = cv2.matchTemplate(cv2.copyMakeBorder(picture, *padding), weighted, cv2.TM_CCORR)
        energies = cv2.matchTemplate(cv2.copyMakeBorder(energy, *padding), weights, cv2.TM_CCORR)
        _, score, _, (x, y) = cv2.minMaxLoc(products / np.sqrt(energies * (np.vdot(weighted, kernel) + 1)))
        return Match(shift(x - width // 2, y - height // 2) @ into_kernel, score)
