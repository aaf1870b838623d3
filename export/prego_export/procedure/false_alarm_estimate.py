"""What false-alarm rate the correct runs can back, in plain words."""

from collections.abc import Sequence

from prego_edge.core.graph.budget import backed_rate, runs_to_back
from prego_edge.core.graph.rules import Procedure, Rules
from prego_edge.core.graph.stated import UNNAMED
from prego_edge.core.wording import counted
from prego_export.evaluation import Judged, judge_left_out
from prego_export.procedure.answers import open_questions
from prego_export.procedure.as_filmed import as_filmed
from prego_export.procedure.notes import describe
from prego_export.procedure.odd_runs import odd_runs
from prego_export.procedure.uncounted import uncounted_steps

# Of very many runs, enough are left out for the budget to allow five alarms.
FEWEST_TRIALS, TRIALS_PER_ALARM = 100, 5


def false_alarm_estimate(rules: Rules) -> list[str]:
    """A paragraph for each procedure."""
    results = judge_left_out(rules, most=max(FEWEST_TRIALS, round(TRIALS_PER_ALARM / rules.alarm_budget)))
    paragraphs = []
    for name, procedure in rules.procedures.items():
        own = [result for result in results if (result.run.procedure or UNNAMED) == name]
        title = "The procedure" if name == UNNAMED else f"'{name}'"
        size = counted(len(procedure.steps), "step")
        paragraphs.append(f"{title} has {size}{_basis(procedure, own, rules.alarm_budget)}")
    return paragraphs


def advice(rules: Rules) -> list[str]:
    """All that the engineer should know after learning: the false alarms, and which faults can pass."""
    filmed = as_filmed(rules)
    return [*false_alarm_estimate(filmed), *odd_runs(filmed), *uncounted_steps(rules), *open_questions(rules)]


def _basis(procedure: Procedure, results: Sequence[Judged], budget: float) -> str:
    if not procedure.examples:
        return " and stated rules only, so it alarms on exactly the cycles that break them."
    alarmed = sum(bool(result.alarms) for result in results)
    if not results:
        return (
            f", from {describe(procedure)}. If other orders are right too, record them or state them. "
            "One run cannot show how often a correct unit will raise a false alarm."
        )
    more = runs_to_back(budget, alarmed) - len(results)
    outlook = (
        f"To show that false alarms stay within the budget of {_percent(budget)}, "
        f"teach {counted(more, 'more correct run')}."
        if more > 0
        else f"That is within the budget of {_percent(budget)}."
    )
    return (
        f", from {describe(procedure)}. When each run was judged by the others, {alarmed} of {len(results)} "
        f"raised an alarm. Going by that, up to about {_percent(backed_rate(len(results), alarmed))} "
        f"of correct units may raise a false alarm. {outlook}"
    )


def _percent(share: float) -> str:
    return f"{100 * share:.2g}%" if share < 0.1 else f"{share:.0%}"
