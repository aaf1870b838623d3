"""One unit in one frame: rough poses from the finder, and from the reader an exact one and the places."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from prego_edge.vision.inference.backend import Session
from prego_edge.vision.unit.keyframe import KeyFrame
from prego_edge.vision.unit.pose import (
    Pose,
    Size,
    angle_of,
    cell_centres,
    crop,
    fit_pose,
    middle,
    moved,
    resizing,
    scale_of,
    shift,
    size_of,
)
from prego_edge.vision.unit.settle import sure_contents
from prego_edge.vision.unit.spec import (
    CELLS,
    CONTENTS,
    DONE,
    EMPTY,
    FINDER_SIDE,
    HIDDEN,
    OTHER,
    STRAYS,
    STRIDE,
    Polygon,
    UnitSpec,
)
from prego_edge.vision.unit.templates import Templates

LEAST_PEAK = 0.3
MOST_PEAKS = 3
LEAST_VISIBLE = 0.3  # of the unit
LEAST_IN_PICTURE = 0.6
PLAIN_VIEW = 0.85
STRAY = 0.8  # the probability from which a part lies where it has no place
ALIKE = 0.3  # of the likeliest part's share in that
PASSES = 3
ALIGNED, DISAGREEING = 2.0, 7.0  # pixels of the crop
LEAST_RESOLUTION = 0.45  # of the taught one


@dataclass(frozen=True, eq=False)
class Sighting:
    unit: UnitSpec
    pose: Pose
    visible: float  # the share of the unit that no hand hides
    contents: np.ndarray  # [places, 4]: the probabilities of empty, done, other and hidden
    # For each place, the probability that its part lies elsewhere on the unit. None while a hand touches
    # that: a part on its way is no stray one, and nor is a gloved fingertip of its colour.
    strays: np.ndarray | None = None

    @property
    def is_untouched(self) -> bool:
        return self.strays is not None

    @property
    def centre(self) -> np.ndarray:
        return moved(self.pose, middle(self.unit.reader.size))

    @property
    def side(self) -> float:
        return scale_of(self.pose) * self.unit.side


class Locator:
    def __init__(self, unit: UnitSpec, finder: Session, reader: Session) -> None:
        self.unit, self._finder, self._reader = unit, finder, reader
        self._cells = cell_centres(unit.reader.size, STRIDE).reshape(-1, 2)
        depths = _depths(unit.outline, self._cells)
        self._is_inside, self._is_well_inside = depths >= 0, depths > STRIDE / 2
        self._is_near = np.array([_depths(each.outline, self._cells) > -STRIDE for each in unit.places])
        self._place_points = np.concatenate([each.outline for each in unit.places])
        self._templates = Templates(unit.places)

    def find(self, image: np.ndarray, side: float, centre: np.ndarray) -> list[Pose]:
        """Rough poses, the likeliest first, of units of about that side in a window around `centre`."""
        size = self.unit.finder.size
        window, picture = window_on(image, side, centre, size)
        cells = _unweighted(self._finder.infer(picture)[CELLS])
        scores, centres = cells[0].copy(), cell_centres(size, STRIDE)
        targets = centres + np.moveaxis(cells[1:3], 0, -1) * (FINDER_SIDE / 2)
        poses: list[Pose] = []
        while len(poses) < MOST_PEAKS and scores.max() >= LEAST_PEAK:
            distances = np.linalg.norm(targets - targets.reshape(-1, 2)[scores.argmax()], axis=2)
            votes = scores**2 * (distances < FINDER_SIDE / 4)
            votes /= votes.sum()
            shape = np.eye(3)
            shape[:2, :2] = (
                (np.tensordot(cells[3:], votes).reshape(2, 2) + np.eye(2)) * FINDER_SIDE / self.unit.side
            )
            place = shift(*np.tensordot(votes, targets))
            poses.append(window @ place @ shape @ shift(*-middle(self.unit.reader.size)))
            scores[distances < FINDER_SIDE / 2] = 0
        return poses

    def read(self, image: np.ndarray, pose: Pose) -> Sighting | None:
        """Crop, correct the pose by what the reader sees, and crop again until the places are in line."""
        for _ in range(PASSES):
            if not _is_plausible(pose):
                return None
            outputs = self._reader.infer(crop(image, pose, self.unit.reader.size))
            cells, contents = _unweighted(outputs[CELLS]).reshape(3, -1), outputs[CONTENTS]
            visible = float(np.mean(cells[0, self._is_inside] > 0.5))
            if not visible >= LEAST_VISIBLE or not np.isfinite([cells.sum(), contents.sum()]).all():
                return None
            change = fit_pose(self._cells + STRIDE * cells[1:].T, self._cells, cells[0] ** 4, stiffness=10)
            pose = pose @ change
            if _travel(change, self._place_points) < ALIGNED:
                break
        else:
            return Sighting(self.unit, pose, visible, _doubted(contents, slice(None)))
        is_too_small = scale_of(pose) * self.unit.zoom < LEAST_RESOLUTION
        if is_too_small or self._in_picture(image, pose) < LEAST_IN_PICTURE:
            return Sighting(self.unit, pose, visible, _doubted(contents, slice(None)))
        is_hidden = self._is_well_inside & (cells[0] <= 0.5)
        # A fingertip looks like a wrong part. So does a place beside itself, where the pose is less sure.
        is_touched = (self._is_near @ is_hidden) | (visible < PLAIN_VIEW)
        contents = np.where(is_touched[:, None], _doubted(contents, slice(OTHER, None)), contents)
        is_untouched = visible >= PLAIN_VIEW and not is_hidden.any()
        return Sighting(self.unit, pose, visible, contents, outputs[STRAYS] if is_untouched else None)

    def compare(self, image: np.ndarray, sighting: Sighting, pending: np.ndarray) -> Sighting:
        """The unit at work gets a closer look: by the templates, and for stray parts."""
        shown, strays = crop(image, sighting.pose, self.unit.reader.size), sighting.strays
        contents = self._templates.check(
            shown, sighting.contents, pending, is_untouched=sighting.is_untouched
        )
        if self._in_picture(image, sighting.pose) < 1:
            return replace(sighting, contents=self._when_cut_off(image, sighting.pose, contents, pending))
        return replace(sighting, contents=contents if strays is None else _with_stray(contents, strays))

    def confirm(self, image: np.ndarray, sighting: Sighting, whole: KeyFrame) -> Sighting:
        """The reader may take a hand's edge for the unit's, and then reads each place beside itself.

        `whole` is the unit's last view without hands. A place that it puts elsewhere was not read.
        """
        if (pose := whole.match(image, sighting.pose)) is None:
            return sighting
        change = np.linalg.solve(sighting.pose, pose)
        is_off = np.array(
            [_travel(change, np.array(each.outline)) > DISAGREEING for each in self.unit.places]
        )
        contents = np.where(is_off[:, None], _doubted(sighting.contents, slice(None)), sighting.contents)
        return replace(sighting, pose=pose, contents=contents) if is_off.any() else sighting

    def _in_picture(self, image: np.ndarray, pose: Pose) -> float:
        """The share of the unit."""
        return float(_are_in(image, moved(pose, self._cells[self._is_inside])).mean())

    def _when_cut_off(
        self, image: np.ndarray, pose: Pose, contents: np.ndarray, pending: np.ndarray
    ) -> np.ndarray:
        """The picture's edge may pass for the unit's, and stretch a part onto its neighbour's place.

        So nothing counts against the unit, and a new part counts only while the accepted ones are in line.
        """
        is_shown = [
            _are_in(image, moved(pose, np.array(each.outline))).all() and pending[list(each.covered_by)].all()
            for each in self.unit.places
        ]
        accepted = sure_contents(contents)[~pending & is_shown]
        is_in_line = self._in_picture(image, pose) >= PLAIN_VIEW or set(accepted) == {DONE}
        return _doubted(contents, [EMPTY, OTHER, HIDDEN] if is_in_line else slice(None))


def window_on(image: np.ndarray, side: float, centre: np.ndarray, size: Size) -> tuple[Pose, np.ndarray]:
    """The finder's window around `centre` for a unit of that side, and what it shows."""
    window = pose = shift(*centre) @ resizing(side / FINDER_SIDE) @ shift(*-middle(size))
    # Halving first is much cheaper than averaging over a large window.
    while scale_of(pose) > 1.4 and min(image.shape[:2]) >= 4:
        image = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        pose = resizing(0.5) @ pose
    return window, crop(image, pose, size)


def _travel(change: Pose, points: np.ndarray) -> float:
    return float(np.abs(moved(change, points) - points).max())


def _are_in(image: np.ndarray, points: np.ndarray) -> np.ndarray:
    return np.asarray(((points >= 0) & (points < size_of(image))).all(axis=1))


def _depths(outline: Polygon, points: np.ndarray) -> np.ndarray:
    """How far each point lies inside the outline; outside it, that is negative."""
    polygon = np.array(outline, np.float32)
    return np.array([cv2.pointPolygonTest(polygon, point, True) for point in points.tolist()])


def _unweighted(cells: np.ndarray) -> np.ndarray:
    """A cell's first value is the probability that it is on the unit, and the rest come multiplied by it."""
    return np.concatenate([cells[:1], cells[1:] / np.maximum(cells[:1], 1e-3)])


def _is_plausible(pose: Pose) -> bool:
    """Not mirrored, squashed or turned further than training went."""
    (a, b, x), (c, d, y) = pose[:2].tolist()
    even, uneven = math.hypot(a + d, c - b) / 2, math.hypot(a - d, c + b) / 2
    longer, shorter = even + uneven, even - uneven  # the singular values, the second negative if mirrored
    return (
        math.isfinite(x + y)
        and shorter > 0.1
        and longer < min(20, 1.7 * shorter)
        and abs(angle_of(pose)) < 65
    )


def _with_stray(contents: np.ndarray, strays: np.ndarray) -> np.ndarray:
    """A part that lies elsewhere counts against its empty place: the first, where several take such parts."""
    fits = (contents[:, EMPTY] > 0.5) & (strays >= ALIKE * strays.max())
    if not strays.sum() >= STRAY or not fits.any():
        return contents
    changed = contents.copy()
    changed[fits.argmax()] = np.eye(4)[OTHER]
    return changed


def _doubted(contents: np.ndarray, readings: slice | list[int]) -> np.ndarray:
    """These readings count as hidden."""
    doubted = contents.copy()
    doubted[:, readings] = 0
    doubted[:, HIDDEN] = contents[:, readings].sum(axis=1)
    return doubted
