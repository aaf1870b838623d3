"""One cycle, from its first step to its verdict."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from prego_edge.core.anticipation import Forecast, Situation
from prego_edge.core.events import (
    DismissedEvent,
    Event,
    Mistake,
    MistakeEvent,
    Progress,
    Reason,
    ResolvedEvent,
    StepEvent,
    VerdictEvent,
)
from prego_edge.core.graph.budget import CERTAIN
from prego_edge.core.graph.rules import Rules
from prego_edge.core.graph.stated import UNNAMED
from prego_edge.core.judge.mistakes import Mistakes, message
from prego_edge.core.judge.tracker import Assessment, GraphTracker, TrackerState, Violation

MAX_HISTORY = 2000  # steps that a language model is told of


@dataclass
class Record:
    """A cycle's whole state, as plain data."""

    name: str
    # One for each graph that the cycle may still be following, the likeliest first.
    trails: list[TrackerState]
    serial: str | None = None
    variant: str | None = None  # as named at the start
    commanded: bool = False
    ends_by_itself: bool = True
    count: int = 0
    history: list[str] = field(default_factory=list)
    worst: float = 0.0
    paper_rule: bool = False
    mistakes: Mistakes = field(default_factory=Mistakes)
    # How often the camera, and how often a tool, has reported each step.
    sightings: dict[str, int] = field(default_factory=dict)
    signals: dict[str, int] = field(default_factory=dict)

    def verdict(self, at: float | None, reason: Reason, **details: Any) -> VerdictEvent:
        mistakes, variant = self.mistakes, self.known_variant
        return VerdictEvent(
            cycle=self.name,
            at=at,
            result="fail" if mistakes.open else "pass" if reason == "complete" else "unverified",
            reason="open_mistake" if mistakes.open else reason,
            serial=self.serial,
            procedure=self.procedure,
            variant=variant,
            variant_source="commanded" if self.variant else "inferred" if variant else None,
            score=self.worst,
            open=tuple(mistakes.open.values()),
            resolved=tuple(mistakes.resolved),
            dismissed=tuple(mistakes.dismissed),
            **details,
        )

    @property
    def procedure(self) -> str | None:
        """Its name, once only one is left."""
        names = {trail.procedure for trail in self.trails}
        return names.pop() if len(names) == 1 and UNNAMED not in names else None

    @property
    def known_variant(self) -> str | None:
        """As named at the start, or else the only one that is left."""
        left = {(trail.procedure, trail.variant) for trail in self.trails}
        return self.variant or (self.trails[0].variant if len(left) == 1 else None)


class _Judgement(NamedTuple):
    build: GraphTracker
    move: Assessment
    score: float
    alarm: bool

    @property
    def report(self) -> tuple[str, int] | None:
        """Graphs that would report alike all stay in the running."""
        return (self.move.finding.kind, len(self.move.finding.nodes)) if self.alarm else None


class Cycle:
    def __init__(self, rules: Rules, record: Record) -> None:
        self.rules, self.record = rules, record
        self._follow(
            GraphTracker(rules.procedures[each.procedure].graph(each.variant), each) for each in record.trails
        )

    @property
    def build(self) -> GraphTracker:
        """The likeliest one."""
        return self.builds[0]

    def situation(self) -> Situation:
        return Situation(self.record.procedure, self.record.variant, tuple(self.record.history))

    def continues_with(self, step: str) -> bool:
        """Whether the step is new work or rework on this unit, as opposed to the start of the next."""
        return any(build.calls_for(self._consider(build, step)) for build in self.builds)

    def is_complete(self) -> bool:
        return any(not build.remaining() for build in self.builds)

    def starts_over_with(self, step: str) -> bool:
        return all(build.starts_over(self._consider(build, step)) for build in self.builds)

    def is_echo(self, step: str, tool: bool) -> bool:
        """Count a report, and say whether the other source, camera or tool, has already made it."""
        record = self.record
        own, other = (record.signals, record.sightings) if tool else (record.sightings, record.signals)
        is_behind = own.get(step, 0) < other.get(step, 0)
        goes_on = step == self.build.trail.last and step not in self.build.graph.counted
        if step in self.rules.known and (is_behind or not goes_on):
            own[step] = own.get(step, 0) + 1
        return is_behind

    def step(self, step: str, at: float | None, forecast: Forecast | None) -> list[Event]:
        record = self.record
        judged = [self._judge(build, step, forecast) for build in self.builds]
        judged.sort(key=lambda each: (each.alarm, each.score + each.build.trail.surprise))
        best = judged[0]
        kept = [each for each in judged if each.report == best.report]
        self._follow(each.build for each in kept)

        scores = {"graph": best.move.finding.score}
        if forecast and forecast.surprise:
            scores["llm"] = forecast.score(step)
        events: list[Event] = [
            StepEvent(**self._head(at), index=record.count, step=step, score=best.score, scores=scores)
        ]
        record.count += 1
        record.history[:] = [*record.history, step][-MAX_HISTORY:]
        record.worst = max(record.worst, best.score)
        anticipated = forecast.anticipated if forecast else None
        record.paper_rule = anticipated is not None

        name = None
        if best.alarm:
            name, alarm = self._report(replace(best.move.finding, score=best.score), step, at, anticipated)
            events += alarm
        elif step != self.build.trail.last or record.mistakes.ongoing == record.mistakes.stand_in:
            record.mistakes.ongoing = None
        repaired, *_ = [each.build.take(each.move, name) for each in kept]
        resolved = filter(record.mistakes.resolve, repaired)
        return events + [ResolvedEvent(**self._head(at), mistake=name) for name in resolved]

    def unknown_action(self, at: float) -> list[Event]:
        return self._report(Violation(CERTAIN, "unknown_action"), None, at)[1]

    def lose_sight(self) -> None:
        for build in self.builds:
            build.lose_sight()

    def dismiss(self, name: str, reason: str, at: float | None) -> list[Event]:
        self.record.mistakes.dismiss(name, reason)
        for trail in self.record.trails:
            owed = trail.repairs.pop(name, set())
            if name in self.record.mistakes.stood_in:
                # Nobody has vouched for the step whose place it took.
                trail.unseen |= owed & trail.reported
        return [DismissedEvent(**self._head(at), mistake=name, reason=reason)]

    def end(self, at: float | None) -> list[Event]:
        """Close the cycle as a finished unit, of the kind that it falls least short of."""
        shortfalls = [(len(build.ending().nodes), len(build.unseen())) for build in self.builds]
        self._follow(
            build for build, short in zip(self.builds, shortfalls, strict=True) if short == min(shortfalls)
        )
        finding = self.build.ending()
        events: list[Event] = []
        # The paper's rule has no notion of an end.
        if not self.record.paper_rule or finding.score == CERTAIN:
            self.record.worst = max(self.record.worst, finding.score)
            if finding.score > self.build.graph.threshold:
                _, events = self._report(finding, None, at)
        return [*events, self.verdict(at, "unseen" if self.build.unseen() else "complete")]

    def verdict(self, at: float | None, reason: Reason) -> VerdictEvent:
        return self.record.verdict(at, reason, revision=self.rules.revision, unseen=self.build.unseen())

    def progress(self) -> Progress:
        build, record = self.build, self.record
        return Progress(
            cycle=record.name,
            serial=record.serial,
            procedure=record.procedure,
            variant=record.known_variant,
            step=build.trail.last,
            done=build.graph.names(build.trail.done),
            next=build.owed() or self.due(),
            remaining=build.remaining(),
            unseen=build.graph.names(sorted(build.trail.unseen)),
            open=tuple(record.mistakes.open.values()),
        )

    def due(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(step for build in self.builds for step in build.due()))

    def _follow(self, builds: Iterable[GraphTracker]) -> None:
        self.builds = list(builds)
        self.record.trails = [build.trail for build in self.builds]

    def _consider(self, build: GraphTracker, step: str) -> Assessment:
        if step not in self.rules.known and step != build.trail.last:
            return Assessment(step, finding=Violation(CERTAIN))
        return build.consider(step, commanded=self.record.commanded and self.record.variant is not None)

    def _judge(self, build: GraphTracker, step: str, forecast: Forecast | None) -> _Judgement:
        move = self._consider(build, step)
        score = move.finding.score
        by_graph = _Judgement(build, move, score, score > build.graph.threshold)
        if forecast is None or (score == CERTAIN and step in self.rules.known):
            return by_graph
        if forecast.anticipated is not None:
            differs = step not in forecast.anticipated
            return _Judgement(build, replace(move, finding=Violation(score)), float(differs), differs)
        # After a mistake or a gap, the model was asked about steps that no correct build has.
        is_astray = len(self.record.mistakes) or build.trail.hidden or build.trail.unseen
        if not forecast.fusion or is_astray or move.rework or score == CERTAIN or step in build.graph.stated:
            return by_graph
        score += forecast.fusion.weight * forecast.score(step)
        return _Judgement(build, move, score, by_graph.alarm or score > forecast.fusion.threshold)

    def _report(
        self,
        finding: Violation,
        step: str | None,
        at: float | None,
        anticipated: frozenset[str] | None = None,
    ) -> tuple[str, list[Event]]:
        """The name of the mistake that the finding belongs to, and its alarm if it is a new one."""
        record, kind = self.record, finding.kind
        involved = self.build.graph.names(finding.nodes)
        if not record.paper_rule and (earlier := record.mistakes.absorb(kind, step, involved)):
            return earlier, []
        due = tuple(name for name in dict.fromkeys(self.build.owed() + self.due()) if name != step)
        if anticipated is not None and finding.score < CERTAIN:
            due = tuple(sorted(anticipated))
        expected = {"skipped": tuple(dict.fromkeys(involved + due)), "missing": involved}.get(kind, due)
        name = f"{record.name}/{len(record.mistakes) + 1}"
        mistake = Mistake(
            mistake=name, kind=kind, step=step, expected=expected, message=message(kind, step, involved, due)
        )
        record.mistakes.add(mistake, involved)
        record.worst = max(record.worst, finding.score)
        index = None if step is None else record.count - 1
        fields = self._head(at) | mistake.model_dump(exclude={"reason"})
        return name, [MistakeEvent(**fields, serial=record.serial, index=index, score=finding.score)]

    def _head(self, at: float | None) -> dict[str, Any]:
        return {"cycle": self.record.name, "at": at, "revision": self.rules.revision}
