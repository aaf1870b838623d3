"""Events that the broker has not yet accepted: which to send next, and which to give up when full."""

import heapq
import json
import sys
import threading
import time
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel, Field

from prego_edge.errors import PregoError
from prego_edge.system.store import Store
from prego_edge.transport.archive import Archive
from prego_edge.transport.settings import MqttSettings

LATE_AFTER = 5.0
RETRIED_AT_ONCE = 3
# When the outbox is full the oldest event of the lowest worth goes. Other types are worth 1.
WORTH = {"step": 0, "mistake": 2, "verdict": 3}
URGENT = ("mistake", "verdict")
MAX_RESENT = 10_000  # for one request

_EVENTS, _DROPPED = "event/", "dropped"


class OutboxStatus(BaseModel):
    depth: int = Field(description="events that the broker has not accepted yet")
    parked: int = Field(description="of those, the ones that it has refused")
    dropped: int = Field(description="events given up because the outbox was full, ever")


@dataclass(order=True, slots=True)
class QueuedEvent:
    seq: int
    topic: str = field(compare=False)
    record: str = field(compare=False)  # the topic, a space, and the event as JSON
    decided: float | None = field(
        default=None, compare=False
    )  # None: before this process began, or sent again
    refused: bool = field(default=False, compare=False)
    connections_lost: int = field(default=0, compare=False)

    @classmethod
    def stored(cls, seq: int, record: str) -> "QueuedEvent":
        return cls(seq, sys.intern(record.partition(' {"')[0]), record)

    @property
    def is_late(self) -> bool:
        return self.decided is None or time.monotonic() - self.decided > LATE_AFTER

    def payload(self) -> str:
        text = self.record[len(self.topic) + 1 :]
        return encode({**json.loads(text), "late": True}) if self.is_late else text


def encode(message: dict[str, Any]) -> str:
    return json.dumps(message, allow_nan=False, separators=(",", ":"))


@dataclass
class _Lane:
    """One topic's events, each list a heap by `seq`."""

    waiting: list[QueuedEvent] = field(default_factory=list)
    parked: list[QueuedEvent] = field(default_factory=list)
    in_flight: int = 0
    retry_at: float = 0.0
    rests_until: float = 0.0
    urgent_until: int = 0  # the `seq` of a new alert that would wait behind a backlog

    def ready(self) -> bool:
        # With some parked, go one at a time: if one gets through, the rest must follow before newer ones.
        return (
            bool(self.waiting)
            and not (self.parked and self.in_flight)
            and time.monotonic() >= self.rests_until
        )

    def turn(self) -> tuple[bool, bool, int]:
        """Oldest first, but a topic in trouble waits for all others, and one with a new alert for none."""
        oldest = self.waiting[0]
        return bool(self.parked) or oldest.refused, oldest.seq > self.urgent_until, oldest.seq

    def retry_oldest(self) -> None:
        for _ in range(min(RETRIED_AT_ONCE, len(self.parked))):
            heapq.heappush(self.waiting, heapq.heappop(self.parked))

    def retry_all_after(self, accepted: QueuedEvent) -> None:
        if later := [event for event in self.parked if event > accepted]:
            self.parked = sorted(event for event in self.parked if event < accepted)
            self.waiting = sorted(self.waiting + later)


class Outbox:
    """`add`, `resend`, `release`, `forget_finished` and `close` belong to the thread that owns the store."""

    def __init__(self, store: Store, settings: MqttSettings) -> None:
        self._store, self._limit = store, settings.outbox_limit
        self._archive = Archive(store.folder, settings.archive_limit)
        self._lanes: defaultdict[str, _Lane] = defaultdict(_Lane)
        self._lock = threading.Lock()
        self._added: list[QueuedEvent] = []
        self._finished: list[QueuedEvent] = []
        self._dropped = int(store.records.get(_DROPPED, 0))
        self.last_seq = 0  # of the events found in the store
        for key, record in store.under(_EVENTS).items():
            event = QueuedEvent.stored(int(key.removeprefix(_EVENTS)), record)
            heapq.heappush(self._lanes[event.topic].waiting, event)
            self.last_seq = max(self.last_seq, event.seq)
        self._drop_overflow()

    def add(self, topic: str, event: dict[str, Any]) -> None:
        self._add(QueuedEvent(event["seq"], topic, f"{topic} {encode(event)}", time.monotonic()))

    def resend(self, first: int, last: int) -> int:
        """Add the archived events from `first` to `last` again. Returns how many in that range will come."""
        self.forget_finished()
        waiting = {int(key.removeprefix(_EVENTS)) for key in self._store.under(_EVENTS)}
        kept = self._archive.between(first, last, MAX_RESENT + 1)
        if len(kept) > MAX_RESENT:
            raise PregoError(f"over the limit of {MAX_RESENT:,} events; ask for up to {kept[-2][0]} first")
        again = [QueuedEvent.stored(seq, record) for seq, record in kept if seq not in waiting]
        if len(waiting) + len(again) > self._limit:
            raise PregoError(
                f"the outbox has no room for {len(again):,} more events; ask for fewer, or later"
            )
        if not (coming := len(again) + sum(first <= seq <= last for seq in waiting)):
            raise PregoError(f"the station keeps no event from {first} to {last}")
        for event in again:
            self._add(event)
        return coming

    def release(self) -> None:
        """Let the added events out. Commit the store first, so that nothing is said and then forgotten."""
        with self._lock:
            has_backlog = any(lane.waiting and lane.waiting[0].is_late for lane in self._lanes.values())
            for event in self._added:
                lane = self._lanes[event.topic]
                if has_backlog and not event.is_late and event.topic.endswith(URGENT):
                    lane.urgent_until = event.seq
                lane.retry_oldest()
                heapq.heappush(lane.waiting, event)
            self._added.clear()
            self._drop_overflow()

    def forget_finished(self) -> None:
        with self._lock:
            finished, self._finished = self._finished, []
            self._store.put(_DROPPED, str(self._dropped))
        if finished:
            self._archive.add((event.seq, event.record) for event in finished)
        for event in finished:
            self._store.remove(f"{_EVENTS}{event.seq}")

    def close(self) -> None:
        self.forget_finished()
        self._archive.close()

    def take(self) -> QueuedEvent | None:
        """The next event to send. It must come back through `accepted`, `refused` or `unanswered`."""
        with self._lock:
            for lane in self._lanes.values():
                if lane.parked and not lane.waiting and time.monotonic() >= lane.retry_at:
                    lane.retry_at = float("inf")
                    lane.retry_oldest()
            ready = [lane for lane in self._lanes.values() if lane.ready()]
            if not ready:
                return None
            lane = min(ready, key=_Lane.turn)
            lane.in_flight += 1
            return heapq.heappop(lane.waiting)

    def accepted(self, event: QueuedEvent) -> None:
        with self._lock:
            lane = self._returned(event)
            lane.retry_all_after(event)
            lane.retry_at = min(lane.retry_at, time.monotonic() + LATE_AFTER)
            self._finished.append(event)

    def refused(self, event: QueuedEvent, retry_in: float, *, hung_up: bool = False) -> None:
        with self._lock:
            lane = self._returned(event)
            if hung_up and lane.parked and not event.refused:
                # It is the topic, then, and each further event would cost the others a connection.
                lane.rests_until = time.monotonic() + retry_in
            event.refused, lane.retry_at = True, time.monotonic() + retry_in
            heapq.heappush(lane.parked, event)

    def unanswered(self, event: QueuedEvent) -> None:
        with self._lock:
            heapq.heappush(self._returned(event).waiting, event)

    def status(self) -> OutboxStatus:
        with self._lock:
            lanes = self._lanes.values()
            return OutboxStatus(
                depth=sum(len(lane.waiting) + len(lane.parked) + lane.in_flight for lane in lanes),
                parked=sum(len(lane.parked) for lane in lanes),
                dropped=self._dropped,
            )

    def _add(self, event: QueuedEvent) -> None:
        self._store.put(f"{_EVENTS}{event.seq}", event.record)
        self._added.append(event)

    def _returned(self, event: QueuedEvent) -> _Lane:
        lane = self._lanes[event.topic]
        lane.in_flight -= 1
        return lane

    def _drop_overflow(self) -> None:
        heaps = [heap for lane in self._lanes.values() for heap in (lane.parked, lane.waiting)]
        for _ in range(sum(map(len, heaps)) - self._limit):
            least = min(filter(None, heaps), key=lambda heap: (_worth(heap[0]), heap[0].seq))
            self._finished.append(heapq.heappop(least))
            self._dropped += 1


def _worth(event: QueuedEvent) -> int:
    return WORTH.get(event.topic.rpartition("/")[2], 1)
