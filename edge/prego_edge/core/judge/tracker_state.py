"""A tracker's whole state, as plain data. Its field names are keys of the saved state."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from prego_edge.core.graph.graph import Graph


@dataclass
class TrackerState:
    procedure: str
    variant: str | None
    nodes: list[str]  # the step of each node, so that the state outlives a change of graph
    last: str | None = None
    clock: int = 0
    advanced: int = 0  # the clock at the last new node
    surprise: float = 0.0  # the sum of its scores
    alarmed: bool = False
    disorder: float = 0.0  # evidence of the orders broken since the last alarm
    latest: list[int] = field(default_factory=list)  # the last few new steps, as the habit numbers them
    done: dict[int, int] = field(default_factory=dict)  # node: the clock when it was last done
    reported: set[int] = field(default_factory=set)  # not done, and already the subject of an alarm
    hidden: set[int] = field(default_factory=set)  # may have been done out of sight
    unseen: set[int] = field(default_factory=set)  # taken as done, because the work went on
    repairs: dict[str, set[int]] = field(default_factory=dict)  # mistake: the nodes to do, or do again

    @property
    def owed_nodes(self) -> set[int]:
        return {node for nodes in self.repairs.values() for node in nodes}

    def times_done(self, step: str) -> int:
        return sum(self.nodes[node] == step for node in self.done)

    def moved_to(self, graph: Graph) -> "TrackerState":
        """The same work on a new bundle's or another variant's graph. Steps that it lacks drop out."""
        free = {step: iter(nodes) for step, nodes in graph.occurrences.items()}
        numbers = [next(free.get(step, iter(())), None) for step in self.nodes]

        def moved(nodes: Iterable[int]) -> set[int]:
            return {number for node in nodes if (number := numbers[node]) is not None}

        return replace(
            self,
            procedure=graph.procedure,
            variant=graph.variant,
            nodes=list(graph.nodes),
            latest=[],
            done={number: clock for node, clock in self.done.items() for number in moved([node])},
            reported=moved(self.reported),
            hidden=moved(self.hidden),
            unseen=moved(self.unseen),
            repairs={name: moved(nodes) for name, nodes in self.repairs.items() if moved(nodes)},
        )
