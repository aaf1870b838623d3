"""How much a language model counts beside the graph, from what it adds on left-out correct runs."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from prego_edge.core.anticipation import Forecast, Fusion, Situation
from prego_edge.core.graph.budget import CERTAIN, backed_rate, runs_to_back, threshold
from prego_edge.core.graph.graph import Values
from prego_edge.core.graph.rules import Rules
from prego_edge.core.graph.stated import UNNAMED
from prego_edge.core.judge.tracker import GraphTracker
from prego_edge.core.runs import Run

MOST_RUNS = 24
MOST_QUESTIONS = 1200  # one for each step of each run
WEIGHTS = (0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 1.0)
PRIOR_SPREAD = 2.0  # nats by which a model's worst surprise varies between runs, before any is seen
# The graph keeps all its alarms, and seldom uses its whole budget. The model may add this much.
BUDGET_SHARE = 0.25


@dataclass(frozen=True)
class _Choice:
    """Both anticipators' scores for every step that could have come, and the one that did."""

    graph: Values
    model: Values
    taken: int
    following: int | None  # the step after it, which a swap would have put here


def fit_fusion(rules: Rules, forecast: Callable[[Situation], Forecast]) -> Fusion:
    """The graph alone, unless the runs back the budget with the model, and it catches more than that."""
    alone = Fusion(0.0, threshold(rules.alarm_budget))
    # Leaving one of two runs out would leave a rigid graph, which is not the one that will judge.
    spare = [run for each in rules.procedures.values() if len(each.examples) > 2 for run in each.examples]
    longest = max((len(run.steps) for run in spare), default=1)
    needed = runs_to_back(rules.alarm_budget)
    size = min(len(spare), MOST_RUNS, max(2, needed, MOST_QUESTIONS // longest))
    if size < needed:
        return alone
    sample = [spare[number * len(spare) // size] for number in range(size)]
    runs = [choices for run in sample if (choices := list(_choices(rules, run, forecast)))]
    alarmed = sum(any(each.graph[each.taken] > alone.threshold for each in choices) for choices in runs)
    if backed_rate(len(runs), alarmed) > rules.alarm_budget:
        return alone
    every = [choice for choices in runs for choice in choices]
    fusions = [Fusion(weight, _threshold(runs, weight, rules.alarm_budget)) for weight in WEIGHTS]
    gains = [sum(_catches_swap(choice, each, alone.threshold) for choice in every) for each in fusions]
    # Knowing the usual order is not knowing a wrong one. A model must catch more than it may cost.
    return fusions[int(np.argmax(gains))] if max(gains) > rules.alarm_budget * len(every) else alone


def _threshold(runs: list[list[_Choice]], weight: float, budget: float) -> float:
    """Above every left-out run, and so far that the model spends only its share of the budget."""
    worst = np.array([_worst(choices, weight, threshold(budget)) for choices in runs])
    spread = math.sqrt((weight * PRIOR_SPREAD) ** 2 / len(worst) + worst.var())
    # The worst of many steps has a Gumbel tail, far longer than a normal one.
    deviations = (-math.log(budget * BUDGET_SHARE) - np.euler_gamma) * math.sqrt(6) / math.pi
    margin = deviations * spread * math.sqrt(1 + 1 / len(worst))
    return max(threshold(budget), float(worst.max()), float(worst.mean()) + margin)


def _choices(rules: Rules, run: Run, forecast: Callable[[Situation], Forecast]) -> Iterator[_Choice]:
    others = [other for other in rules.procedures[run.procedure or UNNAMED].runs if other is not run]
    tracker = GraphTracker(rules.learned_from(others).procedures[run.procedure or UNNAMED].graph(run.variant))
    steps = list(tracker.graph.occurrences)
    for place, step in enumerate(run.names):
        assessment = tracker.assess(step)
        if (
            step in steps
            and not assessment.rework
            and step not in tracker.graph.stated
            and assessment.violation.score < CERTAIN
        ):
            answer = forecast(Situation(run.procedure, run.variant, run.names[:place], without=run.run))
            graph = np.array([tracker.assess(each).violation.score for each in steps])
            model = np.array([answer.score(each) for each in steps])
            following = (steps.index(each) for each in run.names[place + 1 : place + 2] if each in steps)
            yield _Choice(graph, model, steps.index(step), next(following, None))
        tracker.take(assessment)


def _worst(choices: list[_Choice], weight: float, graph_threshold: float) -> float:
    scores = [(choice.graph[choice.taken], choice.model[choice.taken]) for choice in choices]
    return max(min(graph, graph_threshold) + weight * model for graph, model in scores)


def _catches_swap(choice: _Choice, fusion: Fusion, graph_threshold: float) -> bool:
    """Whether it takes the model to notice the following step, had that come first."""
    if choice.following in (None, choice.taken):
        return False
    graph, model = choice.graph[choice.following], choice.model[choice.following]
    return bool(graph <= graph_threshold and graph + fusion.weight * model > fusion.threshold)
