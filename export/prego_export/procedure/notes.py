"""What a station enforces of a procedure and each of its steps, in words."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import yaml

from prego_edge.core.graph.graph import Graph
from prego_edge.core.graph.questions import Question, questions
from prego_edge.core.graph.rules import Procedure
from prego_edge.core.wording import counted

NOTE = "#:"  # marks a comment as written by PREGO
MOST_VARIANTS = 12
MOST_NAMED = 4


class Notes:
    """The roles and orders are read from the graphs that judge, so they hold for each variant."""

    def __init__(self, procedure: Procedure) -> None:
        self._procedure, self._learner = procedure, procedure.learner
        self._either_way = self._learner.tally.either_way
        self._graphs = procedure.graphs()
        self._questions: dict[str, list[Question]] = defaultdict(list)
        for question in questions(procedure):
            self._questions[question.later].append(question)

    def on_procedure(self) -> Iterator[str]:
        if self._learner.tally.runs:
            yield f"Learned from {describe(self._procedure)}."
            yield "Breaking one enforced order raises an alarm."
            yield "Of the orders that may be chance, a unit has to break several."
        if variants := list(dict.fromkeys(run.variant for run in self._procedure.examples if run.variant)):
            yield f"Variants in the runs: {flow(variants)}"

    def on_step(self, step: str) -> Iterator[str]:
        if step not in self._learner.steps:
            return
        alike: dict[tuple[str, ...], list[str | None]] = defaultdict(list)
        for graph in self._graphs:
            lines = (_role(graph, step), *_order(graph, step))
            alike[lines].append(graph.variant)
        whole, tally = self._procedure.graph(), self._learner.tally
        nodes = [node for node in whole.occurrences[step] if node < len(tally.having)]
        seen = f"In {tally.having[nodes[0]]:.0f} of {counted(tally.runs, 'run')}"
        if len(alike) == 1:
            ((role, *order),) = alike
            yield from (f"{seen} ({role}), {self._times(step, nodes)}.", *order)
        else:
            yield f"{seen}, {self._times(step, nodes)}."
            for (role, *order), variants in list(alike.items())[:MOST_VARIANTS]:
                yield from (f"In {_variants(variants)}: {role}.", *order)
            if len(alike) > MOST_VARIANTS:
                yield "Its rules differ again in further variants."
        if step in whole.anytime:
            yield "It has no fixed place."
        elif free := whole.names(np.flatnonzero(self._either_way[nodes[0]])):
            others = flow(free) if len(free) <= MOST_NAMED else f"{len(free)} other steps"
            yield f"It has come both before and after {others}."
        for earlier, _ in self._questions[step]:
            answer = flow([earlier])
            yield f"{ask(earlier, step)} Yes: must_follow: {answer}  No: may_precede: {answer}"

    def _times(self, step: str, nodes: list[int]) -> str:
        if (reach := self._learner.returns.reach.get(step)) is not None:
            return f"and people went back to it up to {counted(max(reach, 1), 'step')} later"
        having = self._learner.tally.having[nodes]
        least, most = int((having == having[0]).sum()), len(nodes)
        times = "once" if most == 1 else f"{most} times" if least == most else f"{least} to {most} times"
        return f"{times}, each of which is counted" if step in self._learner.repeats.counted else times


def _role(graph: Graph, step: str) -> str:
    first = graph.occurrences[step][0]
    if graph.forbidden[first]:
        return "not allowed"
    if not graph.required[first]:
        return "usual, but not enforced" if graph.usual[first] else "optional"
    times = int(graph.required[graph.occurrences[step]].sum())
    return "required" if times == 1 else f"required {times} times"


def _order(graph: Graph, step: str) -> Iterator[str]:
    first = graph.occurrences[step][0]
    earlier = np.flatnonzero(graph.direct[first] & graph.follows[first])
    if np.isfinite(graph.order[first, earlier]).any():
        names, enforced = graph.names(earlier), graph.names(earlier[graph.binding[first, earlier]])
        some = f"enforced for {flow(enforced)}; the rest may be chance" if enforced else "may be chance"
        yield f"after: {flow(names)}  {NOTE} {'enforced' if enforced == names else some}"


def _variants(variants: list[str | None]) -> str:
    named = [name for name in variants if name]
    parts = [f"variants {flow(named)}" if len(named) <= MOST_VARIANTS else f"{len(named)} variants"]
    return " and ".join(parts * bool(named) + ["builds of no variant"] * (None in variants))


def ask(earlier: str, later: str) -> str:
    return f"Must {earlier!r} come before {later!r}?"


def describe(procedure: Procedure) -> str:
    tally = procedure.learner.tally
    if tally.runs == 1:
        return "1 correct run, so every other order is a mistake"
    varies = tally.either_way.any()
    return f"{tally.runs:,} correct runs, {'in varying order' if varies else 'all in one order'}"


def flow(value: object) -> str:
    """A value as YAML on one line, quoted wherever its text could be read as structure."""
    items = list(value) if isinstance(value, list | tuple) else [value]
    style = None if "".join(map(str, items)).isprintable() else '"'
    text = yaml.safe_dump(items, default_flow_style=True, default_style=style, allow_unicode=True, width=1e9)
    return text.strip() if isinstance(value, list | tuple) else text.strip()[1:-1]
