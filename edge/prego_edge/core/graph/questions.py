"""Orders that every run kept, but too few runs to tell a rule from chance. Only a person can settle them."""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np

from prego_edge.core.graph.rules import Procedure


class Question(NamedTuple):
    earlier: str
    later: str


def questions(procedure: Procedure) -> list[Question]:
    """The likeliest to be required come first."""
    found = likelihoods(procedure)
    return sorted(found, key=lambda question: -found[question])


def likelihoods(procedure: Procedure) -> dict[Question, float]:
    """Each swap of neighbours that would pass, or that only a single run forbids, with a score to rank it by.

    Work begins with preparations in any order, and narrows towards its end. So a late order counts more.
    """
    wording, found = _Wording(procedure.steps), {}
    for graph in procedure.graphs():
        is_settled = np.isinf(graph.order) if len(procedure.examples) == 1 else graph.binding
        for later, earlier in np.argwhere(graph.direct & ~is_settled).tolist():
            question = Question(graph.nodes[earlier], graph.nodes[later])
            # An answer names steps, so it cannot order the second visit of one.
            is_first = later == graph.occurrences[question.later][0] and (
                earlier == graph.occurrences[question.earlier][0] or question.earlier in graph.counted
            )
            if is_first and question not in found:
                found[question] = later / len(graph.nodes) + wording.dependence(*question)
    return found


class _Wording:
    """A step's name is taken as a verb, followed by what it is done to."""

    def __init__(self, steps: tuple[str, ...]) -> None:
        self._words = {step: re.findall(r"[^\W\d_]+", step.casefold()) for step in steps}
        self._steps_with = Counter(word for words in self._words.values() for word in set(words))

    def dependence(self, earlier: str, later: str) -> float:
        """Two things done to one part tend to have an order. One thing done to two parts tends not to."""
        first, second = self._words[earlier], self._words[later]
        shared = set(first[1:]) & set(second[1:])
        return max((1 / self._steps_with[word] for word in shared), default=0) - (first[:1] == second[:1])
