"""Yield, alarms and times, for a product, station, period and mode. These classes are also the API's JSON."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from datetime import date, datetime, time, timedelta
from itertools import accumulate
from typing import Annotated, Any

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, Connection, Row, Table, case, func, select

from prego_console.history.durations import seconds_of
from prego_console.history.readiness import Rate, Trial, rate
from prego_console.history.tables import ALL_STATIONS, cases, tallies, verdicts
from prego_console.messages import Key
from prego_edge.transport.envelope import Mode

Day = Annotated[date, Field(ge=date(2000, 1, 1), le=date(2200, 1, 1))]


class Selection(BaseModel):
    mode: Mode = "live"
    product: Key = Field(default="", description="a procedure's name; by default all")
    station: Key = Field(default="", description="by default all")
    first: Day = Field(
        default_factory=lambda: date.today() - timedelta(29), description="by default 29 days ago"
    )
    last: Day = Field(default_factory=date.today, description="by default today")

    def within(self, table: Table) -> list[ColumnElement[bool]]:
        terms = [table.c.mode == self.mode, table.c.day.between(str(self.first), str(self.last))]
        if self.station or table is tallies:
            terms.append(table.c.station == (self.station or ALL_STATIONS))
        return [*terms, table.c.product == self.product] if self.product else terms


class Times(BaseModel):
    """Seconds, to within 5%."""

    count: int
    low: float = Field(description="10th percentile")
    median: float
    high: float = Field(description="90th percentile")
    histogram: dict[int, int] = Field(exclude=True)


class Results(BaseModel):
    selection: Selection
    verdicts: dict[str, int] = Field(description="cycles, by result")
    first_attempts: dict[date, dict[str, int]] = Field(description="pass, reworked, fail and unverified")
    first_pass_yield: Rate
    alarms: dict[str, dict[str, int]] = Field(description="for each step at fault, by mark")
    trial: Trial
    step_times: dict[str, Times]
    cycle_time: Times | None


def results(connection: Connection, selection: Selection, budget: float) -> Results:
    by_result = _tally(connection, selection, "verdict", tallies.c.bucket)
    ended = Counter({result: counts[0] for result, counts in by_result.items()})
    by_day: dict[date, dict[str, int]] = defaultdict(dict)
    first: Counter[str] = Counter()
    for outcome, days in _tally(connection, selection, "first", tallies.c.day).items():
        for day, count in days.items():
            by_day[date.fromisoformat(day)][outcome] = count
            first[outcome] += count
    alarms = _marks(connection, selection, "alarm")
    steps, cycles = (_tally(connection, selection, each, tallies.c.bucket) for each in ("step", "cycle"))
    return Results(
        selection=selection,
        verdicts=ended,
        first_attempts=dict(sorted(by_day.items())),
        first_pass_yield=rate(first["pass"], first.total() - first["unverified"]),
        alarms=dict(sorted(alarms.items(), key=lambda each: -each[1].total())),
        trial=_trial(connection, selection, ended, sum(alarms.values(), Counter()), budget),
        step_times={step: _times(histogram) for step, histogram in steps.items()},
        cycle_time=_times(cycles[""]) if cycles else None,
    )


def products(connection: Connection) -> list[str]:
    of_all = tallies.c.measure == "verdict", tallies.c.mode.in_(("live", "shadow"))
    named = select(tallies.c.product).where(*of_all, tallies.c.station == ALL_STATIONS).distinct()
    return sorted(connection.scalars(named))


def verdict_totals(connection: Connection) -> list[Any]:
    """Station, mode, result and count."""
    keys = tallies.c.station, tallies.c.mode, tallies.c.label
    of_each = tallies.c.measure == "verdict", tallies.c.station != ALL_STATIONS
    return list(connection.execute(select(*keys, func.sum(tallies.c.total)).where(*of_each).group_by(*keys)))


def selected_rows(connection: Connection, table: Table, selection: Selection) -> Iterator[Row[Any]]:
    """Verdicts or cases, the oldest first."""
    wanted = select(table).where(*selection.within(table)).order_by(table.c.time)
    if table is verdicts:  # which are indexed by time, and a day's edge moves with the time zone
        start = datetime.combine(selection.first - timedelta(2), time()).timestamp()
        wanted = wanted.where(table.c.time >= start)
    yield from connection.execution_options(yield_per=1000).execute(wanted)


def _tally(
    connection: Connection, selection: Selection, measure: str, by: ColumnElement[Any]
) -> dict[str, dict[Any, int]]:
    summed = select(tallies.c.label, by, func.sum(tallies.c.total)).group_by(tallies.c.label, by)
    found: dict[str, dict[Any, int]] = defaultdict(dict)
    for label, key, total in connection.execute(
        summed.where(tallies.c.measure == measure, *selection.within(tallies))
    ):
        if total:
            found[label][key] = int(total)
    return found


def _marks(connection: Connection, selection: Selection, kind: str) -> dict[str, Counter[str]]:
    counted = select(cases.c.step, cases.c.mark, func.count()).group_by(cases.c.step, cases.c.mark)
    found: dict[str, Counter[str]] = defaultdict(Counter)
    for step, mark, count in connection.execute(
        counted.where(cases.c.kind == kind, *selection.within(cases))
    ):
        found[step or ""][mark] = count
    return found


def _trial(
    connection: Connection, selection: Selection, ended: Counter[str], alarms: Counter[str], budget: float
) -> Trial:
    """A cycle is correct if it was checked to its end without an alarm, or if all its alarms were false."""
    alarmed = (
        select(cases.c.result, func.min(case((cases.c.mark == "false", 1), else_=0)).label("all_false"))
        .where(cases.c.kind == "alarm", *selection.within(cases))
        .group_by(cases.c.verdict, cases.c.result)
        .subquery()
    )
    counted = select(alarmed.c.result, alarmed.c.all_false, func.count())
    groups = connection.execute(counted.group_by(alarmed.c.result, alarmed.c.all_false)).all()
    false = sum(count for _, all_false, count in groups if all_false)
    passes = _marks(connection, selection, "pass")[""]
    quiet = ended["pass"] - sum(count for result, _, count in groups if result == "pass") - passes["real"]
    return Trial(
        false_alarms=rate(false, false + max(0, quiet)),
        unverified=rate(ended["unverified"], ended.total()),
        budget=budget,
        unreviewed=alarms["open"],
        caught=alarms["real"],
        missed=passes["real"],
        passes_reviewed=passes["real"] + passes["false"],
        passes_waiting=passes["open"],
    )


def _times(histogram: Mapping[int, int]) -> Times:
    buckets = sorted(histogram)
    running = list(accumulate(histogram[bucket] for bucket in buckets))
    low, median, high = (
        seconds_of(next(b for b, total in zip(buckets, running, strict=True) if total >= share * running[-1]))
        for share in (0.1, 0.5, 0.9)
    )
    return Times(count=running[-1], low=low, median=median, high=high, histogram=dict(histogram))
