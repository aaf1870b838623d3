"""The unit as the place reader will see it, cut from every still in which it can be found."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, groupby

import cv2
import numpy as np

from prego_edge.vision.unit.pose import Pose, Size, crop, moved, resizing, scale_of, shift
from prego_edge.vision.unit.spec import STRIDE
from prego_export.parts.align import Match
from prego_export.parts.stills import Still, Stills
from prego_export.parts.survey import ANYWHERE, PLAIN, Survey, outline_of, upright
from prego_export.threads import in_parallel

# The unit keeps the camera's resolution, within what a network can resolve and a station can afford.
LEAST_SIDE, MOST_SIDE = 76, 200
CONTEXT = 12  # pixels around the unit that the reader sees
PADDING = 20  # and around those, so that training can move the crop
FOLLOWED = 0.55  # the least correlation
NEAR = 0.7  # unit sides
TURNS = (-26, -13, 0, 13, 26)


@dataclass(frozen=True, eq=False)
class Canvas:
    """The frame of reference of all views. The reader's crop is this without its padding."""

    size: Size
    outline: np.ndarray  # a convex polygon around the finished unit
    zoom: float  # its pixels to one of the camera's

    @property
    def crop_size(self) -> Size:
        return self.size[0] - 2 * PADDING, self.size[1] - 2 * PADDING

    @cached_property
    def side(self) -> float:
        return float(np.ptp(self.outline, axis=0).max())

    @cached_property
    def inside(self) -> np.ndarray:
        return self.within(0)

    def within(self, pixels: int) -> np.ndarray:
        """The mask of the unit and of that many pixels around it."""
        mask, polygon = np.zeros(self.size[::-1], np.uint8), [self.outline.round().astype(np.int32)]
        cv2.polylines(cv2.fillPoly(mask, polygon, (1,)), polygon, True, (1,), 2 * pixels + 1)
        return mask.astype(bool)


@dataclass(frozen=True, eq=False)
class View:
    run: Stills
    still: Still
    pose: Pose  # from the canvas to the still
    score: float
    image: np.ndarray


def cut_views(survey: Survey) -> tuple[Canvas, list[View]]:
    """A view for every still. Where the unit is not in it, that is of the likest thing, and scores low."""
    canvas, to_template = lay_out(survey)

    def cut(stretch: tuple[Stills, list[Still]]) -> list[View]:
        (run, stills), views = stretch, []
        seen = survey.sightings[run]
        nearest = min(seen, key=lambda other: abs(other - stills[0].stage))
        template = survey.template(run, nearest, reach=min(1, nearest - min(seen), max(seen) - nearest))
        match = Match(seen[nearest].pose, 1.0)
        for still in stills:
            image = still.image
            match = template.find(image, match.pose, (0,), (1,), NEAR) if match.score >= PLAIN else match
            if match.score < PLAIN:
                match = template.find(image, seen[nearest].pose, TURNS, (1,), ANYWHERE)
            pose = match.pose @ to_template
            views.append(View(run, still, pose, match.score, crop(image, pose, canvas.size)))
        return views

    stages = (
        (run, list(own)) for run in survey.sightings for _, own in groupby(run.all, lambda each: each.stage)
    )
    return canvas, list(chain(*in_parallel(cut, stages)))


def by_stage(views: Sequence[View]) -> dict[Stills, dict[int, list[View]]]:
    grouped: dict[Stills, dict[int, list[View]]] = {}
    for view in (each for each in views if each.score >= FOLLOWED):
        grouped.setdefault(view.run, {}).setdefault(view.still.stage, []).append(view)
    return grouped


def lay_out(survey: Survey) -> tuple[Canvas, Pose]:
    turn = upright(survey)
    outline = moved(np.linalg.inv(turn), outline_of(survey))
    extent = np.ptp(outline, axis=0)
    native = np.median([scale_of(each.pose) for seen in survey.sightings.values() for each in seen.values()])
    scale = float(np.clip(native * extent.max(), LEAST_SIDE, MOST_SIDE) / extent.max())
    size = np.ceil((extent * scale + 2 * CONTEXT) / STRIDE) * STRIDE + 2 * PADDING
    enlarged = moved(resizing(scale), outline)
    offset = (size - 1 - enlarged.min(axis=0) - enlarged.max(axis=0)) / 2
    canvas = Canvas((int(size[0]), int(size[1])), enlarged + offset, float(scale / native))
    return canvas, turn @ resizing(1 / scale) @ shift(*-offset)
