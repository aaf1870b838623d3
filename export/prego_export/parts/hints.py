"""Boxes that the labels draw around a step's part. Its place is then looked for only in there."""

from collections.abc import Mapping, Sequence

import numpy as np

from prego_edge.vision.unit.pose import crop
from prego_export.labels import Box
from prego_export.parts.compare import grown
from prego_export.parts.stills import Stills
from prego_export.parts.views import FOLLOWED, Canvas, View
from prego_export.progress import warning

SLACK = 2  # pixels of the canvas

Hints = Mapping[tuple[Stills, int], np.ndarray]  # by run, and the first stage with the part


def part_hints(views: Sequence[View], canvas: Canvas) -> Hints:
    """A box is drawn on the step's last picture, which is the first still of the next stage."""
    first = {(view.run, view.still.stage): view for view in reversed(views)}
    hints = {}
    for run in dict.fromkeys(view.run for view in views):
        for stage, box in enumerate(run.recording.parts, start=1):
            if box and (view := first.get((run, stage))) and view.score >= FOLLOWED:
                hints[run, stage] = _on_canvas(box, view, canvas)
            elif box:
                warning(
                    f"{run.recording.video}: the box around the part of '{run.steps[stage - 1]}' is not "
                    "used, because the unit was not found at that step's end; end it with the unit in view"
                )
    return hints


def allowed(hints: Hints, spans: Mapping[Stills, tuple[int, int]]) -> np.ndarray:
    """Where the part that comes in these spans may lie: in any of their boxes, or else anywhere."""
    masks = [hints[run, stage] for run, (_, stage) in spans.items() if (run, stage) in hints]
    return np.any(masks, axis=0) if masks else np.ones((), bool)


def _on_canvas(box: Box, view: View, canvas: Canvas) -> np.ndarray:
    height, width, _ = view.still.image.shape
    mask = np.zeros((height, width), np.float32)
    top, bottom = (round(share * height) for share in (box.y, box.y + box.height))
    left, right = (round(share * width) for share in (box.x, box.x + box.width))
    mask[top:bottom, left:right] = 1
    return grown(crop(mask, view.pose, canvas.size) > 0.5, SLACK)
