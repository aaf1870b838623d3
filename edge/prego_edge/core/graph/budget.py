"""From the alarm budget to scores, and what a number of runs can back.

Every score is put as the smallest budget at which it would alarm, so one threshold serves all procedures.
A small budget goes to the rules. Rules that often fail on correct work are poor guides, so what a budget
has beyond about a tenth goes to habit.
"""

import math
from functools import cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

CERTAIN = 100.0  # the score of breaking a stated rule
MOST_LEARNED = 50.0
FURTHER_OMISSION = math.log(2)

# Where the rules spend r, habit spends r * (r / HABIT_FROM_BUDGET) ** 3.
HABIT_FROM_BUDGET = 0.1
# How the rules divide their part.
ORDER_SHARE = 0.5
ABSENCE_SHARE = 0.25
PRESENCE_SHARE = 0.25


def threshold(budget: float) -> float:
    """A score above this is a mistake. For a small budget it is close to -log(budget)."""
    return math.log1p(1 / budget)


def rule_score(evidence: float, share: float) -> float:
    """The score of a break that a correct cycle shows with the chance exp(-evidence)."""
    if math.isinf(evidence):
        return CERTAIN
    spent = math.exp(-min(evidence, MOST_LEARNED)) / share
    return threshold(spent + spent**4 / HABIT_FROM_BUDGET**3) if evidence else 0.0


def habit_score(chance: float) -> float:
    """The score of an oddness that this share of correct cycles reaches."""
    return threshold(chance + (chance * HABIT_FROM_BUDGET**3) ** 0.25) if chance < 1 else 0.0


@cache
def enough_evidence(budget: float, share: float) -> float:
    """The evidence above which `rule_score` is an alarm."""
    spent = np.roots([HABIT_FROM_BUDGET**-3, 0, 0, 1, -budget])
    return -math.log(share * spent[np.isreal(spent)].real.max())


def omitting(evidence: NDArray[np.float64]) -> float:
    """Against leaving out all of these. Steps go missing together, so each further one adds little."""
    most = evidence.max(initial=0)
    return float(most + np.minimum(evidence, FURTHER_OMISSION).sum() - min(most, FURTHER_OMISSION))


def evidence_against(breaks: ArrayLike) -> NDArray[np.float64]:
    """The evidence that each break adds, where a correct cycle has this many on average.

    The count is taken as geometric, because one slip often breaks several rules.
    """
    return np.log1p(1 / np.asarray(breaks, float))


def backed_rate(runs: int, alarmed: int = 0) -> float:
    """The chance that the next correct run alarms, if `alarmed` of `runs` left-out runs did."""
    return (alarmed + 1) / (runs + 1)


def runs_to_back(budget: float, alarmed: int = 0) -> int:
    return math.ceil(round((alarmed + 1) / budget, 9)) - 1
