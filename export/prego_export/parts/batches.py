"""Training pictures for the reader and the finder, each with its right answers."""

from typing import NamedTuple

import cv2
import numpy as np

from prego_edge.vision.unit.pose import (
    Pose,
    about,
    cell_centres,
    crop,
    middle,
    moved,
    resizing,
    scale_of,
    shift,
    similarity,
    size_of,
)
from prego_edge.vision.unit.spec import FINDER_SIDE, HIDDEN, OTHER, STRIDE
from prego_export.parts.examples import ABSENT
from prego_export.parts.paint import Random, any_colour, blend, photographed, streaked, tinted
from prego_export.parts.scenes import Scenes
from prego_export.parts.stills import Still
from prego_export.parts.views import PADDING, View
from prego_export.threads import in_parallel

NOT_THE_UNIT = 0.1  # of the reader's pictures
FAR_OFF = 0.4  # of them: the pose is as rough as the finder's, or as the last frame's
MISALIGNED = 0.1
STREAKED = 0.12
SLIGHT_STREAK, LONG_STREAK = 4, 9  # pixels: a place must still be read; it must not

TILE = (104, 104)
ZOOMS = (-0.5, 0.5)  # logarithms
ROLL = 25  # degrees: the deviation of the turns that the finder is shown


class ReaderSample(NamedTuple):
    image: np.ndarray
    points: np.ndarray  # [places, points, 2]: where they lie in this picture
    readings: np.ndarray
    on_unit: np.ndarray  # for each cell
    offsets: np.ndarray  # [2, rows, columns], in cells
    free_points: np.ndarray
    strays: np.ndarray  # at each of those, as in a scene


class FinderSample(NamedTuple):
    image: np.ndarray
    on_unit: np.ndarray  # for each cell; NaN near the rim, where either answer will do
    poses: np.ndarray  # [6, rows, columns]


def reader_sample(
    scenes: Scenes, points: np.ndarray, free_points: np.ndarray, random: Random
) -> ReaderSample:
    canvas, size = scenes.canvas, scenes.canvas.crop_size
    scene = scenes.without_unit() if random.random() < NOT_THE_UNIT else scenes.of_unit()
    roughness = 1.0 if random.random() < FAR_OFF else 0.25
    change = shift(*random.normal(0, 8 * roughness, 2)) @ _distortion(random, 0.09 * roughness, 8 * roughness)
    pose = shift(PADDING, PADDING) @ about(middle(size), change @ _distortion(random, 0.02, 0))
    image, readings = crop(scene.image, pose, size, cv2.BORDER_REPLICATE), scene.readings
    if random.random() < STREAKED:
        length = random.uniform(2, 14)
        image = streaked(image, length * canvas.zoom, random)
        if length > SLIGHT_STREAK:
            readings[:, OTHER], readings[:, HIDDEN] = False, True
            readings[:, :OTHER] &= length < LONG_STREAK

    # A station's alignment is off by a pixel or two. Now and then it is off by more, which is no wrong part.
    slip = 4.0 if random.random() < MISALIGNED else 1.0
    error = about(
        middle(size), shift(*random.normal(0, 0.7 * slip, 2)) @ _distortion(random, 0.012 * slip, 0.7)
    )
    if slip > 1:
        readings[:, OTHER], readings[:, HIDDEN] = False, True
    placed = moved(error @ np.linalg.inv(pose), points + PADDING)
    placed += random.normal(0, 0.7, (len(points), 1, 2))  # and a tall part leans with the point of view
    is_cut = ((placed < 0) | (placed > np.array(size) - 1)).any(axis=(1, 2))
    readings[is_cut] = True
    free = moved(error @ np.linalg.inv(pose), free_points + PADDING)
    at = tuple((free_points[0] + PADDING).astype(int).T[::-1])
    strays = np.where(scene.hidden[at], 0, scene.strays[at])
    if readings[:, HIDDEN].all():
        strays = strays.clip(max=0) - (strays > 0)
    centres = cell_centres(size, STRIDE)
    cells = pose @ similarity(STRIDE)
    visible = cv2.warpAffine(
        (canvas.inside & ~scene.hidden).astype(np.float32),
        cells[:2],
        size_of(centres),
        flags=cv2.WARP_INVERSE_MAP,
    )
    offsets = np.moveaxis(moved(pose, centres) - PADDING - centres, -1, 0) / STRIDE
    return ReaderSample(
        photographed(image, random),
        placed.astype("f4"),
        readings,
        visible,
        offsets.astype("f4"),
        free.astype("f4"),
        strays,
    )


class FinderSamples:
    """Tiles of the stills as they are, and of made-up scenes laid onto other stills."""

    def __init__(self, scenes: Scenes, random: Random) -> None:
        self._scenes, self._random, examples = scenes, random, scenes.examples
        self._to_tile = FINDER_SIDE / scenes.canvas.side
        # Stills are kept at about the finder's scale: decoding one costs more than training on it.
        self._shrink = min(1.0, 1.3 * self._to_tile * scenes.canvas.zoom)
        shown = {each.view.still for each in examples.of_unit}
        self._empty = list(dict.fromkeys(each.still for each in examples.without_unit if each.score < ABSENT))
        stills = [*shown, *self._empty]
        self._small = dict(zip(stills, in_parallel(self._shrunk, stills), strict=True))

    def __call__(self) -> FinderSample:
        random, canvas, chance = self._random, self._scenes.canvas, self._random.random()
        zoom = self._to_tile * np.exp(random.uniform(*ZOOMS))
        # From the canvas to the tile.
        pose = shift(*random.uniform(0.2, 0.8, 2) * TILE) @ _distortion(random, 0.07, ROLL) @ similarity(zoom)
        pose = pose @ shift(*-middle(canvas.size))
        if chance < 0.25:
            return self._labelled(self._elsewhere(), pose, None)
        if chance < 0.33:
            pose = about(moved(pose, middle(canvas.size)), similarity(1, random.uniform(110, 250))) @ pose
            return self._labelled(self._real(self._scenes.example().view, pose), pose, None)
        if chance < 0.65:
            example = self._scenes.example()
            return self._labelled(self._real(example.view, pose), pose, example.hidden)
        scene, inverse = self._scenes.of_unit(), np.linalg.inv(pose)
        alpha = np.maximum(self._scenes.alpha, scene.hidden)
        image = blend(self._elsewhere(), crop(scene.image, inverse, TILE), crop(alpha, inverse, TILE))
        return self._labelled(image, pose, scene.hidden)

    def _shrunk(self, still: Still) -> np.ndarray:
        return cv2.resize(still.image, None, fx=self._shrink, fy=self._shrink, interpolation=cv2.INTER_AREA)

    def _real(self, view: View, pose: Pose) -> np.ndarray:
        to_still = resizing(self._shrink) @ view.pose @ np.linalg.inv(pose)
        return crop(self._small[view.still], to_still, TILE)

    def _elsewhere(self) -> np.ndarray:
        random = self._random
        if not self._empty or random.random() < 0.2:
            return cv2.resize(self._scenes.bench(), TILE, interpolation=cv2.INTER_AREA)
        small = self._small[self._empty[random.integers(len(self._empty))]]
        zoom = np.exp(random.uniform(*ZOOMS)) * self._shrink / (self._to_tile * self._scenes.canvas.zoom)
        pose = shift(*random.uniform(0.1, 0.9, 2) * size_of(small)) @ similarity(zoom, random.normal(0, ROLL))
        image = crop(small, pose @ shift(*-middle(TILE)), TILE, cv2.BORDER_REFLECT)
        return tinted(image, any_colour(random)) if random.random() < 0.25 else image

    def _labelled(self, image: np.ndarray, pose: Pose, hidden: np.ndarray | None) -> FinderSample:
        canvas, centres = self._scenes.canvas, cell_centres(TILE, STRIDE)
        way = moved(pose, middle(canvas.size)) - centres
        distance = np.linalg.norm(way, axis=2) / (scale_of(pose) * canvas.side)
        on_unit = np.zeros(distance.shape, np.float32)
        if hidden is not None:
            on_unit[distance < 0.5] = np.nan
            on_unit[distance < 0.25] = 1 if hidden[canvas.inside].mean() < 0.55 else np.nan
        shape = np.broadcast_to((pose[:2, :2] / self._to_tile - np.eye(2)).ravel(), (*distance.shape, 4))
        poses = np.moveaxis(np.concatenate([way / (FINDER_SIDE / 2), shape], axis=2), -1, 0)
        if self._random.random() < STREAKED:
            image = streaked(image, self._random.uniform(1.5, 4), self._random)
        return FinderSample(photographed(image, self._random), on_unit, poses.astype(np.float32))


def _distortion(random: Random, stretch: float, degrees: float) -> Pose:
    """A turn, and the zoom, stretch and shear of another point of view."""
    change = np.eye(3)
    change[:2, :2] += random.normal(0, 0.7 * stretch, (2, 2))
    return similarity(np.exp(random.normal(0, stretch)), random.normal(0, degrees)) @ change
