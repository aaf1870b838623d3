"""One cycle's way through one graph: what is done, what is owed, and what a next step would break."""

from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np

from prego_edge.core.events import MistakeKind
from prego_edge.core.graph.budget import (
    ABSENCE_SHARE,
    CERTAIN,
    ORDER_SHARE,
    PRESENCE_SHARE,
    omitting,
    rule_score,
)
from prego_edge.core.graph.graph import Graph, Mask, Values
from prego_edge.core.graph.habit import LATEST


@dataclass(frozen=True)
class Violation:
    """The worst that the graph has against a step. It is a mistake only if the score is high enough."""

    score: float = 0.0
    kind: MistakeKind = "unexpected"
    # The nodes that were skipped, are missing, or that the step should have preceded.
    nodes: tuple[int, ...] = ()


@dataclass(frozen=True)
class Assessment:
    """What a step would be, in this build."""

    step: str
    node: int | None = None
    rework: bool = False
    finding: Violation = Violation()


@dataclass
class TrackerState:
    """A build's whole state, as plain data."""

    procedure: str
    variant: str | None
    last: str | None = None
    clock: int = 0
    advanced: int = 0  # the clock at the last new node
    surprise: float = 0.0  # the sum of its scores
    alarmed: bool = False
    disorder: float = 0.0  # evidence of the orders broken since the last alarm
    latest: list[int] = field(default_factory=list)  # the last few new steps, as the habit numbers them
    done: dict[int, int] = field(default_factory=dict)  # node: the clock when it was last done
    reported: set[int] = field(default_factory=set)  # not done, and already the subject of an alarm
    hidden: set[int] = field(default_factory=set)  # may have been done in a gap
    unseen: set[int] = field(default_factory=set)  # taken as done, because the work went on
    repairs: dict[str, set[int]] = field(default_factory=dict)  # mistake: the nodes to do, or do again


class GraphTracker:
    def __init__(self, graph: Graph, trail: TrackerState | None = None) -> None:
        self.graph = graph
        self.trail = trail or TrackerState(graph.procedure, graph.variant)
        self._times = np.zeros(len(graph.nodes), int)
        self._times[list(self.trail.done)] = list(self.trail.done.values())

    def consider(self, step: str, *, commanded: bool = False) -> Assessment:
        graph = self.graph
        nodes = graph.occurrences.get(step, [])
        if step == self.trail.last and step not in graph.counted:
            return Assessment(step, rework=True)
        if step in graph.others_parts and (commanded or not nodes):
            return Assessment(step, finding=Violation(CERTAIN))
        if not nodes:
            return Assessment(step, finding=Violation(rule_score(graph.foreign, PRESENCE_SHARE)))
        left = (node for node in nodes if node not in self.trail.done)
        new = min(left, key=self.trail.unseen.__contains__, default=None)
        onward = self._once_more(step, nodes[-1]) if new is None else self._onward(step, new)
        return self._rework(step, nodes, onward) or onward

    def take(self, move: Assessment, mistake: str | None = None) -> list[str]:
        """Record a step, as the mistake of that name if it is one. Returns the mistakes that it resolves."""
        trail, node, finding = self.trail, move.node, move.finding
        trail.last = move.step
        trail.surprise += finding.score
        trail.alarmed |= mistake is not None
        if node is None or (mistake and finding.kind == "unexpected" and self.graph.cost_if_present[node]):
            return []
        trail.clock += 1
        if node not in trail.done:
            self._advance(node)
            if not mistake:
                trail.latest[:] = [*trail.latest, *np.flatnonzero(self.graph.habit_nodes == node).tolist()][
                    -LATEST:
                ]
        trail.done[node] = self._times[node] = trail.clock
        resolved = [name for name in list(trail.repairs) if self._repair(name, node)]
        if mistake and finding.nodes:
            trail.disorder = 0.0
            trail.repairs.setdefault(mistake, set()).update(finding.nodes)
            if finding.kind == "skipped":
                trail.reported.update(finding.nodes)
                trail.repairs[mistake].add(node)
        return [name for name in resolved if name not in trail.repairs]

    def calls_for(self, move: Assessment) -> bool:
        """Whether the move goes on with the last step, is owed as rework, or is new and in its place."""
        is_new = move.node is not None and move.node not in self.trail.done
        is_owed = any(move.node in nodes for nodes in self.trail.repairs.values())
        goes_on = move.step == self.trail.last and move.step not in self.graph.counted
        return goes_on or is_owed or (is_new and move.finding.score <= self.graph.threshold)

    def starts_over(self, move: Assessment) -> bool:
        """Whether most of the work is done, and the move as rework would have all of it done again."""
        done, reported = list(self.trail.done), self.trail.reported
        is_late = move.node in reported and len(done) > len(reported)
        return is_late and bool(self.graph.follows[done, move.node].all())

    def lose_sight(self) -> None:
        self.trail.hidden.update(_indices(self._ahead()))

    def ending(self) -> Violation:
        """What the graph has against ending here."""
        absence = self._absence()
        missing = self._undone() & (absence > 0)
        return Violation(rule_score(omitting(absence[missing]), ABSENCE_SHARE), "missing", _indices(missing))

    def unseen(self) -> tuple[str, ...]:
        """The required steps that only a gap can account for."""
        return self._names(self._mask(self.trail.hidden | self.trail.unseen) & (self._absence() > 0))

    def remaining(self) -> tuple[str, ...]:
        return self._names(self._ahead() & (self._absence() > 0))

    def may_be_complete(self) -> bool:
        return not self._absence()[self._undone()].any()

    def due(self) -> tuple[str, ...]:
        """The steps that could come next: required ones if any are left, else optional ones."""
        ahead = self._ahead()
        ready = ahead & (self.graph.cost_if_present == 0) & ~(self.graph.follows & ahead).any(axis=1)
        too_late = self.graph.binding[self._times > 0].any(axis=0)
        return self._names(ready & (self._absence() > 0)) or self._names(ready & ~too_late)

    def owed(self) -> tuple[str, ...]:
        """The rework that could come next."""
        owed = self._mask({node for nodes in self.trail.repairs.values() for node in nodes})
        return self._names(owed & ~(self.graph.follows & owed).any(axis=1))

    def _onward(self, step: str, node: int) -> Assessment:
        if node in self.trail.reported:
            return Assessment(step, node, rework=True)
        graph, undone = self.graph, self._undone()
        is_first = node == graph.occurrences[step][0]
        findings = (
            Violation(
                rule_score(graph.cost_if_present[node], PRESENCE_SHARE),
                "unexpected" if is_first else "repeated",
            ),
            self._early(node, undone),
            self._late(node),
            self._unusual(step, undone) if is_first else Violation(),
        )
        if findings[0].score > graph.threshold:
            return Assessment(
                step, node, finding=findings[0]
            )  # it has no place, so its order is beside the point
        worst = max(findings, key=lambda finding: finding.score)
        return Assessment(step, node, finding=worst if worst.score else Violation())

    def _once_more(self, step: str, node: int) -> Assessment:
        surplus = self.graph.cost_of_repeat[step]
        finding = Violation(rule_score(surplus, PRESENCE_SHARE), "repeated") if surplus else self._late(node)
        return Assessment(step, node, finding=finding)

    def _early(self, node: int, undone: Mask) -> Violation:
        """The node's prerequisites are late, or will never come: whichever is likelier counts."""
        graph = self.graph
        skipped = np.flatnonzero(graph.follows[node] & undone)
        if not len(skipped):
            return Violation()
        needs = graph.needs[node, skipped]
        # The longer a step has been overdue, the more orders it breaks.
        overdue = graph.order[:, skipped][self._times > 0].sum(axis=0) + graph.order[node, skipped]
        late = rule_score(self.trail.disorder + np.minimum(overdue, needs).sum(), ORDER_SHARE)
        never = rule_score(omitting(needs), ABSENCE_SHARE)
        return Violation(min(late, never), "skipped", tuple(skipped.tolist()))

    def _late(self, node: int) -> Violation:
        broken = self._overtaken(node)
        if not broken.any():
            return Violation()
        score = rule_score(self.trail.disorder + broken.sum(), ORDER_SHARE)
        return Violation(score, "out_of_order", _indices(broken > 0))

    def _unusual(self, step: str, undone: Mask) -> Violation:
        habit, nodes = self.graph.habit, self.graph.habit_nodes
        if not habit or step not in habit.index or step in self.graph.stated:
            return Violation()
        number, ahead = habit.index[step], undone[nodes] & (nodes >= 0)
        score = habit.score(habit.oddness(number, ahead, self.trail.latest))
        if score <= self.graph.threshold:
            return Violation(score)
        lacking, overtaker = habit.culprits(number, ahead, self.trail.latest)
        if overtaker is None:
            return Violation(score, "skipped", (int(nodes[lacking]),))
        return Violation(score, "out_of_order", (int(nodes[overtaker]),))

    def _overtaken(self, node: int) -> Values:
        """For each node that is done, the evidence that this one belonged before it."""
        return np.where(self._times > 0, self.graph.order[:, node], 0)

    def _rework(self, step: str, nodes: list[int], onward: Assessment) -> Assessment | None:
        """The step as a second go at a node, if a repair asks for that or its prerequisite was just done."""
        trail = self.trail
        blameless = onward.finding.score <= self.graph.threshold
        done = [node for node in nodes if node in trail.done]
        is_new = blameless and onward.node not in trail.done
        required = onward.node if is_new and self.graph.cost_if_missing[onward.node] else None
        for owed in trail.repairs.values():
            for node in filter(owed.__contains__, done):
                if self._waits(node, owed & trail.reported):
                    continue  # it repairs nothing until the skipped step is done
                if required is None:
                    is_rework = not (blameless and self._waits(node, owed))
                else:
                    # A later occurrence that is due comes first, or its absence would be a second alarm.
                    is_rework = self._waits(required, owed) and self.graph.follows[node, self._times.argmax()]
                if is_rework:
                    return Assessment(step, node, rework=True)
        if is_new or (onward.finding.score == CERTAIN and not trail.alarmed):
            return None
        for node in done:
            renewed = self._times > max(trail.done[node], trail.advanced - 1)
            if (renewed & (self.graph.order[node] > 0)).any():
                return Assessment(step, node, rework=True)
        return None

    def _advance(self, node: int) -> None:
        trail = self.trail
        trail.advanced = trail.clock
        if node not in trail.reported:
            trail.disorder += float(np.nan_to_num(self._overtaken(node), posinf=0).sum())
        for nodes in (trail.reported, trail.hidden, trail.unseen):
            nodes.discard(node)
        if trail.hidden:
            # What it needs was done in the gap. What needs it was not, unless this is a later occurrence.
            trail.unseen |= trail.hidden.intersection(_indices(self.graph.follows[node]))
            trail.hidden -= trail.unseen
            if trail.hidden.isdisjoint(self.graph.occurrences[self.graph.nodes[node]]):
                trail.hidden.difference_update(_indices(self.graph.follows[:, node]))

    def _repair(self, mistake: str, node: int) -> bool:
        """Work that rests on a faulty step has to be done again. Work that does not is sound."""
        owed = self.trail.repairs[mistake]
        if self._waits(node, owed):
            owed.add(node)
        elif not self.graph.follows[node, list(owed & self.trail.reported)].any():
            owed.discard(node)
        if not owed:
            del self.trail.repairs[mistake]
        return not owed

    def _waits(self, node: int, owed: set[int]) -> bool:
        others = owed.difference(self.graph.occurrences[self.graph.nodes[node]])
        return bool(self.graph.binding[node, list(others)].any())

    def _absence(self) -> Values:
        """An optional step with a stated count, once begun, has to reach that count."""
        absence = self.graph.cost_if_missing.copy()
        for step, least in self.graph.counted.items():
            nodes = self.graph.occurrences.get(step, [])
            if nodes and nodes[0] in self.trail.done:
                absence[nodes[:least]] = np.inf
        return absence

    def _ahead(self) -> Mask:
        """The nodes that nothing accounts for yet."""
        return (self._times == 0) & ~self._mask(self.trail.reported | self.trail.unseen)

    def _undone(self) -> Mask:
        """Those of them that no gap can have hidden."""
        return self._ahead() & ~self._mask(self.trail.hidden)

    def _names(self, nodes: Mask) -> tuple[str, ...]:
        return self.graph.names(_indices(nodes))

    def _mask(self, nodes: Collection[int]) -> Mask:
        mask = np.zeros(len(self._times), bool)
        if nodes:
            mask[list(nodes)] = True
        return mask


def _indices(mask: Mask) -> tuple[int, ...]:
    return tuple(np.flatnonzero(mask).tolist())
