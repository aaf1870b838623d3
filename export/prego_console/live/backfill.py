"""Asking stations for the events that the history lacks."""

import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, replace

from prego_console.history.coverage import Coverage, Range
from prego_console.history.recorder import Recorder
from prego_console.live.floor import Floor
from prego_console.messages import Response, Status

# All in seconds.
INTERVAL = 0.25
GRACE = 2.0  # for events that have only been overtaken
PATIENCE = 10.0
LONGEST_WAIT = 600.0

JOINED_WITHIN = 2000  # `seq` numbers: gaps this close are asked for together

NONE_KEPT, TOO_MANY = "keeps no event", ("over the limit", "no room")  # in a station's refusals


@dataclass
class _Request:
    span: Range
    answer: Future[Response]
    sent: float
    instance: str | None  # if it only checks this start's numbering


class Backfill:
    """One request to a station at a time, and only while its outbox is empty."""

    def __init__(
        self, recorder: Recorder, floor: Floor, ask: Callable[[str, Mapping[str, object]], Future[Response]]
    ) -> None:
        self._recorder, self._floor, self._ask = recorder, floor, ask
        self._requests: dict[str, _Request] = {}
        self._not_before: dict[str, float] = {}
        self._fruitless: dict[str, tuple[int, int]] = {}  # how many were missing, and at how many requests
        self._next_round = 0.0

    def tend(self) -> None:
        if time.monotonic() < self._next_round:
            return
        self._next_round = time.monotonic() + INTERVAL
        for name, station in self._floor.stations.items():
            coverage, status = self._recorder.coverage.get(name, Coverage()), station.status
            if name in self._requests:
                self._recorder.cover(name, self._follow_up(name, coverage))
            elif status and station.state != "offline" and status.outbox.depth <= status.outbox.parked:
                self._recorder.cover(name, self._look_for_gaps(name, coverage, status))

    def _look_for_gaps(self, name: str, coverage: Coverage, status: Status) -> Coverage:
        now = time.monotonic()
        if not coverage.newest:
            coverage = replace(coverage, instance=status.instance)
        is_restarted = status.instance != coverage.instance and status.last_seq > 0
        if not is_restarted and not coverage.missing and status.last_seq <= coverage.newest:
            self._not_before.pop(name, None)
            self._fruitless.pop(name, None)
        elif now >= self._not_before.setdefault(name, now + GRACE):
            if is_restarted:
                # A station that has lost its state counts from 1 again. One old event shows whether it has.
                seq = min(coverage.newest, status.last_seq)
                self._request(name, (seq, seq), status.instance)
            else:
                coverage = coverage.reaching(status.last_seq)
                self._request(name, self._next_span(name, coverage))
        return coverage

    def _next_span(self, name: str, coverage: Coverage) -> Range:
        """The newest gaps together. If that has brought nothing, each gap in turn."""
        missing, tries = self._fruitless.get(name, (0, 0))
        tries = tries + 1 if missing == coverage.missing_count else 0
        self._fruitless[name] = coverage.missing_count, tries
        first, last = coverage.missing[-1 - tries % len(coverage.missing)]
        near = (start for start, _ in coverage.missing if not tries and last - start < JOINED_WITHIN)
        return next(near, first), last

    def _follow_up(self, name: str, coverage: Coverage) -> Coverage:
        request, now = self._requests[name], time.monotonic()
        if not request.answer.done() and now - request.sent < PATIENCE:
            return coverage
        del self._requests[name]
        self._not_before[name] = now + PATIENCE
        if request.answer.cancel():
            return coverage
        error, (first, last) = request.answer.result().error or "", request.span
        if not error or NONE_KEPT in error:
            # Events that are on their way show in the outbox with the next status.
            tries = self._fruitless.get(name, (0, 0))[1]
            self._not_before[name] = now if error else now + min(LONGEST_WAIT, 2 * GRACE * (1 + tries) ** 2)
            if request.instance:
                return replace(coverage, instance=request.instance)
            return coverage.giving_up(first, last) if error else coverage
        if any(words in error for words in TOO_MANY) and first < last:
            self._request(name, ((first + last + 1) // 2, last))
        return coverage

    def _request(self, name: str, span: Range, instance: str | None = None) -> None:
        answer = self._ask(name, {"command": "resend", "first": span[0], "last": span[1]})
        self._requests[name] = _Request(span, answer, time.monotonic(), instance)
