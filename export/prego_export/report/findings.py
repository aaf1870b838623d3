"""What a trial's outcome means: the figures, the weak steps, and what to record next."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from operator import itemgetter

import numpy as np

from prego_edge.core.graph.rules import Rules
from prego_export.evaluation import Rate
from prego_export.parts.evidence import Readings
from prego_export.report.trial import HeldOut, Outcome, Trial, TriedUnit, watch_held_out

RELIABLE = 0.8  # share of a step's frames that must be recognized
CONFUSED_SECONDS = 1.0
ENOUGH_RUNS = 3
LABELLED, SHOWN = 1, 2  # columns of a held-out frame


@dataclass(frozen=True)
class StepFinding:
    step: str
    runs: int
    recognized: float | None  # share of its frames; None if no held-out run has the step
    missed: int
    imagined: int
    evidence: str = "motion"
    readings: Readings | None = None  # of its places

    @property
    def doubt(self) -> str | None:
        doubt = self.motion_doubt if self.evidence == "motion" else (self.readings or Readings()).doubt
        return doubt or (f"it is in only {self.runs} of the runs" if self.runs < ENOUGH_RUNS else None)

    @property
    def motion_doubt(self) -> str | None:
        if self.recognized is None:
            return "it was not tested, since only runs that were trained on have it"
        if self.missed:
            return f"it was missed {_times(self.missed)}"
        if self.imagined:
            return f"it was reported {_times(self.imagined)} where it did not happen"
        if self.recognized < RELIABLE:
            return f"it was recognized for only {self.recognized:.0%} of its time"
        return None


class Findings:
    def __init__(self, trial: Trial, outcome: Outcome, rules: Rules) -> None:
        self._trial, self._outcome = trial, outcome
        by_parts = trial.part_steps
        self.needs_motion = any(
            step not in rules.checks.procedures.get(name, {})
            for name, procedure in rules.procedures.items()
            for step in procedure.steps
            if step not in procedure.tool_steps or any(step in run.names for run in procedure.runs)
        )
        settled = (pair for run in outcome.held_out for pair in _settled(run))
        pairs = Counter(pair for pair in settled if self.needs_motion and by_parts.isdisjoint(pair))
        self.frames_right = Rate(
            sum(count for (true, shown), count in pairs.items() if true == shown), pairs.total()
        )
        self.confusions = [
            (true, shown, count / trial.sampling.rate)
            for (true, shown), count in pairs.most_common()
            if true != shown and count / trial.sampling.rate >= CONFUSED_SECONDS
        ]
        self.steps = [_with_part(each, trial.units) for each in _judge_steps(outcome.held_out, rules)]
        self.removed = Rate(sum(each.alarm is not None for each in outcome.removed), len(outcome.removed))
        self.false_alarms = sum(len(run.mistakes) for run in outcome.held_out)
        forbidden = [each for each in outcome.spliced if each.forbidden]
        self.spliced = Rate(sum(each.alarm is not None for each in forbidden), len(forbidden))
        self.staged = Rate(sum(bool(each.mistakes) for each in outcome.staged), len(outcome.staged))
        delays = [each.delay for each in forbidden if each.delay is not None]
        self.delay = (float(np.median(delays)), max(delays)) if delays else None

    def evidence(self) -> str:
        """One sentence on how the steps are checked."""
        parts = sum(each.evidence != "motion" for each in self.steps)
        if 0 < parts < len(self.steps):
            motions = ", ".join(each.step for each in self.steps if each.evidence == "motion")
            return f"Each step is checked by its part, except these, which go by their motion: {motions}."
        return f"Every step is checked by {'the part that it leaves' if parts else 'its motion'}."

    def doubts(self) -> Iterator[str]:
        """What should keep the bundle off a station until the report has been read."""
        held_out = self._outcome.held_out
        if failed := sum(run.result != "pass" for run in held_out):
            yield f"correct runs that were not trained on did not pass: {failed} of {len(held_out)}"
        if missed := self.spliced.total - self.spliced.hits:
            yield f"mistakes that were cut into a run raised no alarm: {missed} of {self.spliced.total}"
        if missed := self.removed.total - self.removed.hits:
            yield f"parts that were painted out raised no alarm: {missed} of {self.removed.total}"

    def advice(self) -> Iterator[str]:
        recordings = [*self._trial.trained_on, *self._trial.held_out]
        if not self._trial.held_out:
            yield "Film more correct builds. Training needed every run, so none was left to test on."
        for run in self._outcome.held_out:
            if run.result != "pass":
                yield f"Film more builds in the conditions of {run.name}, which is correct but did not pass."
        if weak := [each.step for each in self.steps if each.doubt]:
            yield f"Film more examples of {', '.join(weak)}, with the hands and the part in full view."
        working = sum((step.end or 0) - (step.start or 0) for each in recordings for step in each.run.steps)
        if working > 0.98 * sum(each.duration for each in recordings):
            yield "Film some resting, fetching parts and looking away, and leave that time without a label."
        if not self._outcome.staged:
            yield "Film a few builds with a mistake made on purpose, for a subfolder named mistakes."
        yield "Film builds by each operator, on each shift and bench that the station will meet."


def reliable_motions(trial: Trial, rules: Rules) -> set[str]:
    """The steps that the recognizer alone found in the held-out runs, and nowhere else in them."""
    return {each.step for each in _judge_steps(watch_held_out(trial, rules), rules) if not each.motion_doubt}


def _with_part(finding: StepFinding, units: Sequence[TriedUnit]) -> StepFinding:
    for unit in units:
        if check := unit.checks.get(finding.step):
            return replace(finding, evidence=check.evidence, readings=unit.readings.get(finding.step))
    return finding


def _judge_steps(held_out: Sequence[HeldOut], rules: Rules) -> list[StepFinding]:
    pairs = Counter(pair for run in held_out for pair in _settled(run))
    runs = Counter(step for run in rules.runs for step in set(run.names))
    frames = Counter(true for true, _ in pairs.elements())
    missed, imagined = (_unmatched(held_out, column) for column in (LABELLED, SHOWN))
    recognized = {step: pairs[step, step] / count for step, count in frames.items()}
    return [
        StepFinding(step, runs[step], recognized.get(step), missed[step], imagined[step])
        for step in rules.steps
    ]


def _unmatched(held_out: Sequence[HeldOut], column: int) -> Counter[object]:
    """For each step, its stretches in one row of the timeline that the other row has nothing of."""
    return Counter(
        step
        for run in held_out
        for step, stretch in groupby(run.frames, itemgetter(column))
        if all(true != shown for _, true, shown in stretch)
    )


def _settled(run: HeldOut) -> Iterator[tuple[str | None, str | None]]:
    """Each frame's labelled and shown step, less the wait at a change: that is delay, not confusion."""
    before = None
    for true, stretch in groupby(run.frames, lambda frame: frame[1]):
        shown = [frame[2] for frame in stretch]
        wait = next(
            (index for index, step in enumerate(shown) if step not in (before, None) or step == true), 0
        )
        yield from ((true, step) for step in shown[wait if shown[wait] == true else 0 :])
        before = shown[-1]


def _times(count: int) -> str:
    return "once" if count == 1 else f"{count} times"
