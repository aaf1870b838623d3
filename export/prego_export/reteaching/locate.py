"""Views of more videos, on the canvas of those that were taught."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from prego_edge.vision.frames import Frame
from prego_edge.vision.unit.pose import Pose, crop, resizing, shift
from prego_export.labelling.follow import Stages, follow
from prego_export.labelling.patches import core_of
from prego_export.parts.align import UNIT_SIDE, Template, band_pass
from prego_export.parts.compare import disc
from prego_export.parts.stills import Stills
from prego_export.parts.survey import BORDER
from prego_export.parts.views import Canvas, View, by_stage

BAND = (1.0, 2.5)  # pixels
IN_LINE = 0.6  # the correlation of the unit's edges with those that it had at some stage


@dataclass(frozen=True, eq=False)
class ViewFinder:
    canvas: Canvas
    stages: Stages
    to_canvas: Pose  # from a template
    taught: Sequence[np.ndarray]  # the edges of one run at each stage

    @classmethod
    def taught_by(cls, views: Sequence[View], canvas: Canvas) -> "ViewFinder":
        scale = canvas.side / UNIT_SIDE
        to_canvas = shift(*canvas.outline.min(axis=0)) @ resizing(scale) @ shift(-BORDER, -BORDER)
        width, height = (np.ptp(canvas.outline, axis=0) / scale + 2 * BORDER).astype(int).tolist()
        inside = crop(canvas.inside.astype(np.float32), to_canvas, (width, height))
        weights = cv2.GaussianBlur(cv2.dilate(inside, disc(5)), (0, 0), 1.5)
        fullest = max(by_stage(views).values(), key=len)
        best = [max(fullest[stage], key=lambda each: each.score) for stage in sorted(fullest)]
        blank = Template(weights, weights)
        pictures = np.array([blank.cut(each.still.image, each.pose @ to_canvas) for each in best])
        taught = [_edges(each, canvas) for each in best]
        return cls(canvas, Stages(pictures, weights, best[-1].pose @ to_canvas), to_canvas, taught)

    def views(self, run: Stills) -> list[View]:
        """Of those stills in which the unit may be. None at all, if it cannot be brought into line."""
        frames = [Frame(still.image, still.at) for still in run.all]
        found = []
        for index, match in follow(frames, self.stages).items():
            pose = match.pose @ np.linalg.inv(self.to_canvas)
            found.append(
                View(
                    run, run.all[index], pose, match.score, crop(frames[index].image, pose, self.canvas.size)
                )
            )
        best = [max(own, key=lambda each: each.score) for own in by_stage(found).get(run, {}).values()]
        return found if any(map(self._is_in_line, best[:: 1 + len(best) // 3])) else []

    def _is_in_line(self, view: View) -> bool:
        """Matched by the mat that it lies on, a unit would teach each place from the spot beside it."""
        seen = _edges(view, self.canvas)
        return any(seen @ each >= IN_LINE for each in self.taught)


def _edges(view: View, canvas: Canvas) -> np.ndarray:
    """A unit vector of where the picture changes, in whatever colours: another light leaves it alone."""
    strength = np.linalg.norm(band_pass(view.image, *BAND), axis=2)
    inside = np.sqrt(cv2.blur(strength, (3, 3)))[core_of(canvas)]
    return np.asarray((inside - inside.mean()) / (inside.std() * np.sqrt(len(inside)) + 1e-6))
