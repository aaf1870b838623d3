"""Rules that need no model. A detector is worth having only where it beats them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from prego_edge.core.graph.rules import Rules
from prego_edge.core.runs import Run
from prego_export.evaluation.judging import Alarm, Judged


def trivial_rules(rules: Rules, results: Sequence[Judged]) -> dict[str, list[Judged]]:
    """The runs of `results`, judged again from their labelled steps. A left-out run stays left out."""
    own = {id(run) for run in rules.runs}
    steps = Counter(step for run in rules.runs for step in set(run.names))
    pairs = Counter(pair for run in rules.runs for pair in set(_pairs(run)))
    # A run that names no procedure may follow any.
    pairs.update((None, *pair[1:]) for run in rules.runs if run.procedure for pair in set(_pairs(run)))
    flags = {
        "every step": lambda run, itself: [True] * len(run.steps),
        "unseen step": lambda run, itself: [steps[step] <= itself for step in run.names],
        "unseen pair": lambda run, itself: [pairs[pair] <= itself for pair in _pairs(run)],
    }
    return {
        name: [_flagging(each, rule(each.run, id(each.run) in own)) for each in results]
        for name, rule in flags.items()
    }


def _pairs(run: Run) -> list[tuple[str | None, str | None, str]]:
    names = run.names
    return [(run.procedure, earlier, step) for earlier, step in zip([None, *names], names, strict=False)]


def _flagging(result: Judged, flags: list[bool]) -> Judged:
    alarms = tuple(Alarm(index, result.run.steps[index].start) for index, flag in enumerate(flags) if flag)
    return replace(
        result, alarms=alarms, step_scores=tuple(map(float, flags)), score=float(any(flags)), unverified=False
    )
