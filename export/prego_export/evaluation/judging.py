"""What a detector made of one labelled run."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from prego_edge.core.anticipation import Anticipator
from prego_edge.core.events import Event, MistakeEvent, StepEvent, VerdictEvent
from prego_edge.core.graph.habit import evenly
from prego_edge.core.graph.rules import Rules
from prego_edge.core.judge.monitor import Monitor
from prego_edge.core.runs import Run
from prego_edge.player import replay_run

FEWEST_FOLDS, MOST_FOLDS = 3, 25
FOLD_WORK = 30_000  # steps to learn from, over all folds


@dataclass(slots=True)
class Alarm:
    index: int | None  # of the run's step
    at: float | None


@dataclass(frozen=True)
class Judged:
    run: Run  # with its true labels
    alarms: tuple[Alarm, ...]
    step_scores: tuple[float, ...]  # one for each of the run's steps
    score: float  # of the run as a whole
    unverified: bool = False
    seconds: float = 0.0  # how long it took, where that is known
    # Known to hold a mistake, although no label says where.
    staged: bool = False

    @property
    def faulty(self) -> bool:
        return self.staged or bool(self.kinds)

    @cached_property
    def kinds(self) -> set[str]:
        """The kinds of mistake that the labels name."""
        kinds = {step.mistake for step in self.run.steps if step.mistake}
        return kinds | {"missing"} if self.run.missing else kinds

    @property
    def flagged(self) -> set[int]:
        return {alarm.index for alarm in self.alarms if alarm.index is not None}


def judge(rules: Rules, runs: Iterable[Run], anticipator: Anticipator | None = None) -> list[Judged]:
    monitor = Monitor(rules, anticipator)
    return [judged(run, replay_run(monitor, run)) for run in runs]


def judge_left_out(rules: Rules, most: int | None = None) -> list[Judged]:
    """The rules' own runs, up to `most` of each procedure, each judged by rules learned without it.

    With many runs, several are left out at a time. A procedure's only run cannot be left out.
    """
    groups = [each.runs for each in rules.procedures.values() if len(each.runs) > 1]
    steps = sum(len(run.steps) for run in rules.runs)
    folds = min(max(map(len, groups), default=0), MOST_FOLDS, max(FEWEST_FOLDS, FOLD_WORK // max(steps, 1)))
    results: dict[int, Judged] = {}
    for fold in range(folds):
        left_out = {id(run): run for runs in groups for run in evenly(runs, most or len(runs))[fold::folds]}
        others = rules.learned_from(run for run in rules.runs if id(run) not in left_out)
        results.update(zip(left_out, judge(others, left_out.values()), strict=True))
    return [results[id(run)] for run in rules.runs if id(run) in results]


def judged(run: Run, events: Iterable[Event]) -> Judged:
    """From the events of a cycle that was told the run's own steps."""
    by_type: dict[type[Event], list[Any]] = defaultdict(list)
    for event in events:
        by_type[type(event)].append(event)
    verdict = by_type[VerdictEvent][0]
    times = [time for step in run.steps for time in (step.start, step.end) if time is not None]
    return Judged(
        run,
        alarms=tuple(Alarm(event.index, event.at) for event in by_type[MistakeEvent]),
        step_scores=tuple(event.score for event in by_type[StepEvent]),
        score=verdict.score,
        unverified=verdict.result == "unverified",
        seconds=max(times, default=0) - min(times, default=0),
    )
