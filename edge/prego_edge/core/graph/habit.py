"""Habit: how well any correct run supports a step at this point, where no rule decides.

It ranks orders that no rule forbids. It alarms only under a generous budget: see `budget`.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from prego_edge.core.graph.budget import habit_score
from prego_edge.core.runs import Run

# How much a run speaks against a step, for each of the steps that it did just before and this cycle has
# not, and for each of this cycle's latest steps that it did only later.
OBJECTION = 0.9
LACKING = OBJECTION * 0.5 ** np.arange(4)
LATEST = 8
BORROWED = 0.5  # the weight of another procedure's run that has the step
BENEFIT_OF_DOUBT = 2  # imagined runs that support every step

MOST_RUNS = 64  # of the procedure itself, and three times as many to borrow from
MOST_TRIALS = 150
MOST_TRIAL_STEPS = 6000

Item = TypeVar("Item")


@dataclass(frozen=True, eq=False)
class Habit:
    """Steps are numbered, and only their first occurrence counts. The last number stands for "none"."""

    index: Mapping[str, int]
    runs: Sequence[Run]  # the procedure's own, which are the first rows
    places: NDArray[np.float32]  # [step, run], NaN where absent
    before: NDArray[np.int16]  # [step, run, distance]: the steps just before
    weights: NDArray[np.float64]  # for each run
    presence: NDArray[np.float64] = field(default_factory=lambda: np.zeros(1))  # each step's chance to occur
    trials: NDArray[np.float64] = field(default_factory=lambda: np.zeros(0))  # left-out runs' worst, sorted

    def for_variant(self, variant: str | None, without: int | None = None) -> "Habit":
        weights = self.weights.copy()
        if without is not None:
            weights[without] = 0
        own, having = weights[: len(self.runs)], ~np.isnan(self.places[:, : len(self.runs)])
        alike = own * [variant is not None and run.variant == variant for run in self.runs]
        presence = (having @ alike + having @ own / max(own.sum(), 1)) / (alike.sum() + 1)
        return replace(self, weights=weights, presence=presence)

    def oddness(self, step: int, ahead: NDArray[np.bool_], latest: Sequence[int]) -> float:
        """-log of the share of runs that support the step, with these steps still to do and just done."""
        place = self.places[step]
        support = (1 - (self.presence * ahead)[self.before[step]] * LACKING).prod(axis=1)
        support *= (1 - OBJECTION) ** (self.places[list(latest[-LATEST:])] > place).sum(axis=0)
        weights = self.weights * (place >= 0)
        return -math.log((weights @ support + BENEFIT_OF_DOUBT) / (weights.sum() + BENEFIT_OF_DOUBT))

    def culprits(self, step: int, ahead: NDArray[np.bool_], latest: Sequence[int]) -> tuple[int, int | None]:
        """The step that is most lacking, and the one that came too soon if that weighs more."""
        lacks = (self.presence * ahead)[self.before[step]] * LACKING * self.weights[:, None]
        lacking = np.bincount(self.before[step].ravel(), lacks.ravel())
        overtaken = (self.places[list(latest)] > self.places[step]) @ self.weights * OBJECTION
        is_late = overtaken.max(initial=0) > lacking.max()
        return int(lacking.argmax()), latest[int(overtaken.argmax())] if is_late else None

    def score(self, oddness: float) -> float:
        as_odd = len(self.trials) - np.searchsorted(self.trials, oddness - 1e-9)
        return habit_score((as_odd + 1) / (len(self.trials) + 1))

    def left_out(self, row: int) -> float:
        """The worst oddness of one of the procedure's runs, to the others."""
        run = self.runs[row]
        others, ahead = self.for_variant(run.variant, row), np.ones(len(self.places), bool)
        steps = [self.index[step] for step in dict.fromkeys(run.names)]
        worst = 0.0
        for place, step in enumerate(steps):
            worst = max(worst, others.oddness(step, ahead, steps[:place]))
            ahead[step] = False
        return worst


def learn_habits(procedures: Mapping[str, Sequence[Run]]) -> dict[str, Habit]:
    """One for each procedure that has runs, on a scale that the left-out runs of all of them set."""
    samples = {name: evenly(runs, MOST_RUNS) for name, runs in procedures.items() if runs}
    everyones = evenly([(name, run) for name, runs in samples.items() for run in runs], 3 * MOST_RUNS)
    habits = {
        name: _habit(runs, [run for owner, run in everyones if owner != name])
        for name, runs in samples.items()
    }
    rows = [
        (habit, row) for habit in habits.values() if len(habit.runs) > 1 for row in range(len(habit.runs))
    ]
    longest = max((len(habit.index) for habit in habits.values()), default=1)
    tried = evenly(rows, min(MOST_TRIALS, MOST_TRIAL_STEPS // longest))
    trials = np.sort([habit.left_out(row) for habit, row in tried])
    return {name: replace(habit, trials=trials) for name, habit in habits.items()}


def _habit(own: Sequence[Run], others: Sequence[Run]) -> Habit:
    index = {step: i for i, step in enumerate(dict.fromkeys(step for run in own for step in run.names))}
    runs = [*own, *(run for run in others if not index.keys().isdisjoint(run.names))]
    none, reach = len(index), len(LACKING)
    places = np.full((none + 1, len(runs)), np.nan, np.float32)
    before = np.full((none + 1, len(runs), reach), none, np.int16)
    for row, run in enumerate(runs):
        steps = np.array([none] * reach + [index.get(step, none) for step in dict.fromkeys(run.names)])
        places[steps[reach:], row] = np.arange(len(steps) - reach)
        for distance in range(reach):
            before[steps[reach:], row, distance] = steps[reach - 1 - distance : -1 - distance]
    places[none] = np.nan
    return Habit(index, own, places, before, np.where(np.arange(len(runs)) < len(own), 1, BORROWED))


def evenly(items: Sequence[Item], most: int) -> Sequence[Item]:
    return items[:: math.ceil(len(items) / max(most, 1)) or 1]
