"""When a step ends: its part is on, and the hands have left the unit or come to rest."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np
from scipy.optimize import linear_sum_assignment

from prego_edge.vision.unit.pose import middle, moved, size_of
from prego_export.labelling.appearances import Appearance
from prego_export.labelling.track import RATE, Track

CLEAR, STILL = 0.06, 0.02  # shares of the picture
HANDS_IN_VIEW = 0.6  # the worth of a rest with hands on the unit, which may be a pause within the step
TURNING = 1.0  # the head's speed, in unit sides a second, at which a frame counts half
ASIDE = 0.25  # and the same for how far the unit is from its usual spot in the picture, as on a look at a bin
FULL_REST = 0.8  # seconds
LATE, EARLY = 0.12, 0.08  # for each second between a rest and the first sight of the part
NO_REST = 0.1
BREAK = 0.5  # seconds
IMPOSSIBLE = 1e6


@dataclass(frozen=True)
class Rest:
    begin: float
    end: float
    worth: float  # up to 1
    is_clear: bool = False  # of hands


def find_rests(track: Track) -> list[Rest]:
    is_still = np.minimum(track.stirred, [*track.stirred[1:], 1]) < STILL
    kinds = np.where(track.covered < CLEAR, 1, HANDS_IN_VIEW * is_still)
    worths = kinds * track.scores.clip(0, 0.8) / 0.8 / (1 + (track.speeds / TURNING) ** 2)
    centres = np.array([moved(pose, middle(size_of(track.usual))) for pose in track.poses]) / track.frame_size
    worths /= 1 + (np.linalg.norm(centres - np.median(centres, axis=0), axis=1) / ASIDE) ** 4
    unbroken = np.cumsum(np.diff(track.times, prepend=0) > 2.5 / RATE)
    rests = []
    for (kind, _), group in groupby(range(len(kinds)), lambda row: (kinds[row], unbroken[row])):
        rows = list(group)
        if kind:
            worth = min(kind, worths[rows].sum() / RATE / FULL_REST)
            begin, end = track.times[[rows[0], rows[-1]]].tolist()
            rests.append(Rest(begin, end, float(worth), kind == 1))
    return rests


def closing_rests(appearances: Sequence[Appearance], rests: Sequence[Rest]) -> list[Rest]:
    """A rest of its own for each. Where the hands never pause, it is the first sight of the part."""
    rests = [*rests, *(Rest(each.first_done, each.first_done, NO_REST) for each in appearances)]
    costs = np.array([[_cost(each, rest) for rest in rests] for each in appearances])
    chosen = linear_sum_assignment(costs.reshape(len(appearances), len(rests)))[1]
    spare = [rest for index, rest in enumerate(rests) if rest.is_clear and index not in chosen]
    return [_earliest(each, rests[index], spare) for each, index in zip(appearances, chosen, strict=True)]


def _earliest(appearance: Appearance, rest: Rest, clear: Sequence[Rest]) -> Rest:
    """A glance away can cut a rest in two. The step was over once its part showed with no hand near."""
    begins = [
        each.begin
        for each in clear
        if each.end >= appearance.first_done and each.begin >= (appearance.last_empty or 0)
    ]
    return replace(rest, begin=min([rest.begin, *begins]))


def calm_after(rests: Sequence[Rest], at: float) -> float:
    """For how long after that moment the hands go on resting."""
    until = at
    for rest in rests:
        if rest.begin <= until + BREAK and rest.worth >= NO_REST:
            until = max(until, rest.end)
    return until - at


def _cost(appearance: Appearance, rest: Rest) -> float:
    if rest.begin < (appearance.last_empty or 0):
        return IMPOSSIBLE
    late, early = max(0, rest.begin - appearance.first_done), max(0, appearance.first_done - rest.end)
    return LATE * late**1.2 + EARLY * early**1.2 - rest.worth
