"""Which unit a step or a picture belongs to. These functions only decide; `Bench` acts on it.

A step's `skips` say how well it would begin the next unit: 0 for a first step, and 1 for a second.
Its `fit` says what it would be on this unit: due, owed as rework, an allowed repeat, or wrong.
In each function the first rule that applies decides.
"""

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Literal

from prego_edge.core.judge import parts
from prego_edge.core.judge.place_log import FRESH_SECONDS
from prego_edge.core.judge.state import UnitState
from prego_edge.core.judge.unit import Unit
from prego_edge.core.judge.visibility import Gap
from prego_edge.core.observations import PlacesSeen, StepSeen
from prego_edge.core.places import Place

MIN_EXCHANGE_SECONDS = 10.0
JUST_FINISHED_SECONDS = 10.0
# With this many steps done and only the last one left, going back to the second is likelier the next unit.
FAR_INTO_THE_BUILD = 5


class Owner(Enum):
    THIS = auto()
    NEXT = auto()
    EITHER = auto()  # this unit for now, but what follows may show that it began the next
    UNKNOWN = auto()  # nothing that follows can tell, so it must not make a `pass`


@dataclass
class Report:
    seen: StepSeen
    gap: Gap  # what went unseen before it


@dataclass
class Overlap:
    """Steps that went to this unit, and may have to be handed to the next."""

    cause: Literal["first_step", "long_gap"]
    before: UnitState | None  # the unit without them; None if they changed nothing
    reports: list[Report] = field(default_factory=list)
    fit_here: bool = True  # they are ordinary work on this unit, and neither a mistake nor rework


def may_be_exchanged(unit: Unit, gap: Gap) -> bool:
    """Whether another unit could have come as far as this one, with nobody the wiser."""
    has_identity = unit.state.count or unit.state.identity != "unnamed"
    return (
        bool(unit.is_live and has_identity)
        and gap.seconds >= _exchange_seconds(unit)
        and not _is_known(unit, gap)
    )


def owner_of_step(unit: Unit, step: str, gap: Gap, *, timed_out: bool) -> Owner:
    """`timed_out`: there has been no work for the config's `idle_timeout`."""
    state, skips = unit.state, unit.context.openings.skips(step)
    if state.phase == "closed":
        # Long after its verdict, a unit gets only rework that no other unit would begin with.
        is_gone = timed_out and (skips <= 1 or unit.fit(step) != "owed")
        if skips == 0 or is_gone or may_be_exchanged(unit, gap) or not unit.is_live:
            return Owner.NEXT
    elif not unit.is_live or not state.count:
        return Owner.THIS  # a file is one unit, and a unit's first step is its own
    if unit.is_finished:
        return _after_the_last_step(unit, step, skips, gap)
    return _in_mid_build(unit, step, skips, gap, timed_out)


def owner_of_not_ok(unit: Unit, step: str, at: float | None, gap: Gap, *, timed_out: bool) -> Owner:
    """A tool's word may come after the work. Unless a unit could begin with it, it is about this one."""
    is_late = unit.context.openings.skips(step) > 0 and unit.ended_within(JUST_FINISHED_SECONDS, at)
    if (is_late or step == unit.tracker.state.last) and not may_be_exchanged(unit, gap):
        return Owner.THIS
    return owner_of_step(unit, step, gap, timed_out=timed_out)


def begins_next_unit(overlap: Overlap, unit: Unit, step: str, gap: Gap) -> bool:
    """Whether this step shows that those of the overlap were the next unit's."""
    if overlap.cause == "long_gap":
        # The mistake may as well be another unit's, so this one is not blamed.
        return unit.state.phase == "open" and not unit.is_complete and unit.fit(step) == "wrong"
    steps, openings = [each.seen.step for each in overlap.reports], unit.context.openings
    if step == steps[-1] or openings.is_taught_return(steps[-1], step):
        return False
    is_due = unit.fit(step) == "due"
    if is_due and overlap.fit_here:
        return False
    skips = openings.skips_in([*steps, step], gap_before_last=gap.hides)
    return skips == 0 or (skips == 1 and not is_due)


def owner_of_places(unit: Unit, seen: PlacesSeen, gap: Gap) -> Owner:
    """EITHER: a part is gone, and too little else is visible to tell whether it is the same unit."""
    log, state = unit.state.places, unit.state
    if not unit.is_live:
        return Owner.NEXT if state.phase == "closed" else Owner.THIS
    gone = parts_gone(unit, seen)
    is_news = any(now != "empty" and now != log[place].content for place, now in seen.contents.items())
    away = log.away(seen.at)
    # After a long absence, its parts vouch for it only if they are as it was left.
    differs = bool(gone or is_news) if state.phase == "closed" else bool(gone) and not _is_known(unit, gap)
    if differs and away >= _exchange_seconds(unit):
        return Owner.NEXT
    if not gone:
        return Owner.THIS
    others = set(telling_places(unit)) - gone
    is_rework = all(parts.may_come_off(unit, place.step) for place in gone)
    if any(seen.contents.get(place) == "done" for place in others):
        # Other parts are still on. Only several that went at once, out of view, make it another unit.
        return Owner.NEXT if len(gone) > 1 and away > FRESH_SECONDS and not is_rework else Owner.THIS
    if is_rework and not unit.is_finished:
        return Owner.THIS
    if len(gone) > 1:
        return Owner.NEXT
    if others:
        return Owner.EITHER
    return Owner.NEXT if unit.is_finished else Owner.THIS


def parts_gone(unit: Unit, seen: PlacesSeen) -> set[Place]:
    return {
        place
        for place, state in unit.state.places
        if state.content == "done" and (state.maybe_gone or seen.contents.get(place) == "empty")
    }


def telling_places(unit: Unit) -> list[Place]:
    """The filled places that a new unit would not have. The one first part may be the unit itself."""
    first = unit.context.openings.only_first_step(unit.tracker.graph)
    return [place for place in unit.state.places.filled() if place.step != first]


def _after_the_last_step(unit: Unit, step: str, skips: float, gap: Gap) -> Owner:
    state, fit = unit.tracker.state, unit.fit(step)
    if fit == "due" and unit.is_complete:  # an optional step
        return Owner.EITHER if skips == 0 and state.times_done(step) else Owner.THIS
    if fit == "allowed" and step in unit.tracker.graph.anytime:
        return Owner.EITHER if skips == 0 else Owner.THIS
    if step == state.last and unit.state.mistakes.not_ok(step) and not gap.hides:
        return Owner.THIS  # the last step is not over until its tool is content
    if skips == 0 and fit != "owed":
        return Owner.NEXT
    if step == state.last and unit.is_counted(step) and skips:  # one screw too many
        return Owner.NEXT if gap.seconds >= _exchange_seconds(unit) else Owner.THIS
    # From here on it is rework or a mistake, or else the next unit, whose beginning was hidden or skipped.
    if gap.hides and (unit.state.identity != "rescanned" or gap.deaf):
        return Owner.NEXT
    if _follows_a_first_step(unit, skips, gap):
        return Owner.NEXT
    if unit.state.identity != "unnamed":  # scanned, and in unbroken view
        return Owner.EITHER if skips == 0 or (skips == 1 and fit == "wrong") else Owner.THIS
    if skips <= 1:  # unscanned: a unit that lacks only its first step is as likely as rework
        return Owner.NEXT
    return Owner.UNKNOWN if fit in ("owed", "due") else Owner.THIS


def _in_mid_build(unit: Unit, step: str, skips: float, gap: Gap, timed_out: bool) -> Owner:
    if skips > 1 and not gap.hides:
        return Owner.THIS
    fit, state = unit.fit(step), unit.tracker.state
    if fit == "due" and (unit.is_counted(step) or not state.times_done(step)):
        return Owner.THIS
    only_last_left, is_unknown = unit.tracker.lacking() == 1, not _is_known(unit, gap)
    may_be_finished = gap.hides and (only_last_left or gap.seconds >= _seconds_to_finish(unit))
    if fit == "owed":  # rework, unless the last step was done out of sight
        if may_be_finished and skips == 0:
            return Owner.EITHER
        is_in_doubt = may_be_finished and is_unknown and gap.seconds >= MIN_EXCHANGE_SECONDS
        return Owner.UNKNOWN if is_in_doubt or _follows_a_first_step(unit, skips, gap) else Owner.THIS
    if skips == 0:  # a first step: the second will tell, unless the work on this unit had broken off
        had_broken_off = unit.state.phase == "waiting" or (is_unknown and (gap.hides or timed_out))
        return Owner.NEXT if had_broken_off and fit != "due" else Owner.EITHER
    if fit != "wrong":
        return Owner.THIS
    if may_be_finished and is_unknown:
        return Owner.NEXT
    is_far_back = skips == 1 and only_last_left and len(state.done) >= FAR_INTO_THE_BUILD
    return Owner.EITHER if is_far_back else Owner.THIS


def _follows_a_first_step(unit: Unit, skips: float, gap: Gap) -> bool:
    """A second step, after a mere sign of a first step that this unit has had already."""
    firsts = (step for step in gap.signs if unit.context.openings.skips(step) == 0)
    return skips == 1 and any(map(unit.tracker.state.times_done, firsts))


def _is_known(unit: Unit, gap: Gap) -> bool:
    """Had another unit come, its scan would have been heard."""
    return unit.state.identity != "unnamed" and not gap.deaf


def _exchange_seconds(unit: Unit) -> float:
    return max(MIN_EXCHANGE_SECONDS, unit.rules.timing.least_time_for(len(unit.tracker.state.done)))


def _seconds_to_finish(unit: Unit) -> float:
    """Half of the least that the rest took when taught: a step that is only partly hidden can go unseen."""
    return max(MIN_EXCHANGE_SECONDS, sum(map(unit.rules.timing.shortest, unit.tracker.remaining())) / 2)
