"""How the next unit may begin, where nobody announces it."""

from dataclasses import dataclass

from prego_edge.core.graph.graph import Graph
from prego_edge.core.graph.rules import Rules
from prego_edge.core.judge.cycle import Cycle
from prego_edge.core.judge.tracker import GraphTracker


@dataclass(frozen=True)
class Opening:
    rules: Rules
    # Steps that went to the finished unit, but may as well have been the first of the next.
    shared: tuple[str, ...] = ()
    # They went to a repair, or were long ago: the next unit cannot pass on them.
    disputed: bool = False

    @property
    def graphs(self) -> list[Graph]:
        return self.rules.candidates(None, None)

    def builds(self) -> list[GraphTracker]:
        """One for each graph, and one more for each that the shared steps could have begun."""
        begun = [build for graph in self.graphs if self.shared and (build := self._begun(graph))]
        return [*map(GraphTracker, self.graphs), *begun]

    def admits(self, step: str) -> bool:
        return any(
            build.consider(step).finding.score <= build.graph.threshold for build in self._having(step)
        )

    def takes_over(self, cycle: Cycle, step: str, *, timed_out: bool, after_gap: bool) -> bool:
        """Whether the step ends the cycle, and belongs to the next unit."""
        record = cycle.record
        if not record.ends_by_itself or not record.count:
            return False
        if record.commanded:
            return cycle.is_complete() and not cycle.continues_with(step) and self.admits(step)
        if not timed_out and not any(build.may_be_complete() for build in cycle.builds):
            return False
        if cycle.continues_with(step):
            # Were this taken as rework, the next unit's steps would pass for this one's.
            return cycle.starts_over_with(step) and self.admits(step)
        if self.admits(step):
            return True
        # A unit may also show up under way: its beginning was out of sight, or its first step is skipped.
        began_unseen = after_gap and step in self.rules.known
        return cycle.is_complete() and (began_unseen or self._admits_but_for_one(step))

    def sharing(self, step: str, *, disputed: bool) -> "Opening":
        """After one more step that went to the finished unit."""
        for shared in ((*self.shared, step), (step,)):
            opening = Opening(self.rules, shared, disputed)
            if any(map(opening._begun, self.graphs)):
                return opening
        return Opening(self.rules)

    def _admits_but_for_one(self, step: str) -> bool:
        """A counted step is likelier to be one too many."""
        builds = (build for build in self._having(step) if step not in build.graph.counted)
        findings = (build.consider(step).finding for build in builds)
        return any(finding.kind == "skipped" and len(finding.nodes) == 1 for finding in findings)

    def _having(self, step: str) -> list[GraphTracker]:
        return [build for build in self.builds() if step in build.graph.occurrences]

    def _begun(self, graph: Graph) -> GraphTracker | None:
        build = GraphTracker(graph)
        for step in self.shared:
            move = build.consider(step)
            if move.node is None or move.finding.score > graph.threshold:
                return None
            build.take(move)
        if self.disputed:
            build.trail.unseen.update(build.trail.done)
        return build if build.remaining() else None
