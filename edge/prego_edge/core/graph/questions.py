"""Orders that every run kept, but too few runs to tell a rule from chance. Only a person can settle them."""

from collections import Counter
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from prego_edge.core.graph.rules import Procedure


class Question(NamedTuple):
    earlier: str
    later: str


def questions(procedure: Procedure) -> list[Question]:
    """Each swap of neighbours that would pass, or that only a single run forbids.

    Those that the runs most often did one right after the other come first: they are the likeliest slips.
    """
    found: dict[Question, None] = {}
    for graph in procedure.graphs():
        is_settled = np.isinf(graph.order) if len(procedure.examples) == 1 else graph.binding
        for later, earlier in np.argwhere(graph.direct & ~is_settled):
            question = Question(graph.nodes[earlier], graph.nodes[later])
            # An answer names steps, so it cannot order the second visit of one.
            is_first = later == graph.occurrences[question.later][0] and (
                earlier == graph.occurrences[question.earlier][0] or question.earlier in graph.counted
            )
            if is_first:
                found[question] = None
    neighbours = Counter(pair for run in procedure.examples if found for pair in pairwise(run.names))
    return sorted(found, key=lambda question: -neighbours[question])
