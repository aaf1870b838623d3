"""The task graph of one procedure or variant: learned evidence, overruled by what is stated."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from prego_edge.core.graph import budget
from prego_edge.core.graph.habit import Habit
from prego_edge.core.graph.stated import DEFAULT_BUDGET

Mask = NDArray[np.bool_]
Values = NDArray[np.float64]
# A set of nodes. For what is asked at every step, one call into numpy would cost more than the answer.
Bits = int

MOST_REMEMBERED = 20_000  # scores of habit, in each graph


@dataclass(frozen=True, eq=False)
class Graph:
    """A node is one occurrence of a step: a step that is done twice has two. Nodes are in the usual order.

    Evidence is in nats, and infinite for a stated rule.
    """

    procedure: str
    variant: str | None
    nodes: Sequence[str]
    # [b, a]: evidence that a precedes b where both occur, and that b does not occur without a.
    order: Values
    needs: Values
    # Evidence against a cycle that has the node, and against one that ends without it.
    cost_if_present: Values
    cost_if_missing: Values
    # A cycle that has these nodes is complete.
    usual: Mask
    # Evidence against doing a step more often than it has nodes, and against another procedure's step.
    cost_of_repeat: Mapping[str, float]
    foreign: float
    # Steps that belong to other variants only.
    others_parts: frozenset[str]
    # The steps of which each report counts, and their least number.
    counted: Mapping[str, int]
    # Evidence against going back to a step, by the number of steps begun since. Further back is a repeat.
    cost_of_return: Mapping[str, tuple[float, ...]]
    # Steps that have no fixed place, and those that are stated to go back and forth with each step.
    anytime: frozenset[str]
    partners: Mapping[str, frozenset[str]] = field(default_factory=dict)
    # Steps that the engineer has ruled on, so that neither habit nor a language model has a say.
    stated: frozenset[str] = frozenset()
    habit: Habit | None = None
    alarm_budget: float = DEFAULT_BUDGET

    @cached_property
    def threshold(self) -> float:
        """A score above this is a mistake."""
        return budget.threshold(self.alarm_budget)

    @cached_property
    def occurrences(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for node, step in enumerate(self.nodes):
            found.setdefault(step, []).append(node)
        return found

    @cached_property
    def follows(self) -> Mask:
        """[b, a]: b has never been done without a before it."""
        return self.needs > 0

    @cached_property
    def earlier(self) -> list[Bits]:
        """For each node, those that it follows."""
        return list(map(bits_of, self.follows))

    @cached_property
    def later(self) -> list[Bits]:
        """For each node, those that belong after it."""
        return list(map(bits_of, self.order.T > 0))

    @cached_property
    def binding(self) -> Mask:
        """[b, a]: b before a is a mistake on that evidence alone."""
        return self.order > budget.enough_evidence(self.alarm_budget, budget.ORDER_SHARE)

    @cached_property
    def required(self) -> Mask:
        """Ending without this node is a mistake on that evidence alone."""
        return self.cost_if_missing > budget.enough_evidence(self.alarm_budget, budget.ABSENCE_SHARE)

    @cached_property
    def forbidden(self) -> Mask:
        """Doing this node is a mistake, wherever it comes."""
        is_others = np.array([step in self.others_parts for step in self.nodes], bool)
        return is_others | (
            self.cost_if_present > budget.enough_evidence(self.alarm_budget, budget.PRESENCE_SHARE)
        )

    @cached_property
    def direct(self) -> Mask:
        """[b, a]: a belongs before b, and no step that every cycle has lies between them."""
        before = (self.order > 0) & ~(self.forbidden[:, None] | self.forbidden)
        links = before.astype(np.float32)
        return before & (links[:, self.usual] @ links[self.usual] == 0)

    def return_cost(self, step: str, begun_since: Collection[str]) -> float | None:
        """Against going back to a step that is done. None where that is no return, but a repeat."""
        costs, since = self.cost_of_return.get(step, ()), set(begun_since) - self.anytime
        if step in self.anytime and costs[:1] == (0,):
            return 0.0
        if step in self.partners and since <= self.partners[step]:
            return 0.0
        return costs[len(since)] if len(since) < len(costs) else None

    @cached_property
    def habit_nodes(self) -> NDArray[np.int_]:
        """The node of each step as the habit numbers them, or -1 where it has no say."""
        steps = self.habit.index if self.habit else ()
        return np.array([*(-1 if step in self.stated else self.occurrences[step][0] for step in steps), -1])

    @cached_property
    def habit_numbers(self) -> dict[int, int]:
        """The habit's number for each node on which it has a say."""
        return {node: number for number, node in enumerate(self.habit_nodes.tolist()) if node >= 0}

    def habit_score(self, node: int, undone: Bits, latest: Sequence[int]) -> float:
        """Only the node's neighbours count, and cycle after cycle has those in the same few states."""
        if not self.habit or node not in self.habit_numbers:
            return 0.0
        before, overtakers = self._habit_neighbours[node]
        key = (node, undone & before, *filter(overtakers.__contains__, latest))
        if (score := self._habit_scores.get(key)) is None:
            if len(self._habit_scores) >= MOST_REMEMBERED:
                self._habit_scores.clear()
            oddness = self.habit.oddness(self.habit_numbers[node], self.habit_mask(undone), latest)
            score = self._habit_scores[key] = self.habit.score(oddness)
        return score

    def habit_mask(self, nodes: Bits) -> Mask:
        """The nodes as the habit numbers them."""
        return self.mask(nodes)[self.habit_nodes] & (self.habit_nodes >= 0)

    @cached_property
    def _habit_neighbours(self) -> dict[int, tuple[Bits, frozenset[int]]]:
        """For each node, the nodes that some run did just before it, and the steps that one did later."""
        assert self.habit
        nodes, places, found = self.habit_nodes, self.habit.places, {}
        for node, number in self.habit_numbers.items():
            before = nodes[self.habit.before[number]]
            later = np.flatnonzero((places > places[number]).any(axis=1))
            found[node] = as_bits(set(before[before >= 0].tolist())), frozenset(later.tolist())
        return found

    @cached_property
    def _habit_scores(self) -> dict[tuple[int, ...], float]:
        return {}

    def mask(self, nodes: Bits) -> Mask:
        packed = np.frombuffer(nodes.to_bytes(len(self.nodes) // 8 + 1, "little"), np.uint8)
        return np.unpackbits(packed, count=len(self.nodes), bitorder="little").view(bool)

    def names(self, nodes: Iterable[int]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.nodes[node] for node in nodes))


def as_bits(nodes: Iterable[int]) -> Bits:
    return sum(1 << node for node in nodes)


def bits_of(mask: Mask) -> Bits:
    return int.from_bytes(np.packbits(mask, bitorder="little").tobytes(), "little")
