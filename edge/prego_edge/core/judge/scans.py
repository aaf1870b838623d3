"""What a scan does to a unit that is already known: it names it, or takes it up for repair."""

import math
from collections.abc import Sequence
from itertools import combinations

from prego_edge.core.graph.budget import CERTAIN
from prego_edge.core.graph.graph import Graph
from prego_edge.core.judge.tracker import GraphTracker, Violation
from prego_edge.core.judge.unit import Unit
from prego_edge.errors import PregoError


def check_names(unit: Unit, procedure: str | None, variant: str | None) -> None:
    if not may_be(unit, procedure, variant):
        raise PregoError(
            f"unit '{unit.state.serial}' is known as another procedure or variant; reset it first"
        )


def may_be(unit: Unit, procedure: str | None, variant: str | None) -> bool:
    state = unit.state
    is_same_procedure = procedure in (None, *(each.procedure for each in state.trackers))
    return is_same_procedure and (variant is None or state.named_variant in (None, variant))


def name(
    unit: Unit, procedure: str | None, variant: str | None, graphs: Sequence[Graph], at: float | None
) -> None:
    """Judge the unit as what it is said to be, from now on and for the steps that it has."""
    state, likeliest = unit.state, unit.tracker
    state.named_procedure, state.named_variant = (
        procedure or state.named_procedure,
        variant or state.named_variant,
    )
    if fitting := [each for each in unit.trackers if each.graph in graphs]:
        unit.follow(fitting)
        return
    graph = next((each for each in graphs if each.procedure == likeliest.graph.procedure), graphs[0])
    unit.follow([GraphTracker(graph, likeliest.state.moved_to(graph))])
    _report_what_no_longer_fits(unit, likeliest, at)


def prepare_repair(unit: Unit) -> None:
    """An unseen motion is made good by doing it in view, and then the motions that belong after it."""
    for tracker in unit.trackers:
        graph, state = tracker.graph, tracker.state
        unseen = [node for node in state.unseen if graph.nodes[node] not in unit.parts]
        for node in {later for each in unseen for later in tracker.overtakers(each)}:
            if graph.nodes[node] not in unit.parts:
                tracker.undo(node)
                state.unseen.add(node)
                state.last = None


def _report_what_no_longer_fits(unit: Unit, before: GraphTracker, at: float | None) -> None:
    """The work was judged as that of another variant, with other steps, counts or order."""
    tracker, graph = unit.tracker, unit.tracker.graph
    for step in before.graph.names(before.state.done):
        if step in graph.others_parts or step not in graph.occurrences:
            unit.report(Violation(CERTAIN), step, at)
        elif before.state.times_done(step) > _most_times(graph, step):
            unit.report(Violation(CERTAIN, "repeated"), step, at)
    judged = {before.graph.names(pair) for pair in _broken_orders(before)}
    for early, late in _broken_orders(tracker):
        if graph.names((early, late)) not in judged:
            judged.add(graph.names((early, late)))
            mistake = unit.report(Violation(CERTAIN, "out_of_order", (early,)), graph.nodes[late], at)
            tracker.blame(mistake, (), redo=[early])


def _broken_orders(tracker: GraphTracker) -> list[tuple[int, int]]:
    """Pairs of nodes that were begun the wrong way round, and not put right by doing the first again."""
    done, binding = tracker.state.done, tracker.graph.binding
    return [
        (one, other)
        for one, other in combinations(done, 2)
        if binding[one, other] and done[one] < done[other]
    ]


def _most_times(graph: Graph, step: str) -> float:
    """How often a correct unit may have the step."""
    nodes = graph.occurrences[step]
    has_limit = graph.cost_of_repeat[step] or graph.cost_if_present[nodes].any()
    return max(1, int((graph.cost_if_present[nodes] == 0).sum())) if has_limit else math.inf
