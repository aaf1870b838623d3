"""Steps that come at any time, such as putting a tool away, in a procedure that is otherwise fixed."""

import numpy as np

from prego_edge.core.graph.budget import evidence_against
from prego_edge.core.graph.graph import Mask, Values

FEWEST_PLACES = 3  # two may be one odd run, or a pair in either order
LEAST_SPAN = 0.4  # the share of all steps that it has come both before and after


def floating_nodes(places: Values, either_way: Mask) -> Mask:
    """`places` has a row for each run. Nothing floats unless the nodes that are left keep their order."""
    floating, swaps = np.zeros(len(either_way), bool), either_way.copy()
    while swaps.any():
        node = swaps.sum(axis=1).argmax()
        sides = places[:, swaps[node]] < places[:, [node]]
        seen_at = np.unique(sides[~np.isnan(places[:, node])].sum(axis=1))
        if len(seen_at) < FEWEST_PLACES or swaps[node].sum() < max(FEWEST_PLACES, LEAST_SPAN * len(swaps)):
            break
        floating[node] = True
        swaps[node] = swaps[:, node] = False
    # One free pair is part of the design. Steps that swap with each other are a free group instead.
    is_fixed = swaps.sum() <= 2 and floating.sum() < (either_way[floating].any(axis=0) & ~floating).sum()
    return floating & is_fixed


def evidence_of_bounds(either_way: Mask, runs: Values) -> Values:
    """For each floating node, against its coming one place beyond those that it was seen in."""
    width = either_way.sum(axis=1) + 1.0
    return evidence_against(np.maximum((width / (width + 1)) ** runs / (width + 1), np.finfo(float).eps))
