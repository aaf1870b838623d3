"""Storing events once, in any order, with all that is counted from them in the same transaction."""

import time
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from datetime import date
from typing import Any

from sqlalchemy import Connection, Engine, bindparam, select, update

from prego_console.history.coverage import Coverage
from prego_console.history.database import upsert
from prego_console.history.durations import bucket_of, cycle_seconds, is_measurable, step_seconds
from prego_console.history.tables import ALL_STATIONS, cases, events, serials, stations, tallies, verdicts
from prego_console.messages import Event
from prego_edge.core.graph.stated import UNNAMED

DEFAULT_SAMPLE = 0.05

Counts = Counter[tuple[Any, ...]]  # changes to the tallies, by their keys

_CYCLE = {"station", "cycle"}
_FAILED_LATER = select(verdicts.c.id).where(
    verdicts.c.station == bindparam("station"),
    verdicts.c.replaces == bindparam("cycle"),
    verdicts.c.result == "fail",
)


class Recorder:
    """For one thread. Others may read `coverage`, which always says what is committed."""

    def __init__(self, engine: Engine, sample: float = DEFAULT_SAMPLE) -> None:
        self._engine, self._sample = engine, sample
        with engine.connect() as connection:
            self.coverage = {name: _coverage(saved) for name, saved in connection.execute(select(stations))}

    def store(self, batch: Sequence[tuple[Event, str]]) -> None:
        """`batch` has each event with its payload."""
        changed: dict[str, Coverage] = {}
        counts: Counts = Counter()
        with self._engine.begin() as connection:
            ids = [event.id for event, _ in batch]
            known = set(connection.scalars(select(events.c.id).where(events.c.id.in_(ids))))
            rows = []
            for event, payload in batch:
                before = changed.get(event.station) or self.coverage.get(event.station, Coverage())
                changed[event.station] = now = before.with_event(event.seq, is_new=event.id not in known)
                if event.id not in known:
                    known.add(event.id)
                    place = _place(event)
                    rows.append(place | {"numbering": now.numbering, "payload": payload})
                    self._index(connection, event, place, counts)
            if rows:
                connection.execute(events.insert(), rows)
            _add_tallies(connection, counts)
            _save(connection, changed)
        self.coverage = self.coverage | changed

    def cover(self, station: str, coverage: Coverage) -> None:
        if coverage != self.coverage.get(station):
            with self._engine.begin() as connection:
                _save(connection, {station: coverage})
            self.coverage = self.coverage | {station: coverage}

    def _index(self, connection: Connection, event: Event, place: dict[str, Any], counts: Counts) -> None:
        if event.serial and event.cycle:
            named = {"serial": event.serial, "station": event.station, "cycle": event.cycle}
            connection.execute(upsert(connection, serials).on_conflict_do_nothing(), named)
        case = place | {"mode": event.mode, "serial": event.serial, "mark": "open"}
        if event.is_alarm:
            alarm = {"step": event.culprit, "message": event.message, "mistake": event.mistake}
            connection.execute(cases.insert(), case | alarm | {"kind": "alarm"} | _outcome(connection, event))
        if not event.is_verdict:
            return
        verdict = _verdict(event, place)
        connection.execute(verdicts.insert(), verdict)
        outcome = {"verdict": event.id} | {key: verdict[key] for key in ("result", "day", "product")}
        own = cases.c.station == event.station, cases.c.cycle == event.cycle, cases.c.verdict.is_(None)
        connection.execute(update(cases).where(*own).values(outcome))
        is_sampled = zlib.crc32(event.id.encode()) < self._sample * 2**32
        if event.result == "unverified" or (event.result == "pass" and is_sampled):
            connection.execute(
                cases.insert(), case | outcome | {"kind": event.result, "message": event.advice}
            )
        for measure in _measures(event, verdict):
            _count(counts, verdict, measure, 1)
        if passed := _take_back_first_pass(connection, event):
            _count(counts, passed, ("first", "pass", 0), -1)
            _count(counts, passed, ("first", "fail", 0), 1)


def _count(counts: Counts, verdict: Mapping[str, Any], measure: tuple[str, str, int], change: int) -> None:
    name, label, bucket = measure
    for station in (verdict["station"], ALL_STATIONS):
        counts[name, verdict["mode"], station, verdict["day"], verdict["product"], label, bucket] += change


def _take_back_first_pass(connection: Connection, event: Event) -> dict[str, Any] | None:
    """The first pass that a `fail` replaces, when the second of these two verdicts comes."""
    if event.result == "fail" and event.replaces:
        cycle = event.replaces
    elif (
        event.result == "pass" and connection.execute(_FAILED_LATER, event.model_dump(include=_CYCLE)).first()
    ):
        cycle = event.cycle or ""
    else:
        return None
    passed = verdicts.c.station == event.station, verdicts.c.cycle == cycle, verdicts.c.first_pass
    found = connection.execute(
        update(verdicts).where(*passed).values(first_pass=False).returning(verdicts)
    ).all()
    return found[0]._asdict() if found else None


def _place(event: Event) -> dict[str, Any]:
    return event.model_dump(include={"id", "station", "seq", "cycle"}) | {"time": event.seconds(time.time())}


def _verdict(event: Event, place: dict[str, Any]) -> dict[str, Any]:
    copied = event.model_dump(include={"mode", "variant", "serial", "result", "reason", "bundle", "replaces"})
    derived = {
        "day": date.fromtimestamp(place["time"]).isoformat(),
        "product": event.procedure or UNNAMED,
        "seconds": None if event.replaces else cycle_seconds(event.steps),
        "first_pass": event.result == "pass" and not event.replaces and not event.resolved,
    }
    return place | copied | derived


def _outcome(connection: Connection, alarm: Event) -> dict[str, Any]:
    """What the verdict says of an alarm's cycle, if it has overtaken the alarm."""
    found = connection.execute(
        select(verdicts.c.id.label("verdict"), verdicts.c.result, verdicts.c.day, verdicts.c.product)
        .where(
            verdicts.c.station == alarm.station, verdicts.c.cycle == alarm.cycle, verdicts.c.seq > alarm.seq
        )
        .order_by(verdicts.c.seq)
    ).first()
    return found._asdict() if found else {}


def _measures(event: Event, verdict: Mapping[str, Any]) -> Iterator[tuple[str, str, int]]:
    yield "verdict", verdict["result"], 0
    if event.replaces:  # its steps are the first attempt's again
        return
    yield "first", "reworked" if event.result == "pass" and event.resolved else verdict["result"], 0
    if event.result == "pass" and is_measurable(verdict["seconds"] or 0):
        yield "cycle", "", bucket_of(verdict["seconds"])
    for step, seconds in zip(event.steps, step_seconds(event.steps), strict=True):
        if seconds and is_measurable(seconds):
            yield "step", step.step, bucket_of(seconds)


def _add_tallies(connection: Connection, counts: Counts) -> None:
    if counts:
        insert = upsert(connection, tallies)
        adding = {"total": tallies.c.total + insert.excluded.total}
        connection.execute(
            insert.on_conflict_do_update(index_elements=tallies.primary_key, set_=adding),
            [dict(zip(tallies.c.keys(), (*key, total), strict=True)) for key, total in counts.items()],
        )


def _save(connection: Connection, changed: Mapping[str, Coverage]) -> None:
    insert = upsert(connection, stations)
    connection.execute(
        insert.on_conflict_do_update(index_elements=["name"], set_={"coverage": insert.excluded.coverage}),
        [{"name": name, "coverage": asdict(coverage)} for name, coverage in changed.items()],
    )


def _coverage(saved: dict[str, Any]) -> Coverage:
    return replace(Coverage(**saved), missing=tuple((first, last) for first, last in saved["missing"]))
