"""What was learned about a procedure and each of its steps, in words."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import yaml

from prego_edge.core.graph.budget import ORDER_SHARE, enough_evidence
from prego_edge.core.graph.rules import Procedure
from prego_edge.core.wording import counted

NOTE = "#:"  # marks a comment as written by PREGO
MOST_VARIANTS = 12
MOST_NAMED = 4


class Notes:
    def __init__(self, procedure: Procedure) -> None:
        self._procedure = procedure
        self._tally = procedure.learner.tally
        self._graph = replace(procedure.learner.graph(None), alarm_budget=procedure.graph().alarm_budget)
        self._either_way = self._tally.either_way
        follows = self._graph.follows.astype(np.float32)
        self._direct = self._graph.follows & (follows @ follows == 0)
        self._variants: dict[str | None, set[str]] = {}
        for run in procedure.examples:
            self._variants.setdefault(run.variant, set()).update(run.names)

    def on_procedure(self) -> Iterator[str]:
        if self._tally.runs:
            enough = enough_evidence(self._graph.alarm_budget, ORDER_SHARE)
            yield f"Learned from {describe(self._procedure)}."
            yield f"The evidence of the orders that a cycle breaks adds up; {enough:.1f} is an alarm."
        if variants := [name for name in self._variants if name]:
            yield f"Variants in the runs: {flow(variants)}"

    def on_step(self, step: str) -> Iterator[str]:
        graph, tally = self._graph, self._tally
        if step not in graph.occurrences:
            return
        first, *_ = nodes = graph.occurrences[step]
        variants = [name for name, steps in self._variants.items() if step in steps]
        is_part = None not in variants and len(variants) < len(self._variants)
        role = "required" if graph.required[first] else "usual" if graph.usual[first] else "optional"
        if is_part:
            role = (
                f"variants {flow(variants)}"
                if len(variants) <= MOST_VARIANTS
                else f"{len(variants)} variants"
            )
        yield f"In {tally.having[first]:.0f} of {counted(tally.runs, 'run')} ({role}), {self._times(nodes)}."
        if len(earlier := np.flatnonzero(self._direct[first])):
            evidence = "evidence " + ", ".join(f"{graph.order[first, node]:.1f}" for node in earlier)
            strength = "enforced" if graph.binding[first, earlier].all() else "may be chance"
            yield f"after: {flow(graph.names(earlier))}  {NOTE} {evidence}: {strength}"
        if free := graph.names(np.flatnonzero(self._either_way[first])):
            others = flow(free) if len(free) <= MOST_NAMED else f"{len(free)} other steps"
            yield f"In either order with {others}."

    def _times(self, nodes: list[int]) -> str:
        having = self._tally.having[nodes]
        least, most = int((having == having[0]).sum()), len(nodes)
        return "once" if most == 1 else f"{most} times" if least == most else f"{least} to {most} times"


def describe(procedure: Procedure) -> str:
    tally = procedure.learner.tally
    if tally.runs == 1:
        return "1 correct run, whose order is taken as rigid"
    varies = tally.either_way.any()
    return f"{tally.runs:,} correct runs, {'in varying order' if varies else 'all in one order'}"


def flow(value: object) -> str:
    """A value as YAML on one line, quoted wherever its text could be read as structure."""
    items = list(value) if isinstance(value, list | tuple) else [value]
    style = None if "".join(map(str, items)).isprintable() else '"'
    text = yaml.safe_dump(items, default_flow_style=True, default_style=style, allow_unicode=True, width=1e9)
    return text.strip() if isinstance(value, list | tuple) else text.strip()[1:-1]
