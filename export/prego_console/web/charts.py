"""The geometry of the results' charts, in percent of a plot's width and height."""

import math
from collections.abc import Iterator, Mapping, Sequence
from datetime import date, timedelta
from typing import NamedTuple

from prego_console.history.durations import seconds_of
from prego_console.history.results import Times

MOST_DAYS, FEWEST_DAYS = 92, 7
FEWEST_BUCKETS = 12


class Part(NamedTuple):
    kind: str
    total: int
    start: float
    length: float


class Column(NamedTuple):
    label: object
    x: float
    width: float
    parts: list[Part]


def stacked(counts: Mapping[str, int], kinds: Sequence[str], full: float) -> Iterator[Part]:
    start = 0.0
    for kind in filter(counts.get, kinds):
        yield Part(kind, counts[kind], start, length := 100 * counts[kind] / full)
        start += length


def axis_end(largest: float) -> float:
    """A round number that is no smaller, and whose half is round too."""
    unit = 10 ** math.floor(math.log10(max(largest, 2)))
    return next(unit * factor for factor in (2, 4, 6, 8, 10) if unit * factor >= largest)


def by_day(days: Mapping[date, Mapping[str, int]], kinds: Sequence[str]) -> tuple[float, list[Column]]:
    """The axis's end and the columns, of the last days that have any."""
    last = max(days)
    count = min(MOST_DAYS, max(FEWEST_DAYS, (last - min(days)).days + 1))
    shown = [last - timedelta(back) for back in reversed(range(count))]
    return _columns([(f"{day.day} {day:%b}", days.get(day, {})) for day in shown], kinds)


def histogram(times: Times) -> tuple[float, list[Column]]:
    """Each column is labelled with its seconds."""
    margin = max(0, FEWEST_BUCKETS - (max(times.histogram) - min(times.histogram))) // 2
    buckets = range(min(times.histogram) - margin, max(times.histogram) + margin + 1)
    return _columns(
        [(seconds_of(each), {"time": times.histogram.get(each, 0)}) for each in buckets], ["time"]
    )


def _columns(
    data: Sequence[tuple[object, Mapping[str, int]]], kinds: Sequence[str]
) -> tuple[float, list[Column]]:
    end, width = axis_end(max(sum(counts.values()) for _, counts in data)), 100 / len(data)
    return end, [
        Column(label, (number + 0.12) * width, 0.76 * width, list(stacked(counts, kinds, end)))
        for number, (label, counts) in enumerate(data)
    ]
