"""A unit's record, put together from its events. These classes are also the API's JSON."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime, timezone
from typing import Any, Literal

from pydantic import BaseModel, Field
from sqlalchemy import Connection, Row, Table, select

from prego_console.history.durations import step_seconds
from prego_console.history.pictures import PictureStore
from prego_console.history.plays import plays
from prego_console.history.tables import actions, cases, events, serials, verdicts
from prego_console.messages import Event
from prego_edge.core.events import Result, Value
from prego_edge.transport.envelope import Mode

MAX_ATTEMPTS = 200


class Step(BaseModel):
    step: str
    time: datetime
    source: str | None
    seconds: float | None
    picture: str | None


class ToolReport(BaseModel):
    step: str | None
    time: datetime
    ok: bool | None
    values: dict[str, Value]


class Alarm(BaseModel):
    id: str
    time: datetime
    kind: str | None
    step: str | None = Field(description="the step at fault")
    message: str | None
    state: Literal["open", "resolved", "dismissed"] = "open"
    reason: str | None = Field(default=None, description="why it was dismissed")
    dismissed_by: str | None = Field(default=None, description="null if not through the console")
    mark: str = Field(default="open", description="of the review: open, real or false")
    marked_by: str | None = None
    picture: str | None
    clip: str | None


class Action(BaseModel):
    time: datetime
    who: str
    command: str
    reason: str | None
    obeyed: bool | None = Field(description="null if the station did not answer")


class Attempt(BaseModel):
    station: str
    cycle: str
    serial: str | None
    mode: Mode
    began: datetime
    ended: datetime | None = None
    result: Result | None = Field(default=None, description="null until the verdict has come")
    reason: str | None = None
    advice: str | None = None
    procedure: str | None = None
    variant: str | None = None
    bundle: str | None
    revision: str | None
    found_faulty_by: str | None = Field(default=None, description="who saw a mistake that raised no alarm")
    steps: list[Step] = []
    tools: list[ToolReport] = []
    alarms: list[Alarm] = []
    actions: list[Action] = []
    order: tuple[int, int] = Field(exclude=True)
    event_ids: set[str] = Field(exclude=True)


class Unit(BaseModel):
    serial: str | None
    result: Result | None = Field(description="of the latest verdict, or null if there is none yet")
    in_progress: bool = Field(description="the latest attempt has no verdict yet")
    attempts: list[Attempt] = Field(description="the oldest first")


def unit_by_serial(connection: Connection, pictures: PictureStore, serial: str) -> Unit | None:
    named = select(serials.c.station, serials.c.cycle).where(serials.c.serial == serial)
    cycles = connection.execute(named.order_by(serials.c.cycle.desc()).limit(MAX_ATTEMPTS))
    unit = _unit(connection, pictures, [(station, cycle) for station, cycle in cycles], serial)
    return unit if unit.attempts else None


def unit_by_cycle(connection: Connection, pictures: PictureStore, station: str, cycle: str) -> Unit | None:
    unit = _unit(connection, pictures, [(station, cycle)], None)
    return unit if unit.attempts else None


def latest_verdicts(connection: Connection, limit: int, station: str | None = None) -> Sequence[Row[Any]]:
    newest = select(verdicts).order_by(verdicts.c.time.desc()).limit(limit)
    return connection.execute(newest.where(verdicts.c.station == station) if station else newest).all()


def last_verdict(connection: Connection, station: str) -> Event | None:
    for verdict in latest_verdicts(connection, 1, station):
        payload = connection.execute(select(events.c.payload).where(events.c.id == verdict.id)).scalar_one()
        return Event.model_validate_json(payload)
    return None


def serials_from(connection: Connection, start: str, limit: int) -> list[str]:
    """Those that begin with `start`."""
    following = (
        select(serials.c.serial).where(serials.c.serial >= start).distinct().order_by(serials.c.serial)
    )
    return [serial for serial in connection.scalars(following.limit(limit)) if serial.startswith(start)]


def _unit(
    connection: Connection, pictures: PictureStore, cycles: Sequence[tuple[str, str]], serial: str | None
) -> Unit:
    stories = [play for each in cycles for play in _plays_of(connection, pictures, *each)]
    # A scan can take over a cycle that began under another serial.
    stories = [each for each in stories if serial in (None, each.serial)]
    attempts = _in_order([each.attempt(stories) for each in stories])
    results = [each.result for each in attempts if each.result]
    return Unit(
        serial=attempts[-1].serial if attempts else None,
        result=results[-1] if results else None,
        in_progress=bool(attempts) and attempts[-1].result is None,
        attempts=attempts,
    )


def _in_order(attempts: list[Attempt]) -> list[Attempt]:
    """By time between stations, but by `seq` within one, whose clock may have been set back."""
    at_station = defaultdict(list)
    for attempt in sorted(attempts, key=lambda each: each.order, reverse=True):
        at_station[attempt.station].append(attempt)
    by_time = sorted(attempts, key=lambda each: each.ended or each.began)
    return [at_station[attempt.station].pop() for attempt in by_time]


def _plays_of(connection: Connection, pictures: PictureStore, station: str, cycle: str) -> list["_Cycle"]:
    def rows(table: Table, *order: Any) -> Sequence[Row[Any]]:
        own = select(table).where(table.c.station == station, table.c.cycle == cycle)
        return connection.execute(own.order_by(*order)).all()

    stored = rows(events, events.c.numbering, events.c.seq)
    told = [
        Event.model_validate_json(row.payload).model_copy(update={"time": _moment(row.time)})
        for row in stored
    ]
    parts, marks = plays(told), {row.id: row for row in rows(cases)}
    found = [_Cycle(pictures, stored[part][-1], told[part], marks) for part in parts]
    for action in rows(actions, actions.c.time) if found else ():
        found[sum(stored[part.start].time <= action.time for part in parts[1:])].actions.append(action)
    return found[-MAX_ATTEMPTS:]


class _Cycle:
    """All that is stored of one cycle."""

    def __init__(
        self, pictures: PictureStore, last: Row[Any], told: Sequence[Event], marks: Mapping[str, Row[Any]]
    ) -> None:
        self._pictures, self._station, self._cycle = pictures, last.station, last.cycle
        self._order, self.events, self._cases = (last.numbering, last.seq), told, marks
        self.actions: list[Row[Any]] = []
        self.serial = next((each.serial for each in reversed(told) if each.serial), None)

    def attempt(self, related: Sequence["_Cycle"]) -> Attempt:
        """An alarm may be closed in one of the `related` cycles, which repair this one."""
        related = [each for each in related if each is self or each._cycle != self._cycle]
        first = self.events[0]
        verdict = next((each for each in reversed(self.events) if each.is_verdict), None)
        attempt = Attempt(
            station=self._station,
            cycle=self._cycle,
            serial=self.serial,
            began=first.time,
            order=self._order,
            event_ids={each.id for each in self.events},
            steps=self._steps(verdict),
            tools=[ToolReport(**dict(each)) for each in self.events if each.type == "tool"],
            alarms=[self._alarm(each, related) for each in self.events if each.is_alarm],
            actions=[
                Action.model_validate(row._asdict() | {"time": _moment(row.time)}) for row in self.actions
            ],
            **(verdict or first).model_dump(include={"mode", "bundle", "revision", "procedure", "variant"}),
        )
        if verdict:
            attempt.ended, attempt.result = verdict.time, verdict.result
            attempt.reason, attempt.advice = verdict.reason, verdict.advice
            if (case := self._cases.get(verdict.id)) and case.mark == "real":
                attempt.found_faulty_by = case.marked_by
        return attempt

    def _steps(self, verdict: Event | None) -> list[Step]:
        timed = verdict.steps if verdict else ()
        seconds = dict(zip((each.index for each in timed), step_seconds(timed), strict=True))
        return [
            Step(
                step=each.step,
                time=each.time,
                source=each.source,
                seconds=seconds.get(each.index),
                picture=self._pictures.url(self._station, "step", f"{self._cycle}/{each.index}"),
            )
            for each in self.events
            if each.type == "step" and each.step and each.index is not None
        ]

    def _alarm(self, event: Event, related: Sequence["_Cycle"]) -> Alarm:
        alarm = Alarm(
            step=event.culprit,
            picture=self._pictures.url(self._station, "alarm", event.mistake),
            clip=self._pictures.url(self._station, "clip", event.mistake),
            **event.model_dump(include={"id", "time", "kind", "message"}),
        )
        if case := self._cases.get(event.id):
            alarm.mark, alarm.marked_by = case.mark, case.marked_by
        for later in (each for cycle in related for each in cycle.events if each.mistake == event.mistake):
            if later.type == "resolved":
                alarm.state = "resolved"
            elif later.type == "dismissed":
                alarm.state, alarm.reason = "dismissed", later.reason
        for action in (each for cycle in related for each in cycle.actions if each.mistake == event.mistake):
            if alarm.state == "dismissed" and action.obeyed is not False and action.reason == alarm.reason:
                alarm.dismissed_by = action.who
        return alarm


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, timezone.utc)
