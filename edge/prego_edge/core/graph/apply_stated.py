"""Stated rules, laid over a learned graph."""

from collections import Counter
from dataclasses import replace

import numpy as np

from prego_edge.core.graph.graph import Graph, Mask
from prego_edge.core.graph.stated import StatedProcedure, StatedStep


def apply_stated(learned: Graph, stated: StatedProcedure, variants: bool) -> Graph:
    """`variants` says whether the procedure has any, so that a graph without one stands for them all."""
    rules = {step: _in_variant(rule, learned.variant, variants) for step, rule in stated.steps.items()}
    barred = {step for step, rule in rules.items() if rule is None}
    graph = _with_nodes(learned, {step: rule for step, rule in rules.items() if rule is not None})
    surplus = dict(graph.cost_of_repeat)
    for step, rule in rules.items():
        nodes = graph.occurrences.get(step, [])
        if rule is None:
            _excuse(graph, nodes)
            graph.cost_if_present[nodes] = np.inf
        else:
            surplus[step] = _state_presence(graph, nodes, rule, learned.cost_of_repeat.get(step))
    optional = barred | {step for step, rule in rules.items() if rule and rule.optional}
    _lift_orders(graph, stated)
    _state_order(graph, stated, optional)
    stated_parts = {step for step, rule in stated.steps.items() if rule.variants or rule.optional is not None}
    ruled = {
        step for step, rule in stated.steps.items() if rule.has_rules or step not in learned.cost_of_repeat
    }
    others_parts = (graph.others_parts - stated_parts) | barred
    returns = {step: (0.0,) for step, rule in stated.steps.items() if rule.anytime and not rule.count}
    return replace(
        graph,
        cost_of_repeat=surplus,
        cost_of_return={**graph.cost_of_return, **returns},
        anytime=graph.anytime.union(returns),
        partners=stated.partners(),
        others_parts=others_parts,
        stated=frozenset(ruled),
    )


def _in_variant(rule: StatedStep, variant: str | None, variants: bool) -> StatedStep | None:
    """The rule as it applies to one variant; None if that variant must not have the step."""
    if rule.retired:
        return None
    if rule.variants is None or not variants:
        return rule
    if variant is None:
        return rule.model_copy(update={"optional": True})
    if variant not in rule.variants:
        return None
    return rule.model_copy(update={"optional": bool(rule.optional)})


def _with_nodes(graph: Graph, rules: dict[str, StatedStep]) -> Graph:
    """A copy to write to, with the nodes that are stated but in no run."""
    known = Counter(graph.nodes)
    wanted = Counter({step: rule.nodes for step, rule in rules.items()})
    added = list((wanted - known).elements())
    room = (0, len(added))
    return replace(
        graph,
        nodes=[*graph.nodes, *added],
        order=np.pad(graph.order, room),
        needs=np.pad(graph.needs, room),
        cost_if_present=np.pad(graph.cost_if_present, room),
        cost_if_missing=np.pad(graph.cost_if_missing, room),
        usual=np.pad(graph.usual, room),
    )


def _state_presence(graph: Graph, nodes: list[int], rule: StatedStep, surplus: float | None) -> float:
    """State whether and how often a step occurs, and return the evidence against one time too many."""
    in_no_run = surplus is None
    least = rule.count.least if rule.count else 1
    if rule.count or rule.optional is not None:
        graph.cost_if_present[nodes if rule.count else nodes[:1]] = 0
    if rule.optional:
        _excuse(graph, nodes)
    elif rule.count or rule.optional is False or in_no_run:
        graph.cost_if_missing[nodes[:least]] = np.inf
        graph.usual[nodes[:least]] = True
    if not rule.count:
        return np.inf if surplus is None else surplus
    _excuse(graph, nodes[least:])
    if rule.count.most is None:
        return 0.0
    graph.cost_if_present[nodes[rule.count.most :]] = np.inf
    return np.inf


def _excuse(graph: Graph, nodes: list[int]) -> None:
    graph.cost_if_missing[nodes] = 0
    graph.usual[nodes] = False
    graph.needs[:, nodes] = 0


def _lift_orders(graph: Graph, stated: StatedProcedure) -> None:
    """Drop the learned orders that the engineer has replaced or denied."""
    for step, rule in stated.steps.items():
        nodes = graph.occurrences.get(step, [])
        denied = [node for each in rule.may_precede or () for node in graph.occurrences.get(each, [])]
        for evidence in graph.order, graph.needs:
            evidence[np.ix_(nodes, denied)] = 0
            if rule.after is not None or rule.anytime:
                evidence[nodes] = 0
            if rule.anytime:
                evidence[:, nodes] = 0


def _state_order(graph: Graph, stated: StatedProcedure, optional: set[str]) -> None:
    ordered = {step: rule.earlier for step, rule in stated.steps.items() if rule.earlier or rule.after == ()}
    if not ordered:
        return
    steps = {step: i for i, step in enumerate(dict.fromkeys([*graph.nodes, *stated.steps]))}
    direct = np.zeros((len(steps), len(steps)), bool)
    for step, earlier in ordered.items():
        direct[steps[step], [steps[name] for name in earlier if name in steps]] = True
    step_of = [steps[step] for step in graph.nodes]
    after = _closure(direct)[np.ix_(step_of, step_of)]

    # Learned orders that close a circle with stated ones could never be kept.
    circular = _closure(after | (graph.order > 0)).T
    graph.order[circular] = graph.needs[circular] = 0

    # `after` makes its steps required. `must_follow` says nothing of that.
    prerequisites = {each for rule in stated.steps.values() for each in rule.after or ()}
    needed = np.zeros(len(graph.nodes), bool)
    for step, nodes in graph.occurrences.items():
        is_needed = step not in optional and (step in prerequisites or graph.usual[nodes[0]])
        needed[nodes[: graph.counted.get(step, 1)]] = is_needed
    graph.needs[after & needed] = np.inf
    inevitable = (after & needed)[graph.usual].any(axis=0)
    graph.cost_if_missing[inevitable], graph.usual[inevitable] = np.inf, True
    # A step may come round again, as its runs show, unless its count is stated.
    once = [
        node == graph.occurrences[step][0] or step in graph.counted for node, step in enumerate(graph.nodes)
    ]
    graph.order[after & once] = np.inf


def _closure(edges: Mask) -> Mask:
    reach = edges.copy()
    for via in range(len(reach)):
        reach[reach[:, via]] |= reach[via]
    return reach
