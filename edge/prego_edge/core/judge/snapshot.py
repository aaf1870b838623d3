"""The monitor's state as it is saved, and the way from the first format to this one."""

from dataclasses import dataclass, field
from typing import Any

from pydantic import TypeAdapter, ValidationError

from prego_edge.core.events import Event
from prego_edge.core.graph.rules import Rules
from prego_edge.core.judge import sentences
from prego_edge.core.judge.archive import adapt
from prego_edge.core.judge.bench import Bench, without_steps_in_doubt
from prego_edge.core.judge.boundaries import Overlap
from prego_edge.core.judge.reports import Reports
from prego_edge.core.judge.state import UnitState
from prego_edge.core.judge.unit import Unit
from prego_edge.core.judge.visibility import Visibility
from prego_edge.errors import PregoError

FORMAT = 2


@dataclass
class Snapshot:
    format: int
    rules: str  # their fingerprint
    opened: int  # cycles so far
    unit: UnitState | None = None
    overlap: Overlap | None = None
    earlier: UnitState | None = None
    leftover: UnitState | None = None
    visibility: Visibility = field(default_factory=Visibility)
    reports: Reports = field(default_factory=Reports)


_SNAPSHOT = TypeAdapter(Snapshot)


def save(bench: Bench, visibility: Visibility, reports: Reports, opened: int) -> dict[str, Any]:
    earlier, leftover = (each.state if each else None for each in (bench.earlier, bench.leftover))
    units = bench.unit.state, bench.overlap, earlier, leftover
    state = Snapshot(FORMAT, bench.context.rules.fingerprint, opened, *units, visibility, reports)
    return _SNAPSHOT.dump_python(state, mode="json")


def load(saved: Any, bench: Bench, at: float | None) -> tuple[Snapshot, list[Event]]:
    """Put the saved units on an empty bench. The event is the verdict of a cycle that cannot go on."""
    rules = bench.context.rules
    try:
        state = _parse(saved, rules)
        is_interrupted = state.unit and state.unit.phase == "open" and state.rules != rules.fingerprint
        events = [_interrupt(state.unit, at)] if state.unit and is_interrupted else []
        unit, bench.earlier, bench.leftover = (
            Unit(bench.context, each) if each and adapt(each, rules) else None
            for each in (state.unit, state.earlier, state.leftover)
        )
        before = state.overlap.before if state.overlap else None
        if unit and (before is None or adapt(before, rules)):
            bench.unit, bench.overlap = unit, state.overlap
        elif state.unit:  # its product may come back with a later bundle
            bench.archive.put(without_steps_in_doubt(state.unit, state.overlap))
    except (ValidationError, LookupError, TypeError):
        raise PregoError("the saved cycle is damaged") from None
    return state, events


def _parse(saved: Any, rules: Rules) -> Snapshot:
    if saved is None:
        return Snapshot(FORMAT, rules.fingerprint, 0)
    if saved["format"] == 1:
        saved = _from_format_1(saved, rules)
    if saved["format"] != FORMAT:
        raise PregoError(f"the saved cycle has format {saved['format']}, but this PREGO reads up to {FORMAT}")
    return _SNAPSHOT.validate_python(saved)


def _interrupt(unit: UnitState, at: float | None) -> Event:
    """By its state alone, since the rules that it was judged by are gone."""
    advice = sentences.to_settle("interrupted", (), (), can_scan=unit.serial is not None)
    verdict = unit.close(at, "interrupted", advice=None if unit.mistakes.open else advice)
    unit.phase = "waiting" if unit.origin == "live" else "closed"
    return verdict


def _from_format_1(saved: dict[str, Any], rules: Rules) -> dict[str, Any]:
    """It held the open cycle alone, with nodes that have a meaning only under the same rules."""
    upgraded = {
        "format": FORMAT,
        "rules": saved["rules"],
        "opened": saved["opened"],
        "visibility": {"paused": saved["paused"]},
    }
    if not (cycle := saved["cycle"]):
        return upgraded

    def nodes(trail: dict[str, Any]) -> list[str]:
        is_same = saved["rules"] == rules.fingerprint
        return list(rules.procedures[trail["procedure"]].graph(trail["variant"]).nodes) if is_same else []

    history, sightings, signals = cycle["history"], cycle["sightings"], cycle["signals"]
    first = cycle["count"] - len(history)
    unit = {
        "trackers": [trail | {"nodes": nodes(trail)} for trail in cycle["trails"]],
        "origin": "live" if cycle["ends_by_itself"] else "video",
        "phase": "open",
        "cycle": cycle["name"],
        "identity": "scanned" if cycle["commanded"] else "unnamed",
        "named_variant": cycle["variant"],
        "steps": [{"index": index, "step": step} for index, step in enumerate(history, first)],
        "camera_lead": {step: sightings.get(step, 0) - signals.get(step, 0) for step in sightings | signals},
        **{key: cycle[key] for key in ("serial", "count", "mistakes", "worst", "paper_rule")},
    }
    last = history[-1] if history else None
    return upgraded | {"unit": unit, "reports": {"last": last, "under_way": last in sightings}}
