"""From what the camera and the tools report, to steps of the unit that they belong to."""

from collections.abc import Mapping

from prego_edge.core.events import ToolEvent, Value
from prego_edge.core.graph.budget import CERTAIN
from prego_edge.core.judge import boundaries, verdicts
from prego_edge.core.judge.bench import Bench
from prego_edge.core.judge.boundaries import JUST_FINISHED_SECONDS, Owner, Report
from prego_edge.core.judge.reports import Novelty, Reports, tally, tally_not_ok
from prego_edge.core.judge.sightings import Sightings
from prego_edge.core.judge.tracker import Violation
from prego_edge.core.judge.unit import Unit
from prego_edge.core.judge.visibility import Gap, Visibility
from prego_edge.core.observations import StepSeen, Tick


class Intake:
    def __init__(self, bench: Bench, visibility: Visibility, reports: Reports, idle_timeout: float) -> None:
        self._bench, self._visibility, self._idle_timeout = bench, visibility, idle_timeout
        self.reports = reports
        self._sightings = Sightings(bench.context.rules.timing, visibility, self._is_due)

    @property
    def in_first_step(self) -> bool:
        last = self.reports.last
        return last is not None and self.reports.under_way and self._bench.context.openings.skips(last) == 0

    def sighting(self, seen: StepSeen) -> None:
        if self._bench.unit.state.origin == "list":
            self._bench.unit.take(seen, "list")
        elif self._sightings.weigh(seen):
            self._motion(seen)
        else:
            self.reports.break_off()
            self._visibility.see_work(seen.at)

    def tick(self, tick: Tick) -> None:
        if seen := self._sightings.tick(tick):
            self._motion(seen)
            self.reports.break_off()
        goes_on_faintly = tick.sign is not None and tick.sign.step == self._sightings.faint_step
        self.reports.tick(tick, goes_on_faintly=goes_on_faintly)
        if tick.working or goes_on_faintly:
            self._visibility.see_work(tick.at)
            steps = self._bench.unit.state.steps
            if (
                steps
                and steps[-1].source == "motion"
                and steps[-1].step == self.reports.last
                and self.reports.under_way
            ):
                steps[-1].end = tick.at
        self._visibility.has_seen = True

    def lose_sight(self) -> None:
        self._sightings.lose_sight()
        self.reports.break_off()

    def restart(self) -> None:
        self._sightings = Sightings(self._bench.context.rules.timing, self._visibility, self._is_due)
        self.reports.restart()

    def signal(self, step: str, at: float | None, ok: bool, values: Mapping[str, Value]) -> None:
        seen = StepSeen(step, at, at, at, tool=True)
        unit = self._ok(seen) if ok else self._not_ok(seen)
        if values or not ok:
            unit.emit(ToolEvent, at, serial=unit.state.serial, step=step, ok=ok, values=dict(values))
        self._end_if_it_has_left(unit, at)

    def _ok(self, seen: StepSeen) -> Unit:
        """It answers a not-OK only on the unit that it goes to, as any other rework does."""
        unit = self._earlier_owner(seen) or self._bench.unit
        if check := unit.procedure_of(seen.step).parts.get(seen.step):
            tally(seen, unit)
            # A loose screw looks like a tight one, so an OK may be another's until there is one for each.
            is_answered = -unit.state.camera_lead[seen.step] >= check.places
        else:
            unit, is_answered = self._report(seen), True
        if is_answered and not boundaries.may_be_exchanged(unit, self._visibility.gap()):
            for name in unit.state.mistakes.not_ok(seen.step):
                unit.resolve(name, seen.at)
        return unit

    def _not_ok(self, seen: StepSeen) -> Unit:
        bench, gap = self._bench, self._visibility.gap()
        unit = self._earlier_owner(seen, for_any_step=True)
        if unit is None:
            timed_out = self._has_timed_out(seen)
            if (
                boundaries.owner_of_not_ok(bench.unit, seen.step, seen.at, gap, timed_out=timed_out)
                is Owner.NEXT
            ):
                bench.end_unit(seen.at, gap)
                bench.begin_unit()
            unit = bench.unit
        self._visibility.see_work(seen.at)
        tally_not_ok(seen.step, unit)
        unit.report(Violation(CERTAIN, "not_ok"), seen.step, seen.at)
        return unit

    def _motion(self, seen: StepSeen) -> None:
        unit = self._bench.unit
        procedure = unit.procedure_of(seen.step)
        if seen.step in procedure.parts:
            unit.state.places.note_motion(seen.step, (seen.at if seen.began is None else seen.began) or 0.0)
        elif seen.step in procedure.tool_steps:
            self._visibility.may_have_missed(seen.step)  # it does no step, but may show that a unit has begun
        else:
            self._end_if_it_has_left(self._report(seen), seen.at)
        self._visibility.see_work(seen.at)
        self.reports.see(seen.step)

    def _report(self, seen: StepSeen) -> Unit:
        """Returns the unit that it went to."""
        bench, visibility = self._bench, self._visibility
        earlier, report = self._earlier_owner(seen), Report(seen, visibility.gap())
        match self.reports.classify(seen, earlier or bench.unit):
            case Novelty.GOES_ON if bench.unit.is_counted(seen.step):
                # One screw may have ended in the gap, and the next begun.
                bench.unit.allow_for(Gap(signs=frozenset([seen.step])))
            case Novelty.ECHO:
                tally(seen, earlier or bench.unit)
            case Novelty.AGAIN if not earlier:
                bench.take_again(report)
            case Novelty.NEW if earlier:
                bench.judge(report, earlier)
            case Novelty.NEW:
                finished = bench.unit if bench.unit.is_finished else None
                bench.take_step(report, timed_out=self._has_timed_out(seen))
                if bench.unit is not finished:  # else the next unit may still have begun in that gap
                    visibility.account_for_gap(seen.at)
        visibility.see_work(seen.at)
        return earlier or bench.unit

    def _earlier_owner(self, seen: StepSeen, *, for_any_step: bool = False) -> Unit | None:
        """The unit that has just been finished, if the step was its last, and the next has had none yet."""
        unit, earlier = self._bench.unit, self._bench.earlier
        if not earlier or not earlier.is_live or not earlier.is_complete or earlier.state.reason == "reset":
            return None
        # A tool's OK can come later still.
        is_early = unit.state.count <= (seen.tool and earlier.state.camera_lead.get(seen.step, 0) > 0)
        is_recent = is_early and earlier.ended_within(JUST_FINISHED_SECONDS, seen.at)
        state = earlier.tracker.state
        is_its_own = seen.step == state.last or (for_any_step and state.times_done(seen.step))
        return earlier if is_recent and is_its_own and unit.fit(seen.step) == "wrong" else None

    def _end_if_it_has_left(self, unit: Unit, at: float | None) -> None:
        if unit is not self._bench.unit and unit.state.phase == "open":
            verdicts.end(unit, at)
            self._bench.archive.put(unit.state)

    def _has_timed_out(self, seen: StepSeen) -> bool:
        return self._visibility.idle_seconds(seen.at) >= self._idle_timeout

    def _is_due(self, step: str) -> bool:
        unit = self._bench.unit
        is_next_units = unit.is_live and unit.is_finished and self._bench.context.openings.skips(step) == 0
        return is_next_units or (unit.state.phase != "closed" and unit.fit(step) == "due")
