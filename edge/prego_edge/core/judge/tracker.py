"""One unit's way through one graph: what is done, what is owed, and what a next step would break."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from prego_edge.core.events import MistakeKind
from prego_edge.core.graph.budget import (
    ABSENCE_SHARE,
    CERTAIN,
    MOST_LEARNED,
    ORDER_SHARE,
    PRESENCE_SHARE,
    omitting,
    rule_score,
)
from prego_edge.core.graph.graph import Bits, Graph, Mask, Values, as_bits
from prego_edge.core.graph.habit import LATEST
from prego_edge.core.judge.tracker_state import TrackerState


class Violation(NamedTuple):
    """The worst that the graph has against a step. It is a mistake only if the score is high enough."""

    score: float = 0.0
    kind: MistakeKind = "unexpected"
    # The nodes that were skipped, are missing, or that the step should have preceded.
    nodes: tuple[int, ...] = ()


NO_VIOLATION = Violation()


class Assessment(NamedTuple):
    """What a step would be, on this unit."""

    step: str
    node: int | None = None
    rework: bool = False  # its place in the order is not judged
    violation: Violation = NO_VIOLATION


class GraphTracker:
    def __init__(self, graph: Graph, state: TrackerState | None = None) -> None:
        self.graph = graph
        self.state = state or TrackerState(graph.procedure, graph.variant, list(graph.nodes))
        self._times = np.zeros(len(graph.nodes), int)
        self._times[list(self.state.done)] = list(self.state.done.values())
        self._to_do = (1 << len(graph.nodes)) - 1 - as_bits(self.state.done)

    def assess(self, step: str, *, commanded: bool = False, fitted: bool = False) -> Assessment:
        """`commanded`: the variant was named. `fitted`: a part was added, so it is no second go at a step."""
        graph = self.graph
        nodes = graph.occurrences.get(step, [])
        if step == self.state.last and step not in graph.counted and not fitted:
            return Assessment(step, rework=True)
        if step in graph.others_parts and (commanded or not nodes):
            return Assessment(step, violation=Violation(CERTAIN))
        if not nodes:
            return Assessment(step, violation=Violation(rule_score(graph.foreign, PRESENCE_SHARE)))
        new = self._next_of(nodes)
        onward = self._once_more(step, nodes[-1]) if new is None else self._onward(step, new)
        if fitted:
            return Assessment(step, new, rework=True) if new in self.state.owed_nodes else onward
        # Only a step that has been done can be done again.
        return onward if len(nodes) == 1 and new is not None else self._rework(step, nodes, onward) or onward

    def take(self, assessment: Assessment, mistake: str | None = None) -> list[str]:
        """Record a step, as the mistake of that name if it is one. Returns the mistakes that it resolves."""
        state, node, violation = self.state, assessment.node, assessment.violation
        state.last = assessment.step
        state.surprise += violation.score
        state.alarmed |= mistake is not None
        if node is None or (mistake and violation.kind == "unexpected" and self.graph.cost_if_present[node]):
            return []
        state.clock += 1
        if node not in state.done:
            self._advance(node, assessment.rework)
            if not mistake and node in self.graph.habit_numbers:
                state.latest.append(self.graph.habit_numbers[node])
                del state.latest[:-LATEST]
            self._to_do ^= 1 << node
        state.done[node] = self._times[node] = state.clock
        if not (mistake or state.repairs):
            return []
        resolved = [name for name in list(state.repairs) if self._repair(name, node)]
        if mistake and violation.nodes:
            state.disorder = 0.0
            is_skip = violation.kind == "skipped"
            self.blame(
                mistake, violation.nodes if is_skip else (), redo=[node] if is_skip else violation.nodes
            )
        return [name for name in resolved if name not in state.repairs]

    def hide(self, step: str, most: int | None = None) -> None:
        """The step may have been done out of sight, that many times."""
        state = self.state
        accounted = state.done.keys() | state.reported | state.unseen
        state.hidden.update(
            [node for node in self.graph.occurrences.get(step, []) if node not in accounted][:most]
        )

    def blame(self, mistake: str | None, absent: Collection[int], redo: Collection[int] = ()) -> None:
        """These nodes are the subject of an alarm. Doing them, and those of `redo`, resolves it."""
        state = self.state
        state.reported.update(absent)
        state.hidden.difference_update(absent)
        state.unseen.difference_update(absent)
        if mistake and (absent or redo):
            state.repairs.setdefault(mistake, set()).update(absent, redo)

    def undo(self, node: int) -> None:
        del self.state.done[node]
        self._times[node] = 0
        self._to_do |= 1 << node

    def take_back(self, step: str) -> None:
        """The latest go at the step did not do it. Its alarm is out already."""
        if done := [node for node in self.graph.occurrences.get(step, []) if node in self.state.done]:
            self.undo(done[-1])
            self.blame(None, done[-1:])

    def overtakers(self, node: int) -> list[int]:
        """The nodes that are done, and belong after this one. The earliest comes first."""
        return sorted(indices(self._overtaken(node) > 0), key=self.state.done.__getitem__)

    def skipped_by(self, node: int) -> Violation:
        """What the graph has against a node that is done, now that more is known of its prerequisites."""
        return self._early(node, self._undone())

    def ending(self) -> Violation:
        """What the graph has against ending here."""
        absence = self._cost_if_missing()
        missing = self.graph.mask(self._undone()) & (absence > 0)
        return Violation(rule_score(omitting(absence[missing]), ABSENCE_SHARE), "missing", indices(missing))

    def unseen(self) -> tuple[str, ...]:
        """The required steps that only a gap can account for."""
        return self._names(self._mask(self.state.hidden | self.state.unseen) & (self._cost_if_missing() > 0))

    def remaining(self) -> tuple[str, ...]:
        return self._names(self._ahead() & (self._cost_if_missing() > 0))

    def lacking(self) -> int:
        """How many steps are left, counting each screw."""
        return int(np.count_nonzero(self._ahead() & (self._cost_if_missing() > 0)))

    def due(self) -> tuple[str, ...]:
        """The steps that could come next: required ones if any are left, else optional ones."""
        ahead = self._ahead()
        ready = ahead & (self.graph.cost_if_present == 0) & ~(self.graph.follows & ahead).any(axis=1)
        too_late = self.graph.binding[self._times > 0].any(axis=0)
        return self._names(ready & (self._cost_if_missing() > 0)) or self._names(ready & ~too_late)

    def owed(self) -> tuple[str, ...]:
        """The rework that could come next."""
        owed = self._mask(self.state.owed_nodes)
        return self._names(owed & ~(self.graph.follows & owed).any(axis=1))

    def _next_of(self, nodes: list[int]) -> int | None:
        """The first that is not done. One that was taken as done comes last."""
        unseen = None
        for node in nodes:
            if node not in self.state.done:
                if node not in self.state.unseen:
                    return node
                unseen = node if unseen is None else unseen
        return unseen

    def _onward(self, step: str, node: int) -> Assessment:
        if node in self.state.reported:
            return Assessment(step, node, rework=True)
        graph, undone = self.graph, self._undone()
        worst = NO_VIOLATION
        if cost := graph.cost_if_present[node]:
            is_first = node == graph.occurrences[step][0]
            worst = Violation(rule_score(cost, PRESENCE_SHARE), "unexpected" if is_first else "repeated")
        if worst.score <= graph.threshold:  # or else it has no place, and its order is beside the point
            for other in self._early(node, undone), self._late(node), self._unusual(node, undone):
                worst = other if other.score > worst.score else worst
        return Assessment(step, node, False, worst)

    def _once_more(self, step: str, node: int) -> Assessment:
        begun = list(self.state.done)
        cost = self.graph.return_cost(step, self.graph.names(begun[begun.index(node) + 1 :]))
        if cost is not None:
            return Assessment(step, node, violation=Violation(rule_score(cost, PRESENCE_SHARE), "repeated"))
        surplus = self.graph.cost_of_repeat[step]
        violation = (
            Violation(rule_score(surplus, PRESENCE_SHARE), "repeated") if surplus else self._late(node)
        )
        return Assessment(step, node, violation=violation)

    def _early(self, node: int, undone: Bits) -> Violation:
        """The node's prerequisites are late, or will never come: whichever is likelier counts."""
        graph = self.graph
        if not graph.earlier[node] & undone:
            return NO_VIOLATION
        skipped = np.flatnonzero(graph.mask(graph.earlier[node] & undone))
        needs = graph.needs[node, skipped]
        # The longer a step has been overdue, the more orders it breaks.
        overdue = graph.order[:, skipped][self._times > 0].sum(axis=0) + graph.order[node, skipped]
        late = rule_score(self.state.disorder + np.minimum(overdue, needs).sum(), ORDER_SHARE)
        never = rule_score(omitting(needs), ABSENCE_SHARE)
        return Violation(min(late, never), "skipped", tuple(skipped.tolist()))

    def _late(self, node: int) -> Violation:
        if not self._is_overtaken(node):
            return NO_VIOLATION
        broken = self._overtaken(node)
        score = rule_score(self.state.disorder + broken.sum(), ORDER_SHARE)
        return Violation(score, "out_of_order", indices(broken > 0))

    def _unusual(self, node: int, undone: Bits) -> Violation:
        graph, latest = self.graph, self.state.latest
        score = graph.habit_score(node, undone, latest)
        if not graph.habit or score <= graph.threshold:
            return Violation(score) if score else NO_VIOLATION
        nodes = graph.habit_nodes
        lacking, overtaker = graph.habit.culprits(graph.habit_numbers[node], graph.habit_mask(undone), latest)
        if overtaker is None:
            return Violation(score, "skipped", (int(nodes[lacking]),))
        return Violation(score, "out_of_order", (int(nodes[overtaker]),))

    def _is_overtaken(self, node: int) -> bool:
        later = self.graph.later[node]
        return later & self._to_do != later

    def _overtaken(self, node: int) -> Values:
        """For each node that is done, the evidence that this one belonged before it."""
        return np.where(self._times > 0, self.graph.order[:, node], 0)

    def _rework(self, step: str, nodes: list[int], onward: Assessment) -> Assessment | None:
        """The step as a second go at a node, if a repair asks for that or its prerequisite was just done."""
        state = self.state
        blameless = onward.violation.score <= self.graph.threshold
        done = [node for node in nodes if node in state.done]
        is_new = blameless and onward.node not in state.done
        required = onward.node if is_new and self.graph.cost_if_missing[onward.node] else None
        for owed in state.repairs.values():
            for node in filter(owed.__contains__, done):
                if self._waits(node, owed & state.reported):
                    continue  # it repairs nothing until the skipped step is done
                if required is None:
                    is_rework = not (blameless and self._waits(node, owed))
                else:
                    # A later occurrence that is due comes first, or its absence would be a second alarm.
                    is_rework = self._waits(required, owed) and self.graph.follows[node, self._times.argmax()]
                if is_rework:
                    return Assessment(step, node, rework=True)
        if is_new or (onward.violation.score == CERTAIN and not state.alarmed):
            return None
        for node in done:
            renewed = self._times > max(state.done[node], state.advanced - 1)
            if (renewed & (self.graph.order[node] > 0)).any():
                return Assessment(step, node, rework=True)
        return None

    def _advance(self, node: int, rework: bool) -> None:
        state = self.state
        state.advanced = state.clock
        if not rework and self._is_overtaken(node):
            state.disorder += float(np.nan_to_num(self._overtaken(node), posinf=0).sum())
        for nodes in (state.reported, state.hidden, state.unseen):
            nodes.discard(node)
        if state.hidden:
            # What it needs was done in the gap. What needs it was not, unless this is a later occurrence.
            state.unseen |= state.hidden.intersection(indices(self.graph.follows[node]))
            state.hidden -= state.unseen
            if state.hidden.isdisjoint(self.graph.occurrences[self.graph.nodes[node]]):
                state.hidden.difference_update(indices(self.graph.follows[:, node]))

    def _repair(self, mistake: str, node: int) -> bool:
        """Work that rests on a faulty step has to be done again. Work that does not is sound."""
        owed = self.state.repairs[mistake]
        if self._waits(node, owed):
            owed.add(node)
        elif not self.graph.follows[node, list(owed & self.state.reported)].any():
            owed.discard(node)
        if not owed:
            del self.state.repairs[mistake]
        return not owed

    def _waits(self, node: int, owed: set[int]) -> bool:
        others = owed.difference(self.graph.occurrences[self.graph.nodes[node]])
        return bool(self.graph.binding[node, list(others)].any())

    def _cost_if_missing(self) -> Values:
        """An optional step with a count, once begun, has to reach that count."""
        absence = self.graph.cost_if_missing.copy()
        for step, least in self.graph.counted.items():
            nodes = self.graph.occurrences.get(step, [])
            if nodes and nodes[0] in self.state.done:
                absence[nodes[:least]] = np.inf if step in self.graph.stated else MOST_LEARNED
        return absence

    def _ahead(self) -> Mask:
        """The nodes that nothing accounts for yet."""
        return (self._times == 0) & ~self._mask(self.state.reported | self.state.unseen)

    def _undone(self) -> Bits:
        """Those of them that no gap can have hidden."""
        state = self.state
        if state.reported or state.unseen or state.hidden:
            return self._to_do & ~as_bits(state.reported | state.unseen | state.hidden)
        return self._to_do

    def _names(self, nodes: Mask) -> tuple[str, ...]:
        return self.graph.names(indices(nodes))

    def _mask(self, nodes: Collection[int]) -> Mask:
        mask = np.zeros(len(self._times), bool)
        if nodes:
            mask[list(nodes)] = True
        return mask


def indices(mask: Mask) -> tuple[int, ...]:
    return tuple(np.flatnonzero(mask).tolist())
