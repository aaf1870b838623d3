"""The trace that each step leaves on the unit of one labelled run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from prego_edge.core.runs import RunStep
from prego_export.labelling.patches import Pixels, comparable
from prego_export.labelling.track import Track
from prego_export.parts.compare import difference, grown, standing_out
from prego_export.parts.places import changed_patch, shadow_discount
from prego_export.parts.views import CONTEXT, FOLLOWED, Canvas

BEST_VIEWS = 3
AS_CLEAR = 0.1  # as the best view
FETCHING = 0.6  # until this share of a step, a view without hands does not yet show its part
NEARBY = 3  # stages on each side of a step, besides the first and the last
SURROUND = 3  # pixels
MOST_PIXELS = 400
STILL_THERE = 0.7  # of the step's own change: a later one that is greater has covered the part
EMPTY, COVERED, DONE = -1, 0, 1


@dataclass(frozen=True, eq=False)
class Trace:
    row: int  # of the labels
    pixels: Pixels  # the place, and a little around it
    looks: np.ndarray  # [stages, pixels, channels]
    contents: np.ndarray  # at each of those stages
    is_unit: bool  # there is none before this part


def find_traces(track: Track, steps: Sequence[RunStep], canvas: Canvas) -> list[Trace]:
    stages = _stage_pictures(track, steps)
    masks = {row: mask for row in range(len(steps)) if (mask := _place(stages, row, canvas)) is not None}
    # In another order of work, another step's part may be there already, or not yet.
    taken = np.any([mask for row, mask in masks.items() if row in stages], axis=0)
    bench = np.median(track.usual[canvas.within(CONTEXT) & ~canvas.inside], axis=0)
    return [
        _trace(row, mask | (grown(mask, SURROUND) & ~taken), stages, bench) for row, mask in masks.items()
    ]


def _trace(row: int, region: np.ndarray, stages: Mapping[int, np.ndarray], bench: np.ndarray) -> Trace:
    rows, columns = np.nonzero(region)
    stride = 1 + len(rows) // MOST_PIXELS
    pixels = rows[::stride], columns[::stride]
    after = [each[pixels] for stage, each in stages.items() if stage > row]
    before = [each[pixels] for stage, each in stages.items() if stage <= row]
    looks = np.array((before or [np.broadcast_to(bench, after[0].shape)]) + after)
    first = len(looks) - len(after)
    apart = np.linalg.norm(comparable(looks) - comparable(looks[first, None]), axis=1)
    contents = np.where(apart < STILL_THERE * apart[first - 1], DONE, COVERED)
    contents[:first] = EMPTY
    return Trace(row, pixels, looks, contents, is_unit=not before)


def _stage_pictures(track: Track, steps: Sequence[RunStep]) -> dict[int, np.ndarray]:
    """The clearest picture of the unit after each number of steps, where it is seen."""
    begins = [0.0, *(step.end or 0 for step in steps)]
    ends = [(1 - FETCHING) * (step.start or 0) + FETCHING * (step.end or 0) for step in steps] + [np.inf]
    clarity, pictures = track.clarity, {}
    for stage, (begin, end) in enumerate(zip(begins, ends, strict=True)):
        rows = np.flatnonzero((track.times >= begin) & (track.times < end) & (track.scores >= FOLLOWED))
        if len(best := rows[np.argsort(-clarity[rows])[:BEST_VIEWS]]):
            best = best[clarity[best] > clarity[best[0]] - AS_CLEAR]
            pictures[stage] = np.median(track.pictures[best], axis=0).astype(np.float32)
    return pictures


def _place(stages: Mapping[int, np.ndarray], row: int, canvas: Canvas) -> np.ndarray | None:
    """Where the unit looks as it never did before this step, and never looks as before. Hands come and go."""
    if row + 1 not in stages:
        return None
    before = [each for stage, each in stages.items() if stage <= row]
    after = [each for stage, each in stages.items() if stage > row]
    if not before:
        return standing_out(after[0], canvas) if row == 0 else None
    pairs = product([*before[-NEARBY:], *before[:-NEARBY][:1]], [*after[:NEARBY], *after[NEARBY:][-1:]])
    change = np.min([difference(*pair) for pair in pairs], axis=0) * shadow_discount(before[-1], after[0])
    return changed_patch(change * canvas.within(CONTEXT // 2), np.zeros(()))
