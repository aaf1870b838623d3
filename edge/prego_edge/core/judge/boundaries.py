"""Which unit a step or a picture belongs to. These functions only decide; `Workplace` acts on it."""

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
    state = unit.state
    if state.phase == "closed":
        is_first = unit.context.openings.skips(step) == 0
        is_long_gone = may_be_exchanged(unit, gap) or (timed_out and unit.fit(step) != "owed")
        if is_first or is_long_gone or not unit.is_live:
            return Owner.NEXT
    elif not unit.is_live or not state.count:
        return Owner.THIS
    if unit.is_finished:
        return _after_the_last_step(unit, step, gap)
    return _in_mid_build(unit, step, gap, timed_out)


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
    if away >= _exchange_seconds(unit):
        if state.phase == "closed" and (gone or is_news):
            return Owner.NEXT
        if gone and not _is_known(unit, gap):
            return Owner.NEXT
    if not gone:
        return Owner.THIS
    others = set(telling_places(unit)) - gone
    is_rework = all(parts.may_come_off(unit, place.step) for place in gone)
    if any(seen.contents.get(place) == "done" for place in others):
        has_been_away = away > FRESH_SECONDS
        return Owner.NEXT if len(gone) > 1 and has_been_away and not is_rework else Owner.THIS
    if is_rework and not unit.is_finished:
        return Owner.THIS
    if len(gone) > 1:
        return Owner.NEXT
    return Owner.EITHER if others else Owner.NEXT if unit.is_finished else Owner.THIS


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


def _after_the_last_step(unit: Unit, step: str, gap: Gap) -> Owner:
    state, fit, skips = unit.state, unit.fit(step), unit.context.openings.skips(step)
    if fit == "due" and unit.is_complete:  # an optional step
        return Owner.EITHER if skips == 0 and unit.tracker.state.times_done(step) else Owner.THIS
    if skips == 0 and fit != "owed":
        return Owner.NEXT
    if step == unit.tracker.state.last and unit.is_counted(step) and skips:  # one screw too many
        return Owner.NEXT if gap.seconds >= _exchange_seconds(unit) else Owner.THIS
    if gap.hides and (state.identity != "rescanned" or gap.deaf):
        return Owner.NEXT
    if state.identity == "unnamed":
        return Owner.NEXT if skips <= 1 else Owner.THIS if fit in ("wrong", "allowed") else Owner.UNKNOWN
    return Owner.EITHER if skips == 0 or (skips == 1 and fit == "wrong") else Owner.THIS


def _in_mid_build(unit: Unit, step: str, gap: Gap, timed_out: bool) -> Owner:
    skips = unit.context.openings.skips(step)
    if skips > 1 and not gap.hides:
        return Owner.THIS
    fit, state = unit.fit(step), unit.tracker.state
    if fit == "due" and (unit.is_counted(step) or not state.times_done(step)):
        return Owner.THIS
    only_last_left = unit.tracker.lacking() == 1
    may_have_left = gap.hides and (only_last_left or gap.seconds >= _seconds_to_finish(unit))
    is_unknown = not _is_known(unit, gap)
    if fit == "owed":
        if not may_have_left:
            return Owner.THIS
        return (
            Owner.EITHER
            if skips == 0
            else Owner.UNKNOWN
            if is_unknown and gap.seconds >= MIN_EXCHANGE_SECONDS
            else Owner.THIS
        )
    if skips == 0:
        is_over = unit.state.phase == "waiting" or (is_unknown and (gap.hides or timed_out))
        return Owner.NEXT if is_over and fit != "due" else Owner.EITHER
    if fit == "wrong" and may_have_left and is_unknown:
        return Owner.NEXT
    if fit == "wrong" and skips == 1 and only_last_left and len(state.done) >= FAR_INTO_THE_BUILD:
        return Owner.EITHER
    return Owner.THIS


def _is_known(unit: Unit, gap: Gap) -> bool:
    """Had another unit come, its scan would have been heard."""
    return unit.state.identity != "unnamed" and not gap.deaf


def _exchange_seconds(unit: Unit) -> float:
    return max(MIN_EXCHANGE_SECONDS, unit.rules.timing.least_time_for(len(unit.tracker.state.done)))


def _seconds_to_finish(unit: Unit) -> float:
    """Half of the least that the rest took when taught: a step that is only partly hidden can go unseen."""
    return max(MIN_EXCHANGE_SECONDS, sum(map(unit.rules.timing.shortest, unit.tracker.remaining())) / 2)
