"""From one product's labelled videos to labelled views of its unit, if its steps leave anything to see."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from prego_edge.vision.frames import Preview
from prego_edge.vision.unit.pose import corners, crop, moved, size_of
from prego_export.labels import Recording
from prego_export.parts.discover import candidates
from prego_export.parts.examples import Examples, label_views
from prego_export.parts.hints import part_hints
from prego_export.parts.lasting import are_parts
from prego_export.parts.places import find_places, stage_pictures
from prego_export.parts.stills import Still, Stills
from prego_export.parts.survey import Survey, outline_of, survey_other_runs, survey_run
from prego_export.parts.views import FOLLOWED, Canvas, View, cut_views, lay_out

# More runs or stills would cost time and memory, and show little that is new.
MOST_RUNS = 10
STILLS, STILLS_A_STAGE = 800, (6, 40)
RUNS_SEARCHED = 2  # for a unit
LEAST_FOLLOWED = 0.7  # of a run's stages


def take_stills(
    recordings: Sequence[Recording], sampling: Preview, per_stage: int | None = None
) -> list[Stills]:
    chosen = _choose(recordings)
    usual = int(np.clip(STILLS // sum(len(each.run.steps) + 1 for each in chosen), *STILLS_A_STAGE))
    return [Stills(recording, sampling, per_stage or usual) for recording in chosen]


def find_views(runs: Sequence[Stills]) -> tuple[Canvas, list[View]] | None:
    first = find_unit(runs)
    return cut_views(survey_other_runs(first, runs)) if first else None


def study(runs: Sequence[Stills], canvas: Canvas, views: Sequence[View]) -> Examples | None:
    pictures = stage_pictures(views, canvas)
    places = find_places(pictures, canvas, part_hints(views, canvas))
    # In a single run, a thing that the hands happened to move looks like a part.
    is_backed = (
        any(any(each.recording.boxes) for each in runs)
        or 2 * len(places) > len(runs[0].steps)
        or (len(pictures) > 1 and are_parts(places, pictures, canvas))
    )
    return label_views(views, pictures, places, canvas) if places and is_backed else None


def _choose(recordings: Sequence[Recording]) -> list[Recording]:
    """Those that add the most steps first, so that every variant is among them."""
    left = list(recordings)
    chosen: list[Recording] = []
    shown: set[str] = set()
    while left and len(chosen) < MOST_RUNS:
        best = max(left, key=lambda each: (len({*each.run.names} - shown), any(each.parts), any(each.boxes)))
        left.remove(best)
        chosen.append(best)
        shown.update(best.run.names)
    return chosen


def find_unit(runs: Sequence[Stills]) -> Survey | None:
    """The unit is the thing on which the most steps leave a trace."""
    best, most = None, 0
    for run in islice(sorted(runs, key=lambda each: not any(each.recording.boxes)), RUNS_SEARCHED):
        for still, outline in _outlines(run):
            survey = survey_run(run, still, outline)
            if (count := _count_places(survey)) > most:
                best, most = _tightened(survey, still), count
            if most >= len(run.steps):
                break
        if 2 * most > len(run.steps):
            break
    return best


def _outlines(run: Stills) -> Iterator[tuple[Still, np.ndarray]]:
    """The last box in the labels, or else whatever may be the finished unit."""
    for stage, box in reversed(list(enumerate(run.recording.boxes, start=1))):
        if box and (stills := run.at_rest(stage)):
            shares = np.add((box.x, box.y), corners((2, 2)) * (box.width, box.height))
            yield stills[0], shares * size_of(stills[0].image)
            return
    finished = [still for stage in range(len(run.steps), 0, -1) for still in run.at_rest(stage)][:4]
    if finished:
        # A moment after the last step, when the hands have gone.
        yield from ((finished[-1], outline) for outline in candidates(finished[-1].image))


def _tightened(survey: Survey, still: Still) -> Survey:
    """The same again, without the bench that the first outline took in."""
    ((run, seen),) = survey.sightings.items()
    return survey_run(run, still, moved(seen[still.stage].pose, outline_of(survey)))


def _count_places(survey: Survey) -> int:
    ((run, seen),) = survey.sightings.items()
    if sum(each.score >= FOLLOWED for each in seen.values()) < LEAST_FOLLOWED * len(run.steps):
        return 0
    canvas, to_template = lay_out(survey)
    poses = [(each, each.pose @ to_template) for each in seen.values()]
    views = [
        View(run, each.still, pose, 1.0, crop(each.still.image, pose, canvas.size)) for each, pose in poses
    ]
    return len(find_places(stage_pictures(views, canvas), canvas, {}))
