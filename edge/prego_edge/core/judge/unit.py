"""One unit: its steps judged against the graphs that it may follow, and its mistakes."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from prego_edge.core.anticipation import Anticipator, Situation
from prego_edge.core.events import (
    DismissedEvent,
    Event,
    Mistake,
    MistakeEvent,
    ResolvedEvent,
    Source,
    StartedEvent,
    StepEvent,
    StepRecord,
)
from prego_edge.core.graph.budget import CERTAIN
from prego_edge.core.graph.graph import Graph
from prego_edge.core.graph.rules import Procedure, Rules
from prego_edge.core.judge import sentences
from prego_edge.core.judge.openings import Openings
from prego_edge.core.judge.scoring import GraphJudge, Judgement, PaperJudge
from prego_edge.core.judge.state import UnitState
from prego_edge.core.judge.tracker import Assessment, GraphTracker, Violation
from prego_edge.core.judge.visibility import Gap
from prego_edge.core.observations import StepSeen
from prego_edge.core.places import PartCheck

MAX_HISTORY = 2000  # steps that a verdict lists, and a language model is told of

# due: new, and in its place. owed: rework, or a step that went unseen. allowed: a repeat that is no mistake.
Fit = Literal["due", "owed", "allowed", "wrong"]


@dataclass
class Context:
    """What all units of a monitor share. Their events gather in `events`."""

    rules: Rules
    anticipator: Anticipator | None
    name_cycle: Callable[[], str]
    events: list[Event] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.openings = Openings(self.rules)


class Unit:
    def __init__(self, context: Context, state: UnitState) -> None:
        self.context, self.rules, self.state = context, context.rules, state
        graphs = (self.rules.procedures[each.procedure].graph(each.variant) for each in state.trackers)
        self.follow(map(GraphTracker, graphs, state.trackers))

    @classmethod
    def blank(cls, context: Context, graphs: Sequence[Graph] = (), **state: Any) -> "Unit":
        graphs = graphs or context.rules.candidates(None, None)
        return cls(context, UnitState([GraphTracker(graph).state for graph in graphs], **state))

    @property
    def tracker(self) -> GraphTracker:
        """The likeliest one."""
        return self.trackers[0]

    @property
    def procedure(self) -> Procedure:
        return self.rules.procedures[self.tracker.graph.procedure]

    @property
    def parts(self) -> dict[str, PartCheck]:
        """The steps that are judged by their parts. A step list shows none."""
        return {} if self.state.origin == "list" else self.procedure.parts

    @property
    def judge(self) -> GraphJudge | PaperJudge:
        return PaperJudge(self.rules.known) if self.state.paper_rule else GraphJudge()

    @property
    def is_complete(self) -> bool:
        """Each required step is done, unseen, or the subject of a mistake."""
        return self.state.count > 0 and any(not tracker.lacking() for tracker in self.trackers)

    @property
    def is_finished(self) -> bool:
        return self.state.phase == "closed" or self.is_complete

    @property
    def is_live(self) -> bool:
        return self.state.origin == "live"

    def procedure_of(self, step: str) -> Procedure:
        """The one that says how the step is known. It may be the next unit's."""
        having = (each for each in self.rules.procedures.values() if step in each.steps)
        return self.procedure if step in self.procedure.steps else next(having, self.procedure)

    def ended_within(self, seconds: float, at: float | None, step: int = -1) -> bool:
        """Whether the latest step, or that of another position, was going on so recently."""
        end = self.state.steps[step].end if self.state.steps else None
        return at is not None and end is not None and 0 <= at - end <= seconds

    def is_counted(self, step: str) -> bool:
        return any(step in tracker.graph.counted for tracker in self.trackers)

    def due(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(step for tracker in self.trackers for step in tracker.due()))

    def situation(self) -> Situation:
        state = self.state
        return Situation(state.procedure, state.named_variant, tuple(each.step for each in state.steps))

    def fit(self, step: str) -> Fit:
        fits = {self._fit(tracker, step) for tracker in self.trackers}
        order: tuple[Fit, ...] = ("due", "owed", "allowed", "wrong")
        return min(fits, key=order.index)

    def follow(self, trackers: Iterable[GraphTracker]) -> None:
        self.trackers = list(trackers)
        self.state.trackers = [tracker.state for tracker in self.trackers]

    def allow_for(self, gap: Gap) -> None:
        """What may have been done meanwhile will be unseen, and not skipped. A tool needs no camera."""
        self.state.signs |= gap.signs
        is_deaf = gap.deaf or self.state.origin == "video"  # a recording holds no tool's signals
        for tracker in self.trackers:
            tool_steps = self.rules.procedures[tracker.graph.procedure].tool_steps
            for step in tracker.graph.occurrences if gap.hides else tool_steps:
                if is_deaf or step not in tool_steps:
                    tracker.hide(step)
            for step in self.state.signs - tool_steps:
                tracker.hide(step, None if step in tracker.graph.counted else 1)

    def take(self, seen: StepSeen, source: Source, *, in_order: bool = False) -> None:
        """Judge a step. `in_order`: it may have been done before the steps that belong after it."""
        state, step, at = self.state, seen.step, seen.at
        forecast = self.context.anticipator.forecast(self.situation()) if self.context.anticipator else None
        anticipated = forecast.anticipated if forecast else None
        state.paper_rule = anticipated is not None
        judge, judged = self.judge, []
        for tracker in self.trackers:
            assessment = self._assess(tracker, step, fitted=source == "part")
            if in_order and assessment.violation.kind == "out_of_order":
                assessment = Assessment(step, assessment.node, rework=True)
            judged.append(judge.weigh(tracker, assessment, forecast))
        kept = self._keep_likeliest(judged) if len(judged) > 1 else judged
        best = kept[0]

        scores = {"graph": best.assessment.violation.score}
        if forecast and forecast.surprise:
            scores["llm"] = forecast.score(step)
        self._record(seen, source, best.score, scores)
        name = None
        if best.alarm:
            violation = best.assessment.violation._replace(score=best.score)
            name = self.report(violation, step, at, index=state.count - 1, anticipated=anticipated)
        elif step != self.tracker.state.last or state.mistakes.ongoing == state.mistakes.stand_in:
            state.mistakes.ongoing = None
        for other in kept[1:]:
            other.tracker.take(other.assessment, name)
        for repaired in best.tracker.take(best.assessment, name):
            self.resolve(repaired, at)

    def report(
        self,
        violation: Violation,
        step: str | None,
        at: float | None,
        *,
        index: int | None = None,
        anticipated: frozenset[str] | None = None,
    ) -> str:
        """Raise an alarm, unless an open mistake accounts for the violation. Returns the mistake's name."""
        state, kind = self.state, violation.kind
        involved = self.tracker.graph.names(violation.nodes)
        if self.judge.merges_consequences and (earlier := state.mistakes.absorb(kind, step, involved)):
            return earlier
        due = tuple(dict.fromkeys(self.tracker.owed() + self.due()))
        others = tuple(name for name in due if name != step)
        if anticipated is not None and violation.score < CERTAIN:
            others = tuple(sorted(anticipated))
        expected = {
            "skipped": tuple(dict.fromkeys(involved + others)),
            "missing": involved,
            "came_off": involved,
            "wrong_part": due,
            "not_ok": due,
        }.get(kind, others)
        self.open_cycle(at)
        mistake = Mistake(
            mistake=f"{state.cycle}/{len(state.mistakes) + 1}",
            kind=kind,
            step=step,
            expected=expected,
            message=sentences.message(kind, step, involved, others),
            advice=sentences.advice(kind, step, involved, others, is_part=step in self.parts),
        )
        state.mistakes.add(mistake, involved)
        for tracker in state.trackers:
            tracker.alarmed = True
        state.worst = max(state.worst, violation.score)
        fields = mistake.model_dump(exclude={"reason"})
        self.emit(MistakeEvent, at, **fields, serial=state.serial, index=index, score=violation.score)
        return mistake.mistake

    def resolve(self, name: str, at: float | None) -> None:
        if self.state.mistakes.resolve(name):
            self.open_cycle(at)
            self.emit(ResolvedEvent, at, mistake=name)

    def dismiss(self, name: str, reason: str, at: float | None) -> None:
        self.state.dismiss(name, reason)
        self.open_cycle(at)
        self.emit(DismissedEvent, at, mistake=name, reason=reason)

    def open_cycle(self, at: float | None) -> None:
        """Work on a unit that has no open cycle opens one."""
        state = self.state
        if state.phase == "open":
            return
        if state.cycle in (None, state.judged_in):
            state.cycle = self.context.name_cycle()
        state.phase = "open"
        names = {"serial": state.serial, "procedure": state.procedure, "variant": state.named_variant}
        self.emit(StartedEvent, at, **names, commanded=state.identity != "unnamed")

    def emit(self, event: type[Event], at: float | None, /, **fields: Any) -> None:
        self.context.events.append(
            event(cycle=self.state.cycle, at=at, revision=self.rules.revision, **fields)
        )

    def _keep_likeliest(self, judged: list[Judgement]) -> list[Judgement]:
        judged.sort(key=lambda each: each.rank)
        kept = [each for each in judged if each.gist == judged[0].gist]
        self.follow(each.tracker for each in kept)
        return kept

    def _record(self, seen: StepSeen, source: Source, score: float, scores: dict[str, float]) -> None:
        state = self.state
        self.open_cycle(seen.at)
        event = StepEvent(
            cycle=state.cycle,
            at=seen.at,
            revision=self.rules.revision,
            serial=state.serial,
            index=state.count,
            step=seen.step,
            source=source,
            start=seen.began,
            end=seen.ended,
            confidence=round(seen.confidence, 3) if source == "motion" else None,
            score=score,
            scores=scores,
        )
        self.context.events.append(event)
        end = seen.at if seen.ended is None and source != "list" else seen.ended
        state.steps.append(StepRecord(state.count, seen.step, source, seen.began, end))
        del state.steps[:-MAX_HISTORY]
        state.count += 1
        state.worst, state.overdue = max(state.worst, score), None
        state.signs.discard(seen.step)

    def _assess(self, tracker: GraphTracker, step: str, *, fitted: bool = False) -> Assessment:
        if step not in self.rules.known and step != tracker.state.last:
            return Assessment(step, violation=Violation(CERTAIN))
        is_named = self.state.identity != "unnamed" and self.state.named_variant is not None
        assessment = tracker.assess(step, commanded=is_named, fitted=fitted)
        is_repeat = assessment.node in tracker.state.done or assessment.violation.kind == "repeated"
        if is_repeat and not assessment.rework and not fitted and self.state.mistakes.not_ok(step):
            return Assessment(step, rework=True)  # the tool asked for it
        return assessment

    def _fit(self, tracker: GraphTracker, step: str) -> Fit:
        assessment, state = self._assess(tracker, step), tracker.state
        node = assessment.node
        if assessment.violation.score > tracker.graph.threshold:
            return "wrong"
        if node is None:
            return "owed" if self.state.mistakes.not_ok(step) else "allowed"
        if (
            node in state.reported
            or node in state.unseen
            or (node in state.done and node in state.owed_nodes)
        ):
            return "owed"
        return "allowed" if node in state.done else "due"
