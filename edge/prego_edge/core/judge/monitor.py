"""The monitor: observations and commands in, events out."""

from collections.abc import Callable, Mapping, MutableMapping
from typing import Any

from pydantic import Field, ValidationError

from prego_edge.core.anticipation import Anticipator
from prego_edge.core.events import Event, PausedEvent, Progress, ResumedEvent, Value
from prego_edge.core.graph.budget import CERTAIN
from prego_edge.core.graph.rules import Rules
from prego_edge.core.judge import arrivals, guidance, sentences, snapshot, verdicts
from prego_edge.core.judge.archive import Archive, adapt
from prego_edge.core.judge.intake import Intake
from prego_edge.core.judge.reports import Reports
from prego_edge.core.judge.state import UnitState
from prego_edge.core.judge.tracker import Violation
from prego_edge.core.judge.unit import Context, Unit
from prego_edge.core.judge.visibility import Visibility
from prego_edge.core.judge.workplace import Workplace
from prego_edge.core.observations import Observation, PlacesSeen, StepSeen, Tick, UnknownAction, Unseen
from prego_edge.core.strict import StrictModel
from prego_edge.errors import PregoError


class CycleSettings(StrictModel):
    """How many seconds without work end a live cycle."""

    # A complete one that awaits nothing.
    settle: float = Field(default=5, gt=0)
    # Any other complete one. An incomplete one then gives way to the next first step.
    idle_timeout: float = Field(default=120, gt=0)
    # An incomplete one that no command started.
    abandon: float = Field(default=7200, gt=0)


class Monitor:
    """Each method returns the events that it causes. One that refuses raises and changes nothing.

    `archive` is where units that have left are kept for repair. It is no part of a snapshot.
    """

    def __init__(
        self,
        rules: Rules,
        anticipator: Anticipator | None = None,
        settings: CycleSettings | None = None,
        name_cycle: Callable[[], str] | None = None,
        archive: MutableMapping[str, str] | None = None,
    ) -> None:
        self.rules = rules
        self._settings = settings or CycleSettings()
        self._name_cycle, self._opened = name_cycle, 0
        self._at: float | None = None
        self._context = Context(rules, anticipator, self._next_name)
        self._place = Workplace(self._context, Archive({} if archive is None else archive, rules))
        self._watch(Visibility(), Reports())
        self._prepare()

    @property
    def cycle(self) -> str | None:
        """The open one."""
        state = self._place.unit.state
        return state.cycle if state.phase == "open" else None

    @property
    def cycle_in_hand(self) -> str | None:
        """The open one, or the one that the first work will open on a unit that is scanned for repair."""
        return self._place.unit.state.cycle if guidance.is_in_hand(self._place.unit) else None

    @property
    def paused(self) -> bool:
        return self._visibility.paused

    @property
    def is_between_units(self) -> bool:
        """No cycle is open, or `interrupt` would end it with the verdict that it is going to get anyway."""
        unit = self._place.unit
        return not self.cycle or (
            unit.is_live and unit.is_complete and not guidance.awaits_repair(self._place)
        )

    def start(
        self,
        cycle: str,
        at: float | None,
        *,
        procedure: str | None = None,
        variant: str | None = None,
        serial: str | None = None,
        commanded: bool = False,
        listed: bool = False,
    ) -> list[Event]:
        """A scan if `commanded`. Otherwise a file, which is one unit until `end`: a step list if `listed`."""
        place = self._place
        self._pass_time(at)
        if commanded:
            scan = arrivals.Scan(cycle, at, serial, procedure, variant)
            arrivals.by_scan(place, scan, self._visibility, in_first_step=self._intake.in_first_step)
            return self._events()
        graphs = self.rules.candidates(procedure, variant)
        place.end_unit(at, self._visibility.gap())
        names = {"serial": serial, "named_procedure": procedure, "named_variant": variant}
        place.begin_unit(graphs, origin="list" if listed else "video", phase="open", cycle=cycle, **names)
        place.earlier = place.leftover = None
        self._watch(Visibility(paused=self.paused, worked_at=at, counted_until=at or 0.0), Reports())
        self._prepare()
        return self._events()

    def observe(self, observation: Observation) -> list[Event]:
        if isinstance(observation, StepSeen) and observation.tool:
            return self.signal(observation.step, observation.at)
        self._pass_time(observation.at)
        if self.paused:
            return []
        match observation:
            case StepSeen():
                self._intake.sighting(observation)
            case PlacesSeen() if observation.procedure in self.rules.procedures:
                arrivals.by_sight(self._place, observation, self._visibility)
            case UnknownAction():
                self._visibility.see_work(observation.at)
                if self.cycle:
                    self._place.unit.report(Violation(CERTAIN, "unknown_action"), None, observation.at)
            case Tick():
                self._intake.tick(observation)
            case Unseen():
                self._intake.lose_sight()
                self._visibility.lose_sight(
                    observation.began, observation.at, self.rules.timing.min_gap_seconds
                )
        self._act_on_idling(observation.at)
        return self._events()

    def signal(
        self, step: str, at: float | None, *, ok: bool = True, values: Mapping[str, Value] | None = None
    ) -> list[Event]:
        """A tool reports a step. It is heard during a pause too."""
        if step not in self.rules.known:
            raise PregoError(f"unknown step '{step}'")
        self._pass_time(at)
        self._intake.signal(step, at, ok, values or {})
        return self._events()

    def lose_commands(self) -> None:
        """A scan or a tool's signal sent now would not be obeyed."""
        self._visibility.lose_commands()

    def end(self, at: float | None) -> list[Event]:
        """The unit is finished: what it lacks is missing."""
        unit, visibility = self._unit_in_hand(), self._visibility
        self._pass_time(at)
        if visibility.stretch and not visibility.has_seen:
            visibility.may_have_missed_steps()
        self._place.end_unit(at, visibility.gap())
        unit.state.phase = "closed"
        return self._events()

    def reset(self, at: float | None) -> list[Event]:
        """Give the unit up, and forget its steps."""
        unit, place = self._unit_in_hand(), self._place
        self._pass_time(at)
        if self.cycle:
            unit.allow_for(self._visibility.gap())
            verdicts.give_verdict(unit, at, "reset")
        unit.state.phase, unit.state.reason = "closed", "reset"
        arrivals.leave_in_view(place)
        place.begin_unit()
        place.archive.forget(unit.state.serial or "")
        return self._events()

    def interrupt(self, at: float | None) -> list[Event]:
        """Watching stops. An unfinished unit gets its verdict, and may go on later under a new cycle."""
        unit = self._place.unit
        self._pass_time(at)
        if self.cycle and unit.is_live and unit.is_complete:
            self._place.end_unit(at, self._visibility.gap())
        elif self.cycle:
            unit.allow_for(self._visibility.gap())
            verdicts.give_verdict(unit, at, "interrupted")
            unit.state.phase = "waiting" if unit.is_live else "closed"
        return self._events()

    def dismiss(self, mistake: str, reason: str, at: float | None) -> list[Event]:
        self._unit_in_hand().dismiss(mistake, reason, at)
        return self._events()

    def pause(self, at: float | None) -> list[Event]:
        if self.paused:
            raise PregoError("already paused")
        self._visibility.pause(at)
        self._intake.restart()
        return [PausedEvent(cycle=self.cycle, at=at, revision=self.rules.revision)]

    def resume(self, at: float | None) -> list[Event]:
        if not self.paused:
            raise PregoError("not paused")
        self._visibility.resume(at)
        return [ResumedEvent(cycle=self.cycle, at=at, revision=self.rules.revision)]

    def progress(self) -> Progress:
        return guidance.progress(self._place.unit, self._at).model_copy(update={"paused": self.paused})

    def snapshot(self) -> dict[str, Any]:
        """The state to keep through a crash. Take one after every event."""
        place = self._place
        earlier, leftover = (each.state if each else None for each in (place.earlier, place.leftover))
        return snapshot.dump(
            snapshot.Snapshot(
                snapshot.FORMAT,
                self.rules.fingerprint,
                self._opened,
                place.unit.state,
                place.overlap,
                earlier,
                leftover,
                self._visibility,
                self._intake.reports,
            )
        )

    def restore(self, saved: object, at: float | None, *, downtime: float | None = None) -> list[Event]:
        """Go on after a gap: of `downtime` seconds in which commands were kept, or else after a restart.

        `saved` is a snapshot, or None if there is none. Under other rules, an open cycle is interrupted.
        """
        try:
            state = snapshot.load(saved, self.rules) if saved is not None else snapshot.Snapshot(0, "", 0)
            place, is_same = (
                Workplace(self._context, self._place.archive),
                state.rules == self.rules.fingerprint,
            )
            events: list[Event] = []
            if state.unit and state.unit.phase == "open" and not is_same:
                events.append(
                    state.unit.close(
                        at,
                        "interrupted",
                        advice=sentences.to_settle(
                            "interrupted", (), (), has_serial=state.unit.serial is not None
                        ),
                    )
                )
                state.unit.phase = "waiting" if state.unit.origin == "live" else "closed"
            place.earlier, place.leftover = self._unit_from(state.earlier), self._unit_from(state.leftover)
            if unit := self._unit_from(state.unit):
                before = state.overlap and state.overlap.before
                place.unit, place.overlap = (
                    unit,
                    state.overlap if not before or adapt(before, self.rules) else None,
                )
        except (ValidationError, LookupError, TypeError):
            raise PregoError("the saved cycle is damaged") from None
        self._place, self._opened, self._at = place, state.opened, at
        self._watch(state.visibility, state.reports)
        self._visibility.come_back(at, downtime)
        self._intake.restart()
        self._prepare()
        return events

    def _unit_from(self, state: UnitState | None) -> Unit | None:
        return Unit(self._context, state) if state and adapt(state, self.rules) else None

    def _watch(self, visibility: Visibility, reports: Reports) -> None:
        self._visibility = visibility
        self._intake = Intake(self._place, visibility, reports, self._settings.idle_timeout)

    def _act_on_idling(self, at: float | None) -> None:
        place, settings, idle = self._place, self._settings, self._visibility.idle_seconds(at)
        unit = place.unit
        if idle < settings.settle or not unit.is_live:
            return
        if self.cycle and unit.is_complete:
            if idle >= settings.idle_timeout or not guidance.awaits_work(place):
                place.end_unit(at, self._visibility.gap())
        elif self.cycle and idle >= settings.abandon and unit.state.identity == "unnamed":
            place.end_unit(at, self._visibility.gap())
        elif self.cycle:
            guidance.remind(unit, at, idle, self._visibility.gap())
        if (
            not self.cycle
            and idle >= settings.idle_timeout
            and place.overlap
            and place.overlap.cause == "first_step"
        ):
            # That step is too long ago to vouch for a unit that turns up now. But it was not skipped.
            place.overlap = None
            self._visibility.may_have_missed_steps()

    def _unit_in_hand(self) -> Unit:
        """The one whose cycle is open, or that a scan has taken up."""
        if not guidance.is_in_hand(self._place.unit):
            raise PregoError("no cycle is open")
        return self._place.unit

    def _pass_time(self, at: float | None) -> None:
        self._at = at
        self._visibility.pass_time(at)

    def _events(self) -> list[Event]:
        events, self._context.events = self._context.events, []
        if events:
            self._prepare()
        return events

    def _prepare(self) -> None:
        if anticipator := self._context.anticipator:
            unit = self._place.unit
            anticipator.prepare(
                (Unit.blank(self._context) if unit.state.phase == "closed" else unit).situation()
            )

    def _next_name(self) -> str:
        self._opened += 1
        return self._name_cycle() if self._name_cycle else f"cycle-{self._opened}"
