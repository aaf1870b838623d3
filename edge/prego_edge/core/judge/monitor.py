"""The monitor: observations and commands in, events out. It decides where cycles begin and end."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from pydantic import Field, TypeAdapter, ValidationError

from prego_edge.core.anticipation import Anticipator
from prego_edge.core.events import Event, PausedEvent, Progress, ResolvedEvent, ResumedEvent, StartedEvent
from prego_edge.core.graph.graph import Graph
from prego_edge.core.graph.rules import Rules
from prego_edge.core.judge.cycle import Cycle, Record
from prego_edge.core.judge.opening import Opening
from prego_edge.core.judge.tracker import TrackerState
from prego_edge.core.judge.view import View
from prego_edge.core.observations import Observation, StepSeen, Tick, UnknownAction, Unseen
from prego_edge.core.strict import StrictModel
from prego_edge.errors import PregoError

SNAPSHOT_FORMAT = 1


class CycleSettings(StrictModel):
    """How many seconds without work end a live cycle."""

    # A complete one, with no open mistake and no optional step to come.
    settle: float = Field(default=5, gt=0)
    # Any other complete one. An incomplete one then gives way to the next first step.
    idle_timeout: float = Field(default=120, gt=0)
    # An incomplete one that no command started.
    abandon: float = Field(default=7200, gt=0)


@dataclass
class _Snapshot:
    format: int
    rules: str
    opened: int
    paused: bool
    cycle: Record | None


_SNAPSHOT = TypeAdapter(_Snapshot)


class Monitor:
    """Each method returns the events that it causes. One that refuses raises and changes nothing."""

    def __init__(
        self,
        rules: Rules,
        anticipator: Anticipator | None = None,
        settings: CycleSettings | None = None,
        name_cycle: Callable[[], str] | None = None,
    ) -> None:
        self.rules = rules
        self.paused = False
        self._anticipator = anticipator
        self._settings = settings or CycleSettings()
        self._name_cycle = name_cycle or (lambda: f"cycle-{self._opened}")
        self._opened = 0
        self._cycle: Cycle | None = None
        self._view = View()
        self._missed = False  # a gap since the last cycle may have hidden the start of the next
        self._opening = Opening(rules)
        self._prepare()

    @property
    def cycle(self) -> str | None:
        return self._cycle.record.name if self._cycle else None

    def start(
        self,
        cycle: str,
        at: float | None,
        *,
        procedure: str | None = None,
        variant: str | None = None,
        serial: str | None = None,
        commanded: bool = False,
    ) -> list[Event]:
        """Open a cycle that lasts until `end`, or if `commanded` until then or until it is complete."""
        graphs = self.rules.candidates(procedure, variant, strict=commanded)
        earlier = self._cycle
        if earlier and serial is not None and serial == earlier.record.serial:
            same = procedure in (None, *(trail.procedure for trail in earlier.record.trails))
            if same and variant in (None, earlier.record.variant):
                return []
            raise PregoError(f"unit '{serial}' is under way as another procedure or variant; reset it first")
        # Unfinished work that nobody had announced may be the beginning of this very unit.
        overtaken = bool(earlier and _self_started(earlier.record) and not earlier.is_complete())
        events = self.interrupt(at) if overtaken else self.end(at) if earlier else []
        self._missed = overtaken or self.paused or self._view.is_unclaimed
        self._view = View(worked_at=at, blind_until=at or 0.0)
        record = Record(cycle, _trails(graphs), serial, variant, commanded, ends_by_itself=commanded)
        started = self._open(record, at)
        return [*events, started] if commanded else events

    def observe(self, observation: Observation) -> list[Event]:
        if self.paused and not (isinstance(observation, StepSeen) and observation.tool):
            return []
        match observation:
            case StepSeen():
                return self._step(observation)
            case UnknownAction():
                self._view.work(observation.at)
                return self._cycle.unknown_action(observation.at) if self._cycle else []
            case Tick(working=True):
                self._view.work(observation.at)
            case Tick():
                self._view.rest()
            case Unseen():
                self._view.gap(observation)
                if self._view.blind_seconds >= self.rules.min_gap_seconds:
                    self._lose_sight()
        return self._end_if_idle(observation.at)

    def end(self, at: float | None) -> list[Event]:
        """The unit is finished: what it lacks is missing."""
        cycle = self._current()
        if self._view.blind_seconds and not self._view.has_seen:
            cycle.lose_sight()
        return self._close(cycle.end(at))

    def reset(self, at: float | None) -> list[Event]:
        cycle = self._current()
        verdict, last = cycle.verdict(at, "reset"), cycle.build.trail.last
        self._opening = Opening(self.rules)
        self._view.is_unclaimed = bool(last and not self._view.has_rested and self._opening.admits(last))
        return self._close([verdict])

    def interrupt(self, at: float | None) -> list[Event]:
        """Watching stops, with or without a cycle."""
        return self._close([self._cycle.verdict(at, "interrupted")]) if self._cycle else []

    def dismiss(self, mistake: str, reason: str, at: float | None) -> list[Event]:
        return self._current().dismiss(mistake, reason, at)

    def pause(self, at: float | None) -> list[Event]:
        if self.paused:
            raise PregoError("already paused")
        self.paused = True
        self._lose_sight()
        return [PausedEvent(cycle=self.cycle, at=at, revision=self.rules.revision)]

    def resume(self, at: float | None) -> list[Event]:
        if not self.paused:
            raise PregoError("not paused")
        self.paused = False
        self._lose_sight()
        self._view = View(worked_at=at)
        return [ResumedEvent(cycle=self.cycle, at=at, revision=self.rules.revision)]

    def progress(self) -> Progress:
        progress = (
            self._cycle.progress() if self._cycle else Progress(next=self._next_cycle().progress().next)
        )
        return progress.model_copy(update={"paused": self.paused})

    def snapshot(self) -> dict[str, Any]:
        """The state to keep through a crash. Take one after every event."""
        record = self._cycle.record if self._cycle else None
        state = _Snapshot(SNAPSHOT_FORMAT, self.rules.fingerprint, self._opened, self.paused, record)
        return _SNAPSHOT.dump_python(state, mode="json")

    def restore(self, snapshot: object, at: float | None) -> list[Event]:
        """Go on after a gap of unknown length. Under other rules than before, the cycle is interrupted."""
        try:
            state = _SNAPSHOT.validate_python(snapshot)
            if state.format != SNAPSHOT_FORMAT:
                raise PregoError(f"the saved cycle has format {state.format}, not {SNAPSHOT_FORMAT}")
            record, cycle, events = state.cycle, None, []
            if record and state.rules == self.rules.fingerprint:
                cycle = Cycle(self.rules, record)
                cycle.progress()  # touches every part, so that damage shows now
            elif record:
                events = [record.verdict(at, "interrupted")]
        except (ValidationError, LookupError):
            raise PregoError("the saved cycle is damaged") from None
        self._opened, self.paused, self._cycle = state.opened, state.paused, cycle
        self._view = View(worked_at=at)
        if record:
            self._lose_sight()
        self._prepare()
        return list(events)

    def _step(self, seen: StepSeen) -> list[Event]:
        if seen.tool and seen.step not in self.rules.known:
            raise PregoError(f"unknown step '{seen.step}'")
        events = self._make_way(seen)
        is_step = not seen.resumed or self._counts_again(seen.step)
        self._view.step(seen.at)
        self._share(seen.step)
        if not is_step:
            return events
        if not self._cycle:
            self._opened += 1
            trails = [build.trail for build in self._opening.builds()]
            events.append(self._open(Record(self._name_cycle(), trails), seen.at))
        cycle = self._current()
        if not cycle.is_echo(seen.step, seen.tool):
            forecast = self._anticipator.forecast(cycle.situation()) if self._anticipator else None
            events += cycle.step(seen.step, seen.at, forecast)
            if any(isinstance(event, ResolvedEvent) for event in events):
                self._opening = Opening(self.rules)
            if self.paused:
                cycle.lose_sight()
            self._prepare()
        return events

    def _make_way(self, seen: StepSeen) -> list[Event]:
        """End the cycle if the step belongs to the next unit."""
        timed_out = self._view.idle_seconds(seen.at) >= self._settings.idle_timeout
        if timed_out:
            self._opening = replace(self._opening, disputed=True)
        cycle, after_gap = self._cycle, self._view.blind_seconds >= self.rules.min_gap_seconds
        is_next = cycle and self._opening.takes_over(
            cycle, seen.step, timed_out=timed_out, after_gap=after_gap
        )
        return self.end(seen.at) if is_next else []

    def _share(self, step: str) -> None:
        """A step that goes to a complete unit may also be the first of the next."""
        if self._cycle and self._cycle.record.ends_by_itself and self._cycle.is_complete():
            self._opening = self._opening.sharing(step, disputed=bool(self._cycle.build.owed()))

    def _counts_again(self, step: str) -> bool:
        """Whether a step that the camera sees resumed is a step of its own."""
        if not self._cycle:
            return self._opening.admits(step) or any(step in graph.counted for graph in self._opening.graphs)
        if step not in self._cycle.record.sightings:
            return True
        is_counted = step in self._cycle.build.graph.counted
        if is_counted and self._view.blind_seconds and not self._view.has_rested:
            self._cycle.lose_sight()  # the same screw or the next one: nobody saw
            return False
        return is_counted

    def _end_if_idle(self, at: float) -> list[Event]:
        cycle, settings, idle = self._cycle, self._settings, self._view.idle_seconds(at)
        if not cycle or not cycle.record.ends_by_itself or not cycle.record.count or idle < settings.settle:
            return []
        if not cycle.is_complete():
            is_over = not cycle.record.commanded and idle >= settings.abandon
        else:
            is_over = idle >= settings.idle_timeout or not (cycle.record.mistakes.open or cycle.due())
        return self.end(at) if is_over else []

    def _lose_sight(self) -> None:
        if self._cycle:
            self._cycle.lose_sight()
        self._missed = not self._cycle

    def _open(self, record: Record, at: float | None) -> Event:
        self._cycle, self._opening = Cycle(self.rules, record), Opening(self.rules)
        if self._missed:
            self._lose_sight()
        self._prepare()
        return StartedEvent(
            cycle=record.name,
            at=at,
            revision=self.rules.revision,
            serial=record.serial,
            procedure=record.procedure,
            variant=record.variant,
            commanded=record.commanded,
        )

    def _close(self, events: list[Event]) -> list[Event]:
        self._cycle = None
        self._missed = self.paused or self._view.blind_seconds >= self.rules.min_gap_seconds
        self._prepare()
        return events

    def _current(self) -> Cycle:
        if not self._cycle:
            raise PregoError("no cycle is open")
        return self._cycle

    def _next_cycle(self) -> Cycle:
        return Cycle(self.rules, Record("", _trails(self._opening.graphs)))

    def _prepare(self) -> None:
        if self._anticipator:
            self._anticipator.prepare((self._cycle or self._next_cycle()).situation())


def _self_started(record: Record) -> bool:
    return record.ends_by_itself and not record.commanded


def _trails(graphs: list[Graph]) -> list[TrackerState]:
    return [TrackerState(graph.procedure, graph.variant) for graph in graphs]
