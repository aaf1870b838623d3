"""How much a bundle may hold, whether it comes from step lists, videos or `procedure.yaml`."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from prego_edge.core.graph.learner import MAX_NODES, Node, nodes_of
from prego_edge.core.graph.stated import UNNAMED, StatedRules
from prego_edge.core.runs import Run
from prego_edge.errors import PregoError

MAX_RUNS = 20_000
MAX_PAIRS = 20_000_000  # 500 variants of 200 steps; a pair of steps takes about 20 bytes in each graph


class Size:
    """A running count. Whatever takes it past a limit is refused, by its `place`, before any learning."""

    def __init__(self) -> None:
        self._nodes: dict[str, set[Node]] = defaultdict(set)
        self._variants: dict[str, set[str | None]] = defaultdict(set)
        self._runs = self._pairs = 0

    def add_run(self, place: str, run: Run) -> None:
        self._runs += 1
        self.add(place, run.procedure or UNNAMED, nodes_of(run, {}), [run.variant])

    def add(self, place: str, procedure: str, nodes: Iterable[Node], variants: Iterable[str | None]) -> None:
        own_nodes, own_variants = self._nodes[procedure], self._variants[procedure]
        self._pairs -= len(own_variants) * len(own_nodes) ** 2
        own_nodes.update(nodes)
        own_variants.update(variants)
        if not own_variants:
            own_variants.add(None)
        self._pairs += len(own_variants) * len(own_nodes) ** 2
        for size, limit, what in (
            (len(own_nodes), MAX_NODES, "steps in a procedure, counting repeats"),
            (self._runs, MAX_RUNS, "runs to learn from"),
            (self._pairs, MAX_PAIRS, "for variants x steps x steps, summed over the procedures"),
        ):
            if size > limit:
                raise PregoError(f"{place}: over the limit of {limit:,} {what}")


def check_size(runs: Sequence[Run], stated: StatedRules, file: Path) -> None:
    """`file` holds the `stated` rules."""
    size = Size()
    for run in runs:
        size.add_run(f"run '{run.run}'", run)
    for name, procedure in stated.procedures.items():
        nodes = ((step, times) for step, rule in procedure.steps.items() for times in range(rule.nodes))
        size.add(f"{file}: {name}", name, nodes, procedure.variants)
