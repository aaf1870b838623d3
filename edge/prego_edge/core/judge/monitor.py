"""The monitor: observations and commands in, events out."""

from collections.abc import Callable, Mapping, MutableMapping
from typing import Any

from prego_edge.core.anticipation import Anticipator
from prego_edge.core.events import Event, PausedEvent, Progress, ResumedEvent, Value
from prego_edge.core.graph.budget import CERTAIN
from prego_edge.core.graph.rules import Rules
from prego_edge.core.judge import arrivals, guidance, idling, snapshot, verdicts
from prego_edge.core.judge.archive import Archive
from prego_edge.core.judge.bench import Bench
from prego_edge.core.judge.idling import CycleSettings
from prego_edge.core.judge.intake import Intake
from prego_edge.core.judge.reports import Reports
from prego_edge.core.judge.tracker import Violation
from prego_edge.core.judge.unit import Context, Unit
from prego_edge.core.judge.visibility import Visibility
from prego_edge.core.observations import Observation, PlacesSeen, StepSeen, Tick, UnknownAction, Unseen
from prego_edge.errors import PregoError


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
        self._bench = Bench(self._context, Archive({} if archive is None else archive, rules))
        self._watch(Visibility(), Reports())
        self._prepare()

    @property
    def cycle(self) -> str | None:
        """The open one."""
        state = self._bench.unit.state
        return state.cycle if state.phase == "open" else None

    @property
    def cycle_in_hand(self) -> str | None:
        """The open one, or the one that the first work will open on a unit that is scanned for repair."""
        return self._bench.unit.state.cycle if guidance.is_in_hand(self._bench.unit) else None

    @property
    def paused(self) -> bool:
        return self._visibility.paused

    @property
    def is_between_units(self) -> bool:
        """No cycle is open, or `interrupt` would end it with the verdict that it is going to get anyway."""
        unit = self._bench.unit
        return not self.cycle or (unit.is_live and unit.is_complete and not idling.awaits_repair(self._bench))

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
        bench = self._bench
        self._pass_time(at)
        if commanded:
            scan = arrivals.Scan(cycle, at, serial, procedure, variant)
            arrivals.by_scan(bench, scan, self._visibility, in_first_step=self._intake.in_first_step)
            return self._events()
        graphs = self.rules.candidates(procedure, variant)
        bench.end_unit(at, self._visibility.gap())
        names = {"serial": serial, "named_procedure": procedure, "named_variant": variant}
        bench.begin_unit(graphs, origin="list" if listed else "video", phase="open", cycle=cycle, **names)
        bench.earlier = bench.leftover = None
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
                arrivals.by_sight(self._bench, observation, self._visibility)
            case UnknownAction():
                self._visibility.see_work(observation.at)
                if self.cycle:
                    self._bench.unit.report(Violation(CERTAIN, "unknown_action"), None, observation.at)
            case Tick():
                self._intake.tick(observation)
            case Unseen():
                self._intake.lose_sight()
                self._visibility.lose_sight(
                    observation.began, observation.at, self.rules.timing.min_gap_seconds
                )
        idling.act(self._bench, self._visibility, self._settings, observation.at)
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
        self._bench.end_unit(at, visibility.gap())
        unit.state.leave()
        return self._events()

    def reset(self, at: float | None) -> list[Event]:
        """Give the unit up, and forget its steps."""
        unit, bench = self._unit_in_hand(), self._bench
        self._pass_time(at)
        if self.cycle:
            unit.allow_for(self._visibility.gap())
            verdicts.give_verdict(unit, at, "reset")
        unit.state.phase, unit.state.reason = "closed", "reset"
        arrivals.leave_in_view(bench)
        bench.begin_unit()
        bench.archive.forget(unit.state.serial or "")
        return self._events()

    def interrupt(self, at: float | None) -> list[Event]:
        """Watching stops. An unfinished unit gets its verdict, and may go on later under a new cycle."""
        unit = self._bench.unit
        self._pass_time(at)
        if self.cycle and unit.is_live and unit.is_complete:
            self._bench.end_unit(at, self._visibility.gap())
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
        return guidance.progress(self._bench.unit, self._at).model_copy(update={"paused": self.paused})

    def snapshot(self) -> dict[str, Any]:
        """The state to keep through a crash. Take one after every event."""
        return snapshot.save(self._bench, self._visibility, self._intake.reports, self._opened)

    def restore(self, saved: object, at: float | None, *, downtime: float | None = None) -> list[Event]:
        """Go on after a gap: of `downtime` seconds in which commands were kept, or else after a restart.

        `saved` is a snapshot, or None if there is none. Under other rules, an open cycle is interrupted.
        """
        bench = Bench(self._context, self._bench.archive)
        state, events = snapshot.load(saved, bench, at)
        self._bench, self._opened, self._at = bench, state.opened, at
        self._watch(state.visibility, state.reports)
        self._visibility.come_back(at, downtime)
        self._intake.restart()
        self._prepare()
        return events

    def _watch(self, visibility: Visibility, reports: Reports) -> None:
        self._visibility = visibility
        self._intake = Intake(self._bench, visibility, reports, self._settings.idle_timeout)

    def _unit_in_hand(self) -> Unit:
        """The one whose cycle is open, or that a scan has taken up."""
        if not guidance.is_in_hand(self._bench.unit):
            raise PregoError("no cycle is open")
        return self._bench.unit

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
            unit = self._bench.unit
            anticipator.prepare(
                (Unit.blank(self._context) if unit.state.phase == "closed" else unit).situation()
            )

    def _next_name(self) -> str:
        self._opened += 1
        return self._name_cycle() if self._name_cycle else f"cycle-{self._opened}"
