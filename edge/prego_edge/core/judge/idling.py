"""What time without work does to a live cycle: it ends it, or brings a reminder."""

from pydantic import Field

from prego_edge.core.judge import guidance, parts
from prego_edge.core.judge.bench import Bench
from prego_edge.core.judge.visibility import Visibility
from prego_edge.core.strict import StrictModel


class CycleSettings(StrictModel):
    """How many seconds without work end a live cycle."""

    # A complete one that awaits nothing.
    settle: float = Field(default=5, gt=0)
    # Any other complete one. An incomplete one then gives way to the next first step.
    idle_timeout: float = Field(default=120, gt=0)
    # An incomplete one that no command started.
    abandon: float = Field(default=7200, gt=0)


def act(bench: Bench, visibility: Visibility, settings: CycleSettings, at: float | None) -> None:
    unit, idle = bench.unit, visibility.idle_seconds(at)
    if idle < settings.settle or not unit.is_live:
        return
    if unit.state.phase == "open":
        if unit.is_complete:
            is_over = idle >= settings.idle_timeout or not (awaits_repair(bench) or unit.due())
        else:
            is_over = idle >= settings.abandon and unit.state.identity == "unnamed"
        if is_over:
            bench.end_unit(at, visibility.gap())
        else:
            guidance.remind(unit, at, idle, visibility.gap())
    if bench.first_steps and unit.state.phase != "open" and idle >= settings.idle_timeout:
        # They are too long ago to vouch for a unit that turns up now. But it has not skipped them either.
        bench.overlap = None
        visibility.may_have_missed_steps()


def awaits_repair(bench: Bench) -> bool:
    """Whether a complete unit has something that may yet be put right."""
    state, tracker, overlap = bench.unit.state, bench.unit.tracker.state, bench.first_steps
    if overlap and overlap.before and not overlap.fit_here:
        return True  # the next step tells whose the last one was
    if tracker.unseen and (state.judged_in or parts.wanted_looks(bench.unit, None)):
        return True
    # A first verdict can wait for a dismissal too. One that is out already has to be replaced soon.
    return bool(state.mistakes.open and (tracker.reported or tracker.repairs or not state.judged_in))
