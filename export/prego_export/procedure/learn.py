"""A bundle without a recognizer, from step lists."""

from collections import defaultdict
from pathlib import Path

from prego_edge.bundle import writing_bundle
from prego_edge.bundle.runfile import read_numbered_runs
from prego_edge.core.graph.learner import MAX_NODES, Node, nodes_of
from prego_edge.core.graph.rules import Rules
from prego_edge.core.runs import Run
from prego_edge.errors import PregoError
from prego_edge.vision.inference.spec import SPEC
from prego_export.procedure.write import write_procedure

MAX_RUNS = 20_000
MAX_PAIRS = 20_000_000  # 500 variants of 200 steps; a pair of steps takes about 20 bytes in each graph


def learn_bundle(runs: Path, bundle: Path, alarm_budget: float | None = None) -> Rules:
    correct = read_correct_runs(runs)
    if (bundle / SPEC).exists():
        raise PregoError(f"{bundle}: holds a recognizer, which this would discard; name another folder")
    with writing_bundle(bundle, inputs=[runs]) as draft:
        return write_procedure(draft, correct, alarm_budget=alarm_budget, previous=bundle)


def read_correct_runs(path: Path) -> list[Run]:
    """Runs to learn from. The line that goes past a limit is refused before any learning starts."""
    runs = read_numbered_runs(path)
    nodes: dict[str | None, set[Node]] = defaultdict(set)
    variants: dict[str | None, set[str | None]] = defaultdict(set)
    pairs = 0
    for count, (line, run) in enumerate(runs.items(), 1):
        own_nodes, own_variants = nodes[run.procedure], variants[run.procedure]
        pairs -= len(own_variants) * len(own_nodes) ** 2
        own_nodes.update(nodes_of(run, {}))
        own_variants.add(run.variant)
        pairs += len(own_variants) * len(own_nodes) ** 2
        for size, limit, what in (
            (len(own_nodes), MAX_NODES, "steps in a procedure, counting repeats"),
            (count, MAX_RUNS, "runs to learn from"),
            (pairs, MAX_PAIRS, "for variants x steps x steps, summed over the procedures"),
        ):
            if size > limit:
                raise PregoError(f"{path}:{line}: over the limit of {limit:,} {what}")
    return list(runs.values())
