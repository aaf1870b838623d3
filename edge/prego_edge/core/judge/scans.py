"""What a scan does to a unit that is already known: it names it, or takes it up for repair."""

from collections.abc import Sequence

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
    for step in likeliest.graph.names(likeliest.state.done):
        if step in graph.others_parts or step not in graph.occurrences:
            unit.report(Violation(CERTAIN), step, at)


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
