"""Runs that would loosen the rules on their own. Part of a build is refused, and any other is named."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import pairwise

from prego_edge.core.events import MistakeEvent
from prego_edge.core.graph.rules import Procedure, Rules
from prego_edge.core.judge.monitor import Monitor
from prego_edge.core.runs import Run
from prego_edge.errors import PregoError
from prego_edge.player import replay_run

FEWEST_RUNS = 3
PARTIAL_SHARE = 1 / 3  # of the steps that all whole runs have: a run that lacks so many is part of a build
RUNS_PER_PARTIAL = 2  # whole runs; with fewer, the short ones are a way of working
AGREEMENT = 0.8  # the share of a whole run's steps that all of them have
MOST_NAMED = 5
# Each run that is tried costs learning from all the others, so of many long runs only a few are.
FEWEST_TRIED, TRIAL_STEPS = 5, 30_000


def refuse_partial_runs(rules: Rules) -> None:
    for procedure in rules.procedures.values():
        optional = {step for step, rule in procedure.stated.steps.items() if rule.optional or rule.retired}
        for runs in _by_variant(procedure):
            if partial := _partial(runs, optional):
                run, lacking = partial[0]
                others = "".join(f", and so is '{each.run}'" for each, _ in partial[1:MOST_NAMED])
                raise PregoError(
                    f"run '{run.run}' is only part of a build{others}: it lacks {len(lacking)} steps that "
                    f"the whole runs all have, from '{lacking[0]}' on. Join or remove it, give it a variant "
                    "of its own, or state those steps as optional in procedure.yaml"
                )


def odd_runs(rules: Rules) -> Iterator[str]:
    """A line for each run that the other runs would have failed, the most unusual first."""
    for procedure in rules.procedures.values():
        unusual = [pair for runs in _by_variant(procedure) for pair in _oddness(runs)]
        most = max(FEWEST_TRIED, TRIAL_STEPS // max(1, sum(len(run.steps) for run in procedure.runs)))
        for run, _ in sorted(unusual, key=lambda pair: pair[1], reverse=True)[:most]:
            others = Monitor(rules.learned_from(each for each in procedure.runs if each is not run))
            mistakes = (event for event in replay_run(others, run) if isinstance(event, MistakeEvent))
            if mistake := next(mistakes, None):
                yield (
                    f"Run '{run.run}' alone makes the station accept what the other runs would fail: "
                    f"{mistake.message} If that was a mistake, remove the run or state the rule."
                )


def _by_variant(procedure: Procedure) -> list[list[Run]]:
    groups = defaultdict(list)
    for run in procedure.examples:
        groups[run.variant].append(run)
    return [runs for runs in groups.values() if len(runs) >= FEWEST_RUNS]


def _partial(runs: Sequence[Run], optional: set[str]) -> list[tuple[Run, list[str]]]:
    """The runs that lack the beginning or the end of the build, each with the steps that it lacks."""
    having = Counter(step for run in runs for step in set(run.names) - optional)
    common = {step for step, number in having.items() if number > len(runs) / 2}
    most_lacking = max(2, PARTIAL_SHARE * len(common))
    is_short = [len(common.difference(run.names)) >= most_lacking for run in runs]
    whole = [run for run, short in zip(runs, is_short, strict=True) if not short]
    # Both halves of one build count as one odd run.
    if len(whole) < max(RUNS_PER_PARTIAL, RUNS_PER_PARTIAL * (sum(is_short) - 1)) or not any(is_short):
        return []
    shared = common.intersection(*(run.names for run in whole))
    if any(len(shared) < AGREEMENT * len(set(run.names) - optional) for run in whole):
        return []
    most_steps = (1 - PARTIAL_SHARE) * min(len(set(run.names)) for run in whole)
    order = [step for step in dict.fromkeys(whole[0].names) if step in shared]
    return [
        (run, [step for step in order if step not in run.names])
        for run, short in zip(runs, is_short, strict=True)
        if short and len(set(run.names)) <= most_steps and not {*order[:1], *order[-1:]} <= set(run.names)
    ]


def _oddness(runs: Sequence[Run]) -> Iterator[tuple[Run, tuple[int, int]]]:
    """The runs that differ from all others: by how many steps they alone lack, and traits they alone have."""
    having = Counter(step for run in runs for step in set(run.names))
    in_all_but_one = {step for step, number in having.items() if number == len(runs) - 1}
    shown = Counter(trait for run in runs for trait in _traits(run))
    for run in runs if in_all_but_one or 1 in shown.values() else ():
        oddness = len(in_all_but_one.difference(run.names)), sum(shown[trait] == 1 for trait in _traits(run))
        if any(oddness):
            yield run, oddness


def _traits(run: Run) -> set[Hashable]:
    """Which step followed which, and how often each was done."""
    return {*pairwise([None, *run.names, None]), *Counter(run.names).items()}
