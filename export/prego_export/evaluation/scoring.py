"""Judged runs against their true labels."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from prego_export.evaluation.judging import Judged
from prego_export.evaluation.statistics import Estimate, Rate, auc, median, over_runs, per_hour


@dataclass(frozen=True)
class StepScores:
    """Steps counted by label and by alarm. All figures are shares from 0 to 1."""

    caught: float
    missed: float
    false_alarms: float
    quiet: float

    @property
    def precision(self) -> float:
        return _ratio(self.caught, self.caught + self.false_alarms)

    @property
    def recall(self) -> float:
        return _ratio(self.caught, self.caught + self.missed)

    @property
    def f1(self) -> float:
        """With the mistake as the positive class."""
        return _ratio(2 * self.caught, 2 * self.caught + self.missed + self.false_alarms)

    @property
    def macro_f1(self) -> float:
        return (self.f1 + StepScores(self.quiet, self.false_alarms, self.missed, self.caught).f1) / 2

    @property
    def correct_flagged(self) -> float:
        return _ratio(self.false_alarms, self.false_alarms + self.quiet)


class Scores:
    """Each figure is worked out when it is first asked for, and is None where the runs cannot give it."""

    def __init__(self, results: Sequence[Judged]) -> None:
        self._all = results
        self._correct = [each for each in results if not each.faulty]
        self._faulty = [each for each in results if each.faulty]
        self._labelled = [each for each in results if each.kinds or not each.staged]
        self._counts = np.array([_step_counts(each) for each in self._labelled]).reshape(-1, 4)

        self.correct_alarmed = _alarmed(self._correct)
        self.faulty_caught = _alarmed(self._faulty)
        self.unverified = Rate(sum(each.unverified for each in results), len(results))
        self.steps = StepScores(*self._counts.sum(axis=0).tolist())

    @cached_property
    def runs_by_kind(self) -> dict[str, Rate]:
        """Faulty runs caught, by all the kinds of mistake that they hold, such as "missing + order"."""
        groups: dict[str, list[Judged]] = {}
        for each in self._faulty:
            groups.setdefault(" + ".join(sorted(each.kinds)) or "staged", []).append(each)
        return {kind: _alarmed(groups[kind]) for kind in sorted(groups)}

    @cached_property
    def steps_by_kind(self) -> dict[str, Rate]:
        """Labelled steps that got an alarm of their own."""
        total, caught = Counter[str](), Counter[str]()
        for each in self._faulty:
            total.update(step.mistake for step in each.run.steps if step.mistake)
            caught.update(kind for index in each.flagged if (kind := each.run.steps[index].mistake))
        return {kind: Rate(caught[kind], total[kind]) for kind in sorted(total)}

    @cached_property
    def false_alarms_an_hour(self) -> Estimate | None:
        """Over the correct runs that have times."""
        timed = [each for each in self._correct if each.seconds]
        return per_hour(sum(len(each.alarms) for each in timed), sum(each.seconds for each in timed))

    @cached_property
    def delay(self) -> Estimate | None:
        """Median seconds from the start of a run's first wrong step to the first alarm from then on."""
        return median([delay for each in self._faulty if (delay := _delay(each)) is not None])

    @cached_property
    def run_auc(self) -> Estimate | None:
        return auc([[each.score] for each in self._all], [[each.faulty] for each in self._all])

    @cached_property
    def step_auc(self) -> Estimate | None:
        labels = [[bool(step.mistake) for step in each.run.steps] for each in self._labelled]
        return auc([each.step_scores for each in self._labelled], labels)

    def interval(self, figure: str) -> Estimate | None:
        """One of the figures of `steps`, by name."""
        wrong, correct = self.steps.caught + self.steps.missed, self.steps.false_alarms + self.steps.quiet
        if not (correct if figure == "correct_flagged" else wrong):
            return None
        return over_runs(lambda drawn: getattr(StepScores(*drawn @ self._counts), figure), len(self._counts))


def score(results: Sequence[Judged]) -> Scores:
    return Scores(results)


def _step_counts(result: Judged) -> tuple[int, int, int, int]:
    wrong = {index for index, step in enumerate(result.run.steps) if step.mistake}
    flagged = result.flagged
    return (
        len(wrong & flagged),
        len(wrong - flagged),
        len(flagged - wrong),
        len(result.run.steps) - len(wrong | flagged),
    )


def _alarmed(results: Sequence[Judged]) -> Rate:
    return Rate(sum(bool(each.alarms) for each in results), len(results))


def _delay(result: Judged) -> float | None:
    began = next((step.start for step in result.run.steps if step.mistake), None)
    if began is None:
        return None
    return min(
        (alarm.at - began for alarm in result.alarms if alarm.at is not None and alarm.at >= began),
        default=None,
    )


def _ratio(part: float, whole: float) -> float:
    return part / whole if whole else 0.0
