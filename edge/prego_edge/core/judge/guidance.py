"""What to tell the operator about a unit: what is next, what is overdue, and what to show."""

from prego_edge.core.events import Progress, ReminderEvent
from prego_edge.core.judge import parts
from prego_edge.core.judge.sentences import listed
from prego_edge.core.judge.unit import Unit
from prego_edge.core.judge.visibility import Gap

PATIENCE = 1.5  # times the longest wait that a taught run had there


def is_in_hand(unit: Unit) -> bool:
    """Its cycle is open, or a scan has taken it up."""
    state = unit.state
    return state.phase == "open" or (state.phase == "waiting" and state.cycle != state.judged_in)


def remind(unit: Unit, at: float | None, idle: float, gap: Gap) -> None:
    """Point out an overdue last step while the unit is there. A break looks alike, so it is no alarm."""
    state, timing = unit.state, unit.rules.timing
    if state.overdue or not state.count or unit.is_complete or unit.tracker.lacking() != 1:
        return
    (step,) = unit.tracker.remaining()
    wait = timing.longest_pause_before(step)
    if step in unit.parts or step in unit.procedure.tool_steps:
        wait += timing.usual(step)  # it is known only once it is over
    if step in unit.parts:
        is_undone = state.places.absent(step, at, for_good=False) > 0
    else:
        is_undone = not gap.hides and step not in gap.signs - unit.procedure.tool_steps
    if is_undone and idle >= PATIENCE * wait:
        state.overdue = step
        unit.emit(ReminderEvent, at, serial=state.serial, step=step, advice=_still_to_do(step))


def progress(unit: Unit, at: float | None) -> Progress:
    if not is_in_hand(unit):
        return Progress(next=Unit.blank(unit.context).due())
    tracker, state, look = unit.tracker, unit.state, parts.wanted_looks(unit, at)
    unseen = tracker.graph.names(sorted(tracker.state.unseen))
    to_redo = tuple(step for step in unseen if step not in unit.parts)[:1] if state.judged_in else ()
    return Progress(
        cycle=state.cycle,
        serial=state.serial,
        procedure=state.procedure,
        variant=state.variant,
        step=tracker.state.last,
        done=tracker.graph.names(tracker.state.done),
        next=tracker.owed() or to_redo or unit.due(),
        remaining=tracker.remaining(),
        unseen=unseen,
        look=look,
        open=tuple(state.mistakes.open.values()),
        advice=_advice(unit, look),
    )


def _advice(unit: Unit, look: tuple[str, ...]) -> str | None:
    state = unit.state
    if state.mistakes.open:
        return [*state.mistakes.open.values()][-1].advice or None
    if state.unconfirmed and state.serial:
        return "Scan the unit again."
    if look:
        return f"Show {listed(look)} to the camera."
    return _still_to_do(state.overdue) if state.overdue else None


def _still_to_do(step: str) -> str:
    return f"Still to do: '{step}'."
