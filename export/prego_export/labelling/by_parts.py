"""Proposing the steps that leave a part, from the unit of one labelled run."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import numpy as np

from prego_edge.vision.unit.pose import Pose, moved
from prego_export.labelling.appearances import Appearance, find_appearances
from prego_export.labelling.follow import Stages
from prego_export.labelling.proposal import ProposedStep
from prego_export.labelling.rests import HANDS_IN_VIEW, Rest, calm_after, closing_rests, find_rests
from prego_export.labelling.traces import Trace, find_traces
from prego_export.labelling.track import SAMPLING, Track, track_unit
from prego_export.labels import Recording
from prego_export.parts.stills import Stills
from prego_export.parts.study import find_unit
from prego_export.parts.views import Canvas, lay_out

STILLS_A_STAGE = 12
# All in seconds.
MOST_OFFSET = 3.0  # between a label's end and its rest
AT_ONCE = 1.0  # a part that shows this early was on before the video began
LATE_SIGHT = 1.5
BOX_WITHIN = 0.5
LIKE = 0.25


@dataclass(frozen=True)
class PartsFound:
    """Each step's `start` is its `end` still, since it depends on the step before."""

    steps: Sequence[ProposedStep]
    rests: Sequence[Rest]


@dataclass(frozen=True, eq=False)
class LabelledUnit:
    recording: Recording
    stages: Stages
    canvas: Canvas
    to_template: Pose
    track: Track
    traces: Sequence[Trace]
    offset: float  # from a rest's beginning to where this person ends a label

    @property
    def steps(self) -> set[str]:
        """Those that leave a part."""
        return {self.recording.run.names[trace.row] for trace in self.traces}

    @cached_property
    def pause_share(self) -> float:
        """How much of the rest between two steps this person leaves without a label."""
        steps, rests = self.recording.run.steps, find_rests(self.track)
        pauses = [((b.start or 0) - (a.end or 0), calm_after(rests, a.end or 0)) for a, b in pairwise(steps)]
        return min(1.0, float(np.median([gap / calm for gap, calm in pauses if calm] or [1])))

    def find(self, video: Path) -> PartsFound | None:
        """None if no part is seen to go onto the unit."""
        if not (track := track_unit(video, self.stages, self.canvas, self.to_template)):
            return None
        rests = find_rests(track)
        endings = _endings(self.traces, self.track, track, self.canvas, rests)
        # Much else looks more like a bare base plate than like the bench.
        if len(self.traces) > 1 and not any(
            trace.row and each.likeness >= LIKE for trace, each, _ in endings
        ):
            return None
        return PartsFound([self._step(*each, track) for each in endings], rests)

    def _step(self, trace: Trace, appearance: Appearance, rest: Rest, track: Track) -> ProposedStep:
        end, name = rest.begin + self.offset, self.recording.run.names[trace.row]
        box = self._box(trace.row, track, end)
        return ProposedStep(step=name, start=end, end=end, box=box, doubt=_doubt(trace, appearance, rest))

    def _box(self, row: int, track: Track, at: float) -> tuple[float, float, float, float] | None:
        """Around the unit's outline, as loosely or tightly as the labelled run's box is for this step."""
        if (corners := self._bounds(track, at)) is None:
            return None
        taught = self._bounds(self.track, self.recording.run.steps[row].end or 0)
        if (box := self.recording.boxes[row]) and taught is not None:
            drawn = np.array([[box.x, box.y], [box.x + box.width, box.y + box.height]])
            corners = corners[0] + (drawn - taught[0]) / np.ptp(taught, axis=0) * np.ptp(corners, axis=0)
        corners = corners.clip(0, 1).round(4)
        (x, y), (width, height) = corners[0].tolist(), np.ptp(corners, axis=0).round(4).tolist()
        return (x, y, width, height) if min(width, height) > 0 else None

    def _bounds(self, track: Track, at: float) -> np.ndarray | None:
        row = int(np.abs(track.times - at).argmin())
        outline = moved(track.poses[row], self.canvas.outline) / track.frame_size
        return (
            np.array([outline.min(0), outline.max(0)]) if abs(track.times[row] - at) <= BOX_WITHIN else None
        )


def study_unit(recording: Recording) -> LabelledUnit | None:
    """None where the steps leave nothing to see."""
    run, steps = Stills(recording, SAMPLING, STILLS_A_STAGE), recording.run.steps
    if not (survey := find_unit([run])):
        return None
    seen = survey.sightings[run]
    templates = [survey.template(run, each, min(1, each - min(seen), max(seen) - each)) for each in seen]
    stages = Stages(np.array([each.picture for each in templates]), survey.weights, seen[max(seen)].pose)
    canvas, to_template = lay_out(survey)
    if not (track := track_unit(recording.video, stages, canvas, to_template)):
        return None
    # A trace is worth something only if it finds its own label again.
    endings = _endings(find_traces(track, steps, canvas), track, track, canvas, find_rests(track))
    offsets = {trace: (steps[trace.row].end or 0) - rest.begin for trace, _, rest in endings}
    offsets = {trace: offset for trace, offset in offsets.items() if abs(offset) <= MOST_OFFSET}
    # Without a box, a thing that the hands happened to move looks like a part.
    if not offsets or not (any(recording.boxes) or 2 * len(offsets) > len(steps)):
        return None
    offset = float(np.median([*offsets.values()]))
    return LabelledUnit(recording, stages, canvas, to_template, track, [*offsets], offset)


def _endings(
    traces: Sequence[Trace], taught: Track, track: Track, canvas: Canvas, rests: Sequence[Rest]
) -> list[tuple[Trace, Appearance, Rest]]:
    seen = find_appearances(traces, taught, track, canvas)
    seen = {
        trace: each
        for trace, each in seen.items()
        if each.last_empty is not None or each.first_done > AT_ONCE
    }
    return list(zip(seen, seen.values(), closing_rests([*seen.values()], rests), strict=True))


def _doubt(trace: Trace, appearance: Appearance, rest: Rest) -> str | None:
    if appearance.likeness < LIKE:
        return "Its part looks little like the one in the labelled run."
    if appearance.last_empty is None and not trace.is_unit:
        return "Its place was never seen empty."
    if appearance.first_done > rest.end + LATE_SIGHT:
        return f"Its part is hidden until {appearance.first_done:.1f} s."
    if rest.worth < HANDS_IN_VIEW / 2:
        return "The hands do not pause after it, so its end is a guess."
    return None
