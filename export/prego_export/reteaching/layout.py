"""A unit's canvas and its pose in each still. Kept, they spare the search, and the networks stay in line."""

from collections.abc import Sequence

import numpy as np
from pydantic import PositiveFloat, PositiveInt

from prego_edge.core.strict import StrictModel
from prego_edge.vision.unit.pose import crop, moved, size_of
from prego_export.labels import Recording
from prego_export.parts.stills import Still, Stills
from prego_export.parts.views import Canvas, View
from prego_export.reteaching.fingerprints import of_labels, of_video
from prego_export.reteaching.locate import ViewFinder
from prego_export.threads import in_parallel

SAME_THING = 0.25  # the share of the larger of two boxes that they have in common
_Pose = tuple[float, float, float, float, float, float]


class Layout(StrictModel):
    size: tuple[PositiveInt, PositiveInt]
    outline: tuple[tuple[float, float], ...]
    zoom: PositiveFloat
    stills_a_stage: PositiveInt
    # For each run with its labels, by the still's time: the score and the pose.
    runs: dict[str, dict[float, tuple[float, _Pose]]]

    @classmethod
    def of(cls, canvas: Canvas, views: Sequence[View]) -> "Layout":
        keys = {run: _key(run.recording) for run in {view.run for view in views}}
        runs: dict[str, dict[float, tuple[float, _Pose]]] = {}
        for view in views:
            runs.setdefault(keys[view.run], {})[view.still.at] = view.score, view.pose[:2].ravel().tolist()
        return cls(
            size=canvas.size,
            outline=canvas.outline.tolist(),
            zoom=canvas.zoom,
            stills_a_stage=views[0].run.per_stage,
            runs=runs,
        )

    def views(self, runs: Sequence[Stills]) -> tuple[Canvas, list[View]] | None:
        """None if no run is as it was, to match the others to, or if a new box is around another thing."""
        canvas = Canvas(self.size, np.array(self.outline), self.zoom)
        known = {run: self._known(run, canvas) for run in runs}
        if not (views := [view for own in known.values() for view in own]):
            return None
        finder = ViewFinder.taught_by(views, canvas)
        every = {run: own or finder.views(run) for run, own in known.items()}
        if not all(_is_in_box(run, own, canvas) for run, own in every.items() if not known[run]):
            return None
        return canvas, [view for own in every.values() for view in own]

    def _known(self, run: Stills, canvas: Canvas) -> list[View]:
        kept = self.runs.get(_key(run.recording), {})

        def view(still: Still) -> View:
            score, numbers = kept[still.at]
            pose = np.array([*numbers, 0, 0, 1]).reshape(3, 3)
            return View(run, still, pose, score, crop(still.image, pose, canvas.size))

        return in_parallel(view, (each for each in (run.all if kept else ()) if each.at in kept))


def _is_in_box(run: Stills, views: Sequence[View], canvas: Canvas) -> bool:
    last = [view for view in views if view.still.stage == len(run.steps)]
    if not last or not (box := run.recording.boxes[-1]):
        return bool(views)
    outline = moved(last[0].pose, canvas.outline) / size_of(last[0].still.image)
    corner, extent = np.array(box[:2]), np.array(box[2:])
    shared = (
        np.minimum(outline.max(axis=0), corner + extent) - np.maximum(outline.min(axis=0), corner)
    ).clip(0)
    return bool(shared.prod() >= SAME_THING * max(extent.prod(), np.ptp(outline, axis=0).prod()))


def _key(recording: Recording) -> str:
    times = [(step.start, step.end) for step in recording.run.steps]
    return f"{of_video(recording.video)} {of_labels((times, recording.boxes))}"
