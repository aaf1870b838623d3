"""A unit as a bundle describes it."""

import math

import cv2
import numpy as np

from prego_edge.vision.unit.pose import scale_of, size_of
from prego_edge.vision.unit.spec import FINDER_SIDE, STRIDE, NetworkSpec, PlaceSpec, Polygon, UnitSpec
from prego_export.parts.examples import Examples
from prego_export.parts.stills import Stills
from prego_export.parts.views import PADDING

# The finder's window holds a whole taught frame, where that is within these sizes.
LEAST_WINDOW, MOST_WINDOW = (224, 160), (416, 256)
LEAST_FIRST_SIGHT, LEAST_ABSENCE = 3.0, 20.0  # seconds
MARGIN = 2.0


def describe(examples: Examples, procedure: str, name: str) -> UnitSpec:
    """`name` begins the names of its files."""
    views = [each.view for each in examples.of_unit if not each.view.run.recording.is_clip]
    canvas, frame = examples.canvas, size_of(views[0].still.image)
    runs = {each.run: each for each in views}.values()
    share = np.median(
        [scale_of(each.pose) * canvas.side / math.sqrt(each.still.image[..., 0].size) for each in runs]
    )
    window = np.clip(np.array(frame) * canvas.zoom * FINDER_SIDE / canvas.side, LEAST_WINDOW, MOST_WINDOW)
    width, height = (np.ceil(window / STRIDE).astype(int) * STRIDE).tolist()
    sights: dict[Stills, list[float]] = {}
    for view in views:
        sights.setdefault(view.run, [0]).append(view.still.at)
    waits = [np.diff(sorted(times)) for times in sights.values()]
    return UnitSpec(
        procedure=procedure,
        outline=_polygon(canvas.outline),
        side=round(canvas.side, 2),
        share=round(float(share), 4),
        zoom=round(canvas.zoom, 3),
        first_sight=round(max(LEAST_FIRST_SIGHT, MARGIN * max(each[0] for each in waits)), 1),
        longest_absence=round(max(LEAST_ABSENCE, MARGIN * max(each.max() for each in waits)), 1),
        places=tuple(
            PlaceSpec(
                place=each.place,
                outline=_polygon(np.argwhere(each.mask)[:, ::-1]),
                covered_by=each.covered_by,
            )
            for each in examples.places
        ),
        finder=NetworkSpec(size=(width, height), reference=f"{name}.finder.reference.npz"),
        reader=NetworkSpec(size=canvas.crop_size, reference=f"{name}.reader.reference.npz"),
    )


def _polygon(points: np.ndarray) -> Polygon:
    hull = cv2.approxPolyDP(cv2.convexHull(points.astype(np.float32)), 0.7, closed=True).reshape(-1, 2)
    return tuple((round(x - PADDING, 1), round(y - PADDING, 1)) for x, y in hull.tolist())
