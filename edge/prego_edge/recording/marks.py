"""The step changes of one run, as the builder marks them, and the names that steps may have."""

import csv
import io
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from prego_edge.core.names import bare_name, means_idle, plain_name
from prego_edge.core.runs import MAX_NAME
from prego_edge.errors import PregoError

FORMULA_SIGNS = "=+-@"  # a spreadsheet would run a name that starts with one


@dataclass(frozen=True)
class Mark:
    at: float
    place: int | None  # in the list of steps; None: idle from here


class Marks:
    """With `gaps`, one press starts a step and another ends it. Without, a press goes on to the next."""

    def __init__(self, steps: Sequence[str], gaps: bool) -> None:
        self._steps = steps
        self._gaps = gaps
        self._marks: list[Mark] = []

    @property
    def current(self) -> str | None:
        place = self._marks[-1].place if self._marks else None
        return None if place is None else self._steps[place]

    @property
    def upcoming(self) -> str | None:
        """What the next press starts: None if it ends the current step, or the run."""
        place = self._next_place()
        return None if place is None else self._steps[place]

    @property
    def is_complete(self) -> bool:
        return self.current is None and self.upcoming is None

    def advance(self, at: float) -> None:
        self._marks.append(Mark(at, self._next_place()))

    def choose(self, number: int, at: float) -> None:
        """Start the step with this number, counted from 1, or idle time for 0."""
        if number <= len(self._steps):
            self._marks.append(Mark(at, number - 1 if number else None))

    def undo(self) -> None:
        del self._marks[-1:]

    def rows(self, end: float) -> list[tuple[float, float, str]]:
        """Start, end and step, in a video that is `end` seconds long."""
        times = [round(min(time, end), 2) for time in (*(mark.at for mark in self._marks), end)]
        return [
            (start, stop, self._steps[mark.place])
            for mark, start, stop in zip(self._marks, times, times[1:], strict=False)
            if mark.place is not None and start < stop
        ]

    def as_csv(self, end: float) -> str:
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows([("start", "end", "step"), *self.rows(end)])
        return text.getvalue()

    def _next_place(self) -> int | None:
        if self._gaps and self.current is not None:
            return None
        done = {mark.place for mark in self._marks}
        return next((place for place in range(len(self._steps)) if place not in done), None)


def check_steps(steps: Sequence[str]) -> None:
    """A name that `teach` would drop, merge or refuse is refused before any filming."""
    first: dict[str, str] = {}
    for step in steps:
        if objection := _objection(step):
            raise PregoError(f"{step[:60]!r} cannot be a step's name: {objection}")
        twin = first.setdefault(bare_name(step), step)
        if twin != step:
            raise PregoError(f"{step!r} is nearly {twin!r}; spell them alike, or give each its own name")


def _objection(step: str) -> str | None:
    if not 0 < len(step) <= MAX_NAME:
        return f"it needs 1 to {MAX_NAME} characters"
    if means_idle(step):
        return "it marks idle time, as the key 0 does"
    if not step.isprintable() or plain_name(step) != unicodedata.normalize("NFC", step):
        return "keep to one line, with single spaces between words"
    if step[0] in FORMULA_SIGNS:
        return "start with a letter"
    return None
