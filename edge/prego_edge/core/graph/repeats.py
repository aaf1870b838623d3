"""Why a step comes more than once: it is counted, as screws are, or people go back to it."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from prego_edge.core.graph.budget import evidence_against
from prego_edge.core.runs import Run

# One more step that varies than a pair, such as pick and drive, can account for.
IRREGULAR_STEPS = 3
# Runs for each one that may differ from a steady number, and the fewest that show one in irregular work.
RUNS_PER_DISSENT = 5
STEADY_RUNS = 3

# Whether a station can tell the step's occurrences in these runs apart, when one follows another.
CanCount = Callable[[str, Sequence[Run]], bool]


class Repeats(NamedTuple):
    counted: frozenset[str] = frozenset()  # each label is an occurrence
    revisited: frozenset[str] = frozenset()  # only the first visit is one


class Returns(NamedTuple):
    reach: dict[str, int]  # for each step that came again, the most steps that were begun meanwhile
    near: float  # evidence against going back one step further than that, or to another step's neighbour
    far: float  # against going back further still


def find_repeats(runs: Sequence[Run], can_count: CanCount) -> Repeats:
    """Any other step that comes again does so a steady number of times, and each visit is an occurrence."""
    if all(len(set(run.names)) == len(run.names) for run in runs):
        return Repeats()
    by_variant: dict[str | None, list[Run]] = defaultdict(list)
    for run in runs:
        by_variant[run.variant].append(run)
    groups = [runs, *(own for own in by_variant.values() if 1 < len(own) < len(runs))]
    doubled = {step for run in runs for step, following in pairwise(run.names) if step == following}
    counted, steady = set(), set()
    for group in groups:
        labels, visits = _numbers(run.names for run in group), _numbers(map(_visits, group))
        is_irregular = sum(len(set(each)) > 1 for each in visits.values()) >= IRREGULAR_STEPS
        steady |= {step for step, numbers in visits.items() if _is_steady(numbers, is_irregular)}
        # That one of several runs has a step twice is more likely a pause in it.
        for step in (each for each in doubled if len(labels.get(each, ())) >= min(2, len(group))):
            is_block = max(visits[step]) == 1 and min(labels[step]) > 1 and not is_irregular
            if (is_block or _is_steady(labels[step], is_irregular)) and can_count(step, group):
                counted.add(step)
    again = {step for step, numbers in _numbers(map(_visits, runs)).items() if max(numbers) > 1}
    return Repeats(frozenset(counted), frozenset(again - steady - counted))


def find_returns(runs: Sequence[Run], revisited: Collection[str]) -> Returns:
    """A return that k runs show stands for 2 ** (1 - k) others that none has shown yet."""
    distances: dict[str, list[int]] = defaultdict(list)
    for run in runs if revisited else ():
        begun: dict[str, int] = {}
        furthest = {}
        for step in _visits(run):
            if step in begun and step in revisited:
                furthest[step] = len(begun) - 1 - begun[step]
            begun.setdefault(step, len(begun))
        for step, distance in furthest.items():
            distances[step].append(distance)
    reach = {step: max(each) for step, each in distances.items()}
    unshown = {step: 2.0 ** (1 - each.count(reach[step])) for step, each in distances.items()}
    # One long way back may be a habit of that step alone.
    far = sum(each for step, each in unshown.items() if reach[step] > 1) - 1
    return Returns(reach, _evidence(sum(unshown.values()), len(runs)), _evidence(far, len(runs)))


def _evidence(unshown: float, runs: int) -> float:
    return float(evidence_against(unshown / (runs + 1))) if unshown > 0 else math.inf


def _visits(run: Run) -> list[str]:
    return [step for step, _ in groupby(run.names)]


def _numbers(sequences: Iterable[Sequence[str]]) -> dict[str, list[int]]:
    """For each step, how often it comes in each sequence that has it."""
    numbers = defaultdict(list)
    for steps in sequences:
        for step, number in Counter(steps).items():
            numbers[step].append(number)
    return numbers


def _is_steady(numbers: list[int], is_irregular: bool) -> bool:
    """Where many steps vary, some agree by chance, so it takes more."""
    ((usual, runs),) = Counter(numbers).most_common(1)
    if is_irregular:
        return usual > 1 and runs == len(numbers) >= STEADY_RUNS
    return usual > 1 and len(numbers) - runs <= len(numbers) // RUNS_PER_DISSENT
