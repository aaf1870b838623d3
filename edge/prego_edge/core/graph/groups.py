"""Free groups: steps that the runs shuffle evenly, in a procedure that is otherwise fixed.

Habit splits the runs unevenly, and hides further free orders behind rules. An even shuffle hides few:
a step of a group of m would have kept one place through n runs once in m ** n times.
"""

import numpy as np
from numpy.typing import NDArray

from prego_edge.core.graph.budget import MOST_LEARNED, evidence_against
from prego_edge.core.graph.graph import Values

REVEALING_RUNS = 4  # fewer can neither show that a shuffle is even, nor that free pairs are few


def order_between_groups(after: Values, runs: int, breaks: float) -> Values:
    """[b, a]: evidence that a precedes b, where every run says so. Zero unless the shuffle is even.

    `after` counts the runs that have b after a. `breaks` is how many orders a correct cycle breaks on
    average, if the variety is habit.
    """
    swapped = (after > 0) & (after.T > 0)
    groups = np.unique((swapped | np.eye(len(after), dtype=bool))[swapped.any(axis=1)], axis=0)
    # Within a group every two steps have swapped, so no step is in two groups.
    if runs < REVEALING_RUNS or not len(groups) or groups.sum(axis=0).max() > 1:
        return np.zeros_like(after)
    pairs = np.triu(swapped)
    log_odds = _evenness(after[pairs].astype(int), after.T[pairs].astype(int))
    if log_odds <= 0:
        return np.zeros_like(after)
    habit = np.exp(-np.logaddexp(0, log_odds))
    if_even = (groups.sum(axis=1) ** -float(runs)).sum()
    chance = habit * min(breaks, 1 / (runs + 2)) + (1 - habit) * if_even
    return (after == runs) * evidence_against(max(chance, np.exp(-MOST_LEARNED)))


def _evenness(one_way: NDArray[np.int_], other_way: NDArray[np.int_]) -> float:
    """The log odds that fair coins gave these splits, against coins of any bias."""
    runs = one_way + other_way
    log_factorial = np.append(0, np.log(np.arange(1, runs.max(initial=0) + 2)).cumsum())
    biased = log_factorial[one_way] + log_factorial[other_way] - log_factorial[runs + 1]
    return float((-runs * np.log(2) - biased).sum())
