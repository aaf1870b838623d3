"""How a unit arrives other than by its steps: by a scan, or by coming into view with its parts."""

from dataclasses import dataclass, replace

from prego_edge.core.judge import boundaries, parts, scans, verdicts
from prego_edge.core.judge.bench import Bench
from prego_edge.core.judge.boundaries import MIN_EXCHANGE_SECONDS, Owner
from prego_edge.core.judge.unit import Unit
from prego_edge.core.judge.visibility import Visibility
from prego_edge.core.observations import PlacesSeen

LATE_SCAN_SECONDS = 5.0


@dataclass(frozen=True)
class Scan:
    cycle: str  # the name for a cycle that it opens
    at: float | None
    serial: str | None
    procedure: str | None
    variant: str | None


def by_scan(bench: Bench, scan: Scan, visibility: Visibility, *, in_first_step: bool) -> None:
    graphs = bench.context.rules.candidates(scan.procedure, scan.variant, strict=True)
    unit, at, gap = bench.unit, scan.at, visibility.gap()
    if scan.serial is not None and scan.serial == unit.state.serial:
        return _scanned_again(bench, scan, visibility)
    if scan.serial is not None and (state := bench.archive.get(scan.serial)):
        return _brought_back(bench, Unit(bench.context, state), scan, visibility)
    overlap = bench.first_steps
    is_recent = gap.seconds < MIN_EXCHANGE_SECONDS
    if overlap and not overlap.fit_here and is_recent and unit.ended_within(LATE_SCAN_SECONDS, at):
        bench.hand_over(at)
    elif not (is_recent and _has_only_begun(unit, at) and scans.may_be(unit, scan.procedure, scan.variant)):
        return _new_unit(
            bench, scan, visibility, is_under_way=in_first_step or bool(overlap and not overlap.fit_here)
        )
    bench.unit.state.identity, bench.unit.state.serial = "scanned", scan.serial
    scans.name(bench.unit, scan.procedure, scan.variant, graphs, at)


def by_sight(bench: Bench, seen: PlacesSeen, visibility: Visibility) -> None:
    checks = bench.context.rules.procedures[seen.procedure].parts
    known = {
        each: now
        for each, now in seen.contents.items()
        if each.step in checks and each.number < checks[each.step].places
    }
    seen, gap = replace(seen, contents=known), visibility.gap()
    if not known or bench.unit.state.origin == "list" or _shows_leftover(bench, seen, visibility):
        return
    unit = bench.unit
    if seen.procedure in (each.procedure for each in unit.state.trackers):
        owner = boundaries.owner_of_places(unit, seen, gap)
    elif unit.is_finished:
        owner = Owner.NEXT
    else:
        return  # another product lies beside the work
    if owner is Owner.NEXT:
        bench.end_unit(seen.at, gap)
        bench.begin_unit()
    unit = bench.unit
    if unit.state.places.procedure != seen.procedure:
        unit.state.places.begin(seen.procedure, checks)
    _judge_places(bench, _note_view(unit, seen, owner), visibility)


def leave_in_view(bench: Bench) -> None:
    """A command has ended the unit, which may lie there a while longer."""
    unit = bench.unit
    if boundaries.telling_places(unit) or (unit.is_finished and unit.state.places.filled()):
        bench.leftover = unit


def _new_unit(bench: Bench, scan: Scan, visibility: Visibility, *, is_under_way: bool) -> None:
    unit = bench.unit
    if (
        unit.state.phase == "open"
        and unit.is_live
        and unit.state.identity == "unnamed"
        and not unit.is_complete
    ):
        # Unfinished work that nobody had announced may be the beginning of this very unit.
        verdicts.give_verdict(unit, scan.at, "interrupted")
        is_under_way = True
    bench.end_unit(scan.at, visibility.gap())
    leave_in_view(bench)
    graphs = bench.context.rules.candidates(scan.procedure, scan.variant)
    names = {"serial": scan.serial, "named_procedure": scan.procedure, "named_variant": scan.variant}
    bench.begin_unit(graphs, cycle=scan.cycle, identity="scanned", **names)
    bench.unit.open_cycle(scan.at)
    visibility.start_afresh(scan.at)
    if is_under_way:
        visibility.may_have_missed_steps()


def _scanned_again(bench: Bench, scan: Scan, visibility: Visibility) -> None:
    unit, gap = bench.unit, visibility.gap()
    scans.check_names(unit, scan.procedure, scan.variant)
    unit.allow_for(gap)
    if unit.state.phase == "closed" and boundaries.may_be_exchanged(unit, gap):
        # It is no longer known to be the one that got the steps in doubt.
        bench.drop_steps_in_doubt()
    was_in_doubt = bench.unit.state.unconfirmed
    bench.confirm()
    _take_up(bench.unit, scan, visibility, is_confirmed=was_in_doubt)


def _brought_back(bench: Bench, unit: Unit, scan: Scan, visibility: Visibility) -> None:
    scans.check_names(unit, scan.procedure, scan.variant)
    other = bench.unit
    if other.state.phase == "open" and not other.is_complete:
        if unit.state.has_passed:
            return  # on its way out, past the scanner
        verdicts.give_verdict(other, scan.at, "interrupted")
    bench.end_unit(scan.at, visibility.gap())
    leave_in_view(bench)
    leftover = bench.leftover
    if leftover and (
        leftover.state.serial == scan.serial
        or leftover.state.places.away(scan.at or 0.0) >= MIN_EXCHANGE_SECONDS
    ):
        bench.leftover = None
    bench.replace_unit(unit)
    _take_up(unit, scan, visibility, is_confirmed=False)


def _take_up(unit: Unit, scan: Scan, visibility: Visibility, *, is_confirmed: bool) -> None:
    """No cycle opens until there is work, unless the scan itself settles the verdict."""
    state = unit.state
    is_settled = state.phase != "open" and (
        (is_confirmed and state.reason == "unit_unconfirmed")
        or (scan.variant is not None and state.reason == "variant_unknown")
    )
    if unit.is_finished:
        state.identity = "rescanned"
    if state.phase != "open":
        state.phase, state.cycle = "waiting", scan.cycle
        scans.prepare_repair(unit)
    graphs = unit.rules.candidates(
        scan.procedure or state.named_procedure, scan.variant or state.named_variant
    )
    scans.name(unit, scan.procedure, scan.variant, graphs, scan.at)
    visibility.start_afresh(scan.at)
    if is_settled:
        verdicts.end(unit, scan.at)


def _has_only_begun(unit: Unit, at: float | None) -> bool:
    """Whether a scan now is the late one of this nameless unit."""
    state = unit.state
    if state.phase != "open" or not unit.is_live or state.identity != "unnamed" or unit.is_complete:
        return False
    if state.count == 1 and state.steps[0].source == "part":
        return True  # the first part may be the unit itself, which is put down before it is scanned
    return 0 < state.count <= 2 and unit.ended_within(LATE_SCAN_SECONDS, at, step=0)


def _shows_leftover(bench: Bench, seen: PlacesSeen, visibility: Visibility) -> bool:
    leftover = bench.leftover
    if leftover is None:
        return False
    state, log = leftover.state, leftover.state.places
    owner = boundaries.owner_of_places(leftover, seen, visibility.gap())
    is_worked_on = any(now == "done" and log[each].content != "done" for each, now in seen.contents.items())
    if (
        owner is Owner.NEXT
        or seen.procedure != log.procedure
        # It was given up unfinished, so the work that goes on is that of the unit announced since.
        or (is_worked_on and state.reason in ("interrupted", "reset"))
        # A unit that is back for repair differs from a good one in little.
        or (bench.unit.state.judged_in is not None and boundaries.parts_gone(leftover, seen))
    ):
        bench.leftover = None
        return False
    _note_view(leftover, seen, owner)
    return True


def _note_view(unit: Unit, seen: PlacesSeen, owner: Owner) -> PlacesSeen:
    """Returns the picture without the places that are held back until it is clear whose they are."""
    log = unit.state.places
    log.note_view(seen.at)
    held = boundaries.parts_gone(unit, seen) if owner is Owner.EITHER else set()
    for each, state in log:
        state.maybe_gone = each in held
    return replace(seen, contents={each: now for each, now in seen.contents.items() if each not in held})


def _judge_places(bench: Bench, seen: PlacesSeen, visibility: Visibility) -> None:
    unit, gap = bench.unit, visibility.gap()
    log, state = unit.state.places, unit.state
    if state.identity == "unnamed" and state.phase == "open" and "done" in seen.contents.values():
        bench.confirm()
        visibility.rule_out_exchange()
    if any(now != "empty" and now != log[each].content for each, now in seen.contents.items()):
        # Parts that are there at the first look were fitted out of sight, and so were the steps between them.
        is_half_built = not state.count and sum(now == "done" for now in seen.contents.values()) > 1
        unit.allow_for(replace(gap, hides=gap.hides or is_half_built))
        bench.doubt_after(visibility.gap())
        visibility.account_for_gap(seen.at)
    events = len(bench.context.events)
    parts.judge_places(unit, seen, visibility.hid_until)
    if len(bench.context.events) > events:
        visibility.see_work(seen.at)
