"""All that cycles are judged by: correct runs, stated rules, and the graphs made from both."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property

from prego_edge.core.graph.apply_stated import apply_stated
from prego_edge.core.graph.graph import Graph
from prego_edge.core.graph.habit import Habit, learn_habits
from prego_edge.core.graph.learner import GraphLearner
from prego_edge.core.graph.stated import DEFAULT_BUDGET, UNNAMED, StatedProcedure, StatedRules
from prego_edge.core.graph.timing import Timing
from prego_edge.core.places import PartCheck, PartChecks
from prego_edge.core.runs import Run
from prego_edge.errors import PregoError


class Procedure:
    """The rules of one product."""

    def __init__(self, name: str, runs: Sequence[Run], statement: StatedRules, checks: PartChecks) -> None:
        self.name, self.runs = name, runs
        self.stated = stated = statement.procedures.get(name, StatedProcedure())
        self.variants = _distinct([*(run.variant for run in runs), *stated.variants])
        self.examples = runs if stated.learn else []
        self.habit: Habit | None = None
        self._budget = statement.alarm_budget
        self._counted = {step: rule.count.least for step, rule in stated.steps.items() if rule.count}
        self.learner = GraphLearner(name, self.examples, self._counted)
        self.steps = _distinct([*self.learner.steps, *stated.steps])
        self.tool_steps = frozenset(step for step, rule in stated.steps.items() if rule.tool)
        self.parts: dict[str, PartCheck] = {
            step: check
            for step, check in checks.procedures.get(name, {}).items()
            if step in self.steps and step not in self.tool_steps
        }
        self._graphs: dict[str | None, Graph] = {}

    def graph(self, variant: str | None = None) -> Graph:
        """The graph of a variant, or of the whole procedure if it has no such variant."""
        variant = variant if variant in self.variants else None
        if variant not in self._graphs:
            learned = replace(
                self.learner.graph(variant),
                counted=self._counted,
                habit=self.habit and self.habit.for_variant(variant),
                alarm_budget=self._budget,
            )
            self._graphs[variant] = apply_stated(learned, self.stated, bool(self.variants))
        return self._graphs[variant]

    def graphs(self) -> list[Graph]:
        """One for each thing that a build of no named variant may turn out to be."""
        plain = not self.variants or any(run.variant is None for run in self.runs)
        return [self.graph(variant) for variant in [*self.variants, *([None] if plain else [])]]


class Rules:
    def __init__(self, runs: Iterable[Run], statement: StatedRules, checks: PartChecks | None = None) -> None:
        self.runs = tuple(runs)
        self.stated = statement
        self.checks = checks or PartChecks()
        self.alarm_budget = statement.alarm_budget
        self.revision = statement.full_revision()
        grouped: dict[str, list[Run]] = {name: [] for name in statement.procedures}
        for run in self.runs:
            grouped.setdefault(run.procedure or UNNAMED, []).append(run)
        self.procedures = {
            name: Procedure(name, own, statement, self.checks) for name, own in grouped.items()
        }
        for name, habit in learn_habits(
            {name: each.examples for name, each in self.procedures.items()}
        ).items():
            self.procedures[name].habit = habit
        self.steps = _distinct(step for procedure in self.procedures.values() for step in procedure.steps)
        self.known = frozenset(self.steps)

    def learned_from(self, runs: Iterable[Run]) -> "Rules":
        """The same stated rules, budget and checks, with other runs."""
        return Rules(runs, self.stated, self.checks)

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
    def fingerprint(self) -> str:
        """Equal for rules that have the same graphs."""
        listed = [(name, each.steps, each.variants) for name, each in self.procedures.items()]
        runs = [(run.procedure, run.variant, run.names) for run in self.runs]
        return hashlib.sha256(repr((self.revision, listed, runs)).encode()).hexdigest()[:16]


def learn(runs: Iterable[Run], alarm_budget: float = DEFAULT_BUDGET) -> Rules:
    """Rules from correct runs alone."""
    return Rules(runs, StatedRules(alarm_budget=alarm_budget))


def _distinct(names: Iterable[str | None]) -> tuple[str, ...]:
    return tuple(name for name in dict.fromkeys(names) if name is not None)
