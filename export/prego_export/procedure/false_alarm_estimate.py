"""What false-alarm rate the correct runs can back, in plain words."""

from collections.abc import Sequence

from prego_edge.core.graph.budget import backed_rate, runs_to_back
from prego_edge.core.graph.rules import Procedure, Rules
from prego_edge.core.graph.stated import UNNAMED
from prego_edge.core.wording import counted
from prego_export.evaluation import Judged, judge_left_out
from prego_export.procedure.answers import open_questions
from prego_export.procedure.notes import describe
from prego_export.procedure.odd_runs import odd_runs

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
    """All that the engineer should know after learning: the false alarms, odd runs and open questions."""
    return [*false_alarm_estimate(rules), *odd_runs(rules), *open_questions(rules)]


def _basis(procedure: Procedure, results: Sequence[Judged], budget: float) -> str:
    if not procedure.examples:
        return " and stated rules only, so it alarms on exactly the cycles that break them."
    alarmed = sum(bool(result.alarms) for result in results)
    rate, needed = backed_rate(len(results), alarmed), runs_to_back(budget, alarmed)
    if results:
        trial = (
            f"Left out in turn, {alarmed} of {len(results)} raised an alarm: "
            f"that backs a false-alarm rate of {_percent(rate)} of correct cycles."
        )
    else:
        trial = "One run backs no false-alarm rate: if other orders are right too, record or state them."
    if len(results) >= needed and results:
        outlook = f"The budget of {_percent(budget)} is backed."
    else:
        more = max(needed - max(len(results), 1), 1)
        outlook = (
            f"The budget of {_percent(budget)} rests on a prior; "
            f"backing it takes {counted(more, 'more correct run')} without an alarm."
        )
    return f", from {describe(procedure)}. {trial} {outlook}"


def _percent(share: float) -> str:
    return f"{100 * share:.2g}%" if share < 0.1 else f"{share:.0%}"
