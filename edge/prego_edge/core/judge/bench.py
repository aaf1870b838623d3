"""Which unit is at the station, and how one gives way to the next."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace

from prego_edge.core.events import Mistake, ResolvedEvent, Source
from prego_edge.core.graph.budget import CERTAIN
from prego_edge.core.graph.graph import Graph
from prego_edge.core.judge import boundaries, parts, verdicts
from prego_edge.core.judge.archive import Archive
from prego_edge.core.judge.boundaries import Overlap, Owner, Report
from prego_edge.core.judge.reports import tally
from prego_edge.core.judge.state import UnitState
from prego_edge.core.judge.tracker import Violation
from prego_edge.core.judge.unit import Context, Unit
from prego_edge.core.judge.visibility import Gap

MOST_OVERLAP = 200  # steps


class Bench:
    """There is always a unit: before the first step, a blank one that waits for it."""

    def __init__(self, context: Context, archive: Archive) -> None:
        self.context, self.archive = context, archive
        self.unit = Unit.blank(context)
        self.overlap: Overlap | None = None
        self.earlier: Unit | None = None  # the one before it
        # A command has ended this one, and its parts may still be in view. They must not count for the next.
        self.leftover: Unit | None = None

    @property
    def first_steps(self) -> Overlap | None:
        """Steps that went to this unit, and may be how the next one began."""
        return self.overlap if self.overlap and self.overlap.cause == "first_step" else None

    @property
    def steps_in_doubt(self) -> Overlap | None:
        """Steps since a gap in which the unit may have been exchanged."""
        return self.overlap if self.overlap and self.overlap.cause == "long_gap" else None

    def take_step(self, report: Report, *, timed_out: bool = False) -> None:
        step, gap = report.seen.step, report.gap
        self.unit.allow_for(gap)
        if self.overlap and boundaries.begins_next_unit(self.overlap, self.unit, step, gap):
            self.hand_over(report.seen.at)
            return self.take_step(report)
        if self.first_steps and step != self.first_steps.reports[-1].seen.step:
            self.overlap = None
        owner = boundaries.owner_of_step(self.unit, step, gap, timed_out=timed_out)
        if owner is Owner.NEXT:
            self.end_unit(report.seen.at, gap)
            self.begin_unit()
            return self.take_step(report)
        if owner is Owner.UNKNOWN:
            self.unit.state.unconfirmed = True
        self.doubt_after(gap)
        if owner is Owner.EITHER and not self.overlap:
            self.overlap = Overlap("first_step", deepcopy(self.unit.state))
        if overlap := self.overlap:
            overlap.reports[:] = [*overlap.reports, report][-MOST_OVERLAP:]
            overlap.fit_here &= self.unit.fit(step) in ("due", "allowed")
        self.judge(report, self.unit)

    def take_again(self, report: Report) -> None:
        """The last step once more changes nothing, but may be the next unit's first."""
        unit, is_first = self.unit, self.context.openings.skips(report.seen.step) == 0
        is_all_there_is = is_first and unit.state.phase == "closed" and len(unit.tracker.state.done) == 1
        if is_all_there_is or (
            boundaries.may_be_exchanged(unit, report.gap) and (is_first or unit.is_finished)
        ):
            self.end_unit(report.seen.at, report.gap)
            self.begin_unit()
            self.take_step(report)
        elif is_first and unit.is_live and unit.is_finished and unit.state.count:
            self.overlap = Overlap("first_step", None, [report], fit_here=False)

    def judge(self, report: Report, unit: Unit) -> None:
        seen = report.seen
        source: Source = "tool" if seen.tool else "list" if unit.state.origin == "list" else "motion"
        parts.before_step(unit, seen.step, seen.at)
        unit.take(seen, source)
        tally(seen, unit)

    def doubt_after(self, gap: Gap) -> None:
        """Before work is credited to a unit that may have been exchanged."""
        if not self.steps_in_doubt and boundaries.may_be_exchanged(self.unit, gap):
            self.overlap = Overlap("long_gap", deepcopy(self.unit.state))
            self.unit.state.unconfirmed = True

    def confirm(self) -> None:
        """A scan, or its parts, show that it is still the same unit."""
        self.unit.state.unconfirmed = False
        self.overlap = self.first_steps

    def hand_over(self, at: float | None) -> None:
        """The unit ends as it stood before the overlap, whose steps begin the next."""
        overlap, self.overlap = self.overlap, None
        assert overlap
        findings = _findings_since(overlap.before, self.unit.state) if overlap.before else []
        if overlap.before:
            self._roll_back(overlap.before, at)
        if overlap.before or self.unit.state.phase == "open":
            verdicts.end(self.unit, at)
        self.begin_unit()
        for report in overlap.reports:
            self.take_step(Report(replace(report.seen, at=at), report.gap))
        for each in findings:
            name = self.unit.report(Violation(CERTAIN, each.kind), each.step, at)
            if each.reason is not None:
                self.unit.dismiss(name, each.reason, at)

    def end_unit(self, at: float | None, gap: Gap) -> None:
        """Give the open cycle, if there is one, its verdict."""
        if self.unit.state.phase != "open":
            return
        self.unit.allow_for(gap)
        if self.steps_in_doubt and verdicts.would_be_missing_steps(self.unit, at):
            self.hand_over(at)  # what it lacks may as well be lacking from another unit
            self.end_unit(at, gap)
        else:
            verdicts.end(self.unit, at)

    def begin_unit(self, graphs: Sequence[Graph] = (), **state: object) -> None:
        self.replace_unit(Unit.blank(self.context, graphs, **state))

    def replace_unit(self, unit: Unit) -> None:
        self.archive.put(without_steps_in_doubt(self.unit.state, self.overlap))
        # Should the new one's state be lost, an older record would lack its later mistakes.
        self.archive.forget(unit.state.serial or "")
        self.earlier, self.unit, self.overlap = self.unit, unit, None

    def drop_steps_in_doubt(self) -> None:
        self.unit = Unit(self.context, without_steps_in_doubt(self.unit.state, self.overlap))
        self.overlap = None

    def _roll_back(self, before: UnitState, at: float | None) -> None:
        """Events that were sent stand. So mistakes keep their names, and the overlap's are closed."""
        now = self.unit.state
        state = replace(before, phase=now.phase, cycle=now.cycle, judged_in=now.judged_in, count=now.count)
        self.unit = Unit(self.context, state)
        self.unit.open_cycle(at)
        known = {each.mistake for each in before.mistakes}
        for each in now.mistakes:
            if each.mistake not in known:
                state.mistakes.resolved.append(each)
                if each.mistake in now.mistakes.open:
                    self.unit.emit(ResolvedEvent, at, mistake=each.mistake, by="next_unit")
            elif each.reason is not None and each.mistake in state.mistakes.open:
                state.dismiss(each.mistake, each.reason)


def without_steps_in_doubt(state: UnitState, overlap: Overlap | None) -> UnitState:
    """A unit that has left, as it is kept."""
    if not overlap or overlap.cause != "long_gap" or not overlap.before:
        return state
    return replace(
        overlap.before, phase="closed", cycle=state.cycle, judged_in=state.judged_in, reason=state.reason
    )


def _findings_since(before: UnitState, now: UnitState) -> list[Mistake]:
    """The new mistakes that stand or were dismissed, and that judging the steps again would not find."""
    known = {each.mistake for each in before.mistakes}
    return [
        each
        for each in (*now.mistakes.dismissed, *now.mistakes.open.values())
        if each.kind in ("not_ok", "unknown_action") and each.mistake not in known
    ]
