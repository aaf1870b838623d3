"""All that cycles are judged by: correct runs, stated rules, and the graphs made from both."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from prego_edge.core.graph.apply_stated import apply_stated
from prego_edge.core.graph.budget import ABSENCE_SHARE, MOST_LEARNED, enough_evidence
from prego_edge.core.graph.graph import Graph
from prego_edge.core.graph.habit import Habit, learn_habits
from prego_edge.core.graph.learner import GraphLearner
from prego_edge.core.graph.stated import DEFAULT_BUDGET, UNNAMED, StatedProcedure, StatedRules
from prego_edge.core.graph.timing import REST_SECONDS, Timing
from prego_edge.core.places import PartCheck, PartChecks
from prego_edge.core.runs import Run
from prego_edge.errors import PregoError


class Procedure:
    """The rules of one product."""

    def __init__(
        self, name: str, runs: Sequence[Run], statement: StatedRules, checks: PartChecks | None
    ) -> None:
        self.name, self.runs = name, runs
        self.stated = stated = statement.procedures.get(name, StatedProcedure())
        self.variants = _distinct([*(run.variant for run in runs), *stated.variants])
        self.examples = runs if stated.learn else []
        self.habit: Habit | None = None
        self._budget = statement.alarm_budget
        self.tool_steps = frozenset(step for step, rule in stated.steps.items() if rule.tool)
        self._checks = None if checks is None else checks.procedures.get(name, {})
        self.learner = GraphLearner(name, self.examples, stated, self._can_count)
        self.steps = _distinct([*self.learner.steps, *stated.steps])
        self.parts: dict[str, PartCheck] = {
            step: check
            for step, check in (self._checks or {}).items()
            if step in self.steps and step not in self.tool_steps
        }
        self._graphs: dict[str | None, Graph] = {}

    def graph(self, variant: str | None = None) -> Graph:
        """The graph of a variant, or of the whole procedure if it has no such variant."""
        variant = variant if variant in self.variants else None
        if variant not in self._graphs:
            learned = replace(
                self.learner.graph(variant),
                habit=self.habit and self.habit.for_variant(variant),
                alarm_budget=self._budget,
            )
            self._graphs[variant] = apply_stated(_keep_required(learned), self.stated, bool(self.variants))
        return self._graphs[variant]

    def graphs(self) -> list[Graph]:
        """One for each thing that a build of no named variant may turn out to be."""
        plain = not self.variants or any(run.variant is None for run in self.runs)
        return [self.graph(variant) for variant in [*self.variants, *([None] if plain else [])]]

    def _can_count(self, step: str, runs: Sequence[Run]) -> bool:
        """A list or a tool reports each one. A camera needs a place for each, or a rest between them."""
        if self._checks is None or step in self.tool_steps:
            return True
        if step in self._checks:
            return all(run.names.count(step) <= self._checks[step].places for run in runs)
        return all(
            one.end is not None and other.start is not None and other.start - one.end >= REST_SECONDS
            for run in runs
            for one, other in pairwise(run.steps)
            if one.step == other.step == step
        )


def _keep_required(graph: Graph) -> Graph:
    """A step that is required at the default budget is so at every smaller one."""
    usual, own = (enough_evidence(each, ABSENCE_SHARE) for each in (DEFAULT_BUDGET, graph.alarm_budget))
    absence = graph.cost_if_missing
    absence = np.where(absence > usual, np.minimum(absence + max(own - usual, 0), MOST_LEARNED), absence)
    return replace(graph, cost_if_missing=absence)


class Rules:
    """`checks` are those of a camera, with or without parts. None stands for step lists."""

    def __init__(self, runs: Iterable[Run], statement: StatedRules, checks: PartChecks | None = None) -> None:
        self.runs = tuple(runs)
        self.stated = statement
        self._camera, self.checks = checks, checks or PartChecks()
        self.alarm_budget = statement.alarm_budget
        grouped: dict[str, list[Run]] = {name: [] for name in statement.procedures}
        for run in self.runs:
            grouped.setdefault(run.procedure or UNNAMED, []).append(run)
        self.procedures = {name: Procedure(name, own, statement, checks) for name, own in grouped.items()}
        for name, habit in learn_habits(
            {name: each.examples for name, each in self.procedures.items()}
        ).items():
            self.procedures[name].habit = habit
        self.steps = _distinct(step for procedure in self.procedures.values() for step in procedure.steps)
        self.known = frozenset(self.steps)

    def learned_from(self, runs: Iterable[Run]) -> "Rules":
        """The same stated rules, budget and checks, with other runs."""
        return Rules(runs, self.stated, self._camera)

    def restated(self, statement: StatedRules) -> "Rules":
        return Rules(self.runs, statement, self._camera)

    def with_checks(self, checks: PartChecks) -> "Rules":
        return Rules(self.runs, self.stated, checks)

    def candidates(self, procedure: str | None, variant: str | None, *, strict: bool = False) -> list[Graph]:
        """The graphs that a cycle may follow. `strict` refuses a variant that is not declared."""
        if procedure is not None and procedure not in self.procedures:
            raise PregoError(f"unknown procedure '{procedure}'; the bundle has: {', '.join(self.procedures)}")
        possible = [self.procedures[procedure]] if procedure else list(self.procedures.values())
        if variant is None:
            return [graph for each in possible for graph in each.graphs()]
        declaring = [each for each in possible if variant in each.variants]
        if strict and not declaring:
            declared = ", ".join(name for each in possible for name in each.variants) or "none"
            raise PregoError(f"unknown variant '{variant}'; the bundle has: {declared}")
        return [each.graph(variant) for each in declaring or possible]

    @cached_property
    def timing(self) -> Timing:
        return Timing(self.runs)

    @cached_property
    def revision(self) -> str:
        """Names the rules, stated and learned. The order, names and times of the runs leave it alone."""
        listed = {name: [sorted(each.steps), sorted(each.variants)] for name, each in self.procedures.items()}
        runs = sorted((run.procedure or UNNAMED, run.variant or "", run.names) for run in self.runs)
        return self.stated.full_revision(listed, runs)

    @cached_property
    def fingerprint(self) -> str:
        """Equal for rules that have the same graphs."""
        listed = [(name, each.steps, each.variants) for name, each in self.procedures.items()]
        runs = [(run.procedure, run.variant, run.names) for run in self.runs]
        repeats = [list(map(sorted, each.learner.repeats)) for each in self.procedures.values()]
        facts = (self.stated.full_revision(), listed, runs, *filter(any, repeats))
        return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]


def learn(runs: Iterable[Run], alarm_budget: float = DEFAULT_BUDGET) -> Rules:
    """Rules from correct runs alone."""
    return Rules(runs, StatedRules(alarm_budget=alarm_budget))


def _distinct(names: Iterable[str | None]) -> tuple[str, ...]:
    return tuple(name for name in dict.fromkeys(names) if name is not None)
