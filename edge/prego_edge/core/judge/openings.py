"""How a unit may begin."""

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

from prego_edge.core.graph.budget import threshold
from prego_edge.core.graph.graph import Graph
from prego_edge.core.graph.rules import Rules
from prego_edge.core.graph.stated import DEFAULT_BUDGET
from prego_edge.core.judge.tracker import GraphTracker


class Openings:
    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._first: dict[Graph, tuple[str, ...]] = {}
        self._skips: dict[str, float] = {}

    def skips(self, step: str) -> float:
        """How many steps a unit has skipped that begins with this one: 0 for a first step."""
        if step not in self._rules.known:
            return math.inf
        if step not in self._skips:
            self._skips[step] = self.skips_in([step])
        return self._skips[step]

    def skips_in(self, steps: Sequence[str], *, gap_before_last: bool = False) -> float:
        """The same for a unit that begins with all of these. Infinite if they hold another mistake."""
        return min(_skips(graph, steps, gap_before_last) for graph in self._rules.candidates(None, None))

    def only_first_step(self, graph: Graph) -> str | None:
        if graph not in self._first:
            self._first[graph] = GraphTracker(graph).due()
        return self._first[graph][0] if len(self._first[graph]) == 1 else None

    def is_taught_return(self, first: str, second: str) -> bool:
        return (first, second) in self._returns

    @cached_property
    def _returns(self) -> set[tuple[str, str]]:
        """Neighbouring steps in the taught runs, the first of which was not done for the first time."""
        returns = set()
        for run in self._rules.runs:
            earlier = set()
            for step, following in pairwise(run.names):
                if step in earlier:
                    returns.add((step, following))
                earlier.add(step)
        return returns


def _skips(graph: Graph, steps: Sequence[str], gap_before_last: bool) -> float:
    tracker, skipped = GraphTracker(graph), 0
    for number, step in enumerate(steps, 1):
        if gap_before_last and number == len(steps):
            for each in graph.occurrences:
                tracker.hide(each)
        assessment = tracker.assess(step)
        if assessment.node is None and assessment.rework:
            continue  # another go at the step before
        # A budget that silences alarms must not make a first step of every step.
        is_mistake = assessment.violation.score > min(graph.threshold, threshold(DEFAULT_BUDGET))
        if assessment.node is None or (is_mistake and assessment.violation.kind != "skipped"):
            return math.inf
        skipped += len(assessment.violation.nodes) if is_mistake else 0
        tracker.take(assessment, "skip" if is_mistake else None)
    return skipped
