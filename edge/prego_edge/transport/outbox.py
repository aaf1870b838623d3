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

from prego_edge.system.store import Store

LATE_AFTER = 5.0
RETRIED_AT_ONCE = 3
# When the outbox is full the oldest event of the lowest worth goes. Other types are worth 1.
WORTH = {"step": 0, "mistake": 2, "verdict": 3}

_EVENTS, _DROPPED = "event/", "dropped"


class OutboxStatus(BaseModel):
    depth: int = Field(description="events that the broker has not accepted yet")
    parked: int = Field(description="of those, the ones that it has refused")
    dropped: int = Field(description="events given up because the outbox was full, ever")


@dataclass(order=True, slots=True)
class Letter:
    seq: int
    topic: str = field(compare=False)
    record: str = field(compare=False)  # the topic, a space, and the event as JSON
    decided: float | None = field(default=None, compare=False)  # None: before this process began
    refused: bool = field(default=False, compare=False)
    connections_lost: int = field(default=0, compare=False)

    def payload(self) -> str:
        text = self.record[len(self.topic) + 1 :]
        if self.decided is not None and time.monotonic() - self.decided <= LATE_AFTER:
            return text
        return encode({**json.loads(text), "late": True})


def encode(message: dict[str, Any]) -> str:
    return json.dumps(message, allow_nan=False, separators=(",", ":"))


@dataclass
class _Lane:
    """One topic's letters, each list a heap by `seq`."""

    waiting: list[Letter] = field(default_factory=list)
    parked: list[Letter] = field(default_factory=list)
    in_flight: int = 0
    retry_at: float = 0.0
    rests_until: float = 0.0

    def ready(self) -> bool:
        # With some parked, go one at a time: if one gets through, the rest must follow before newer ones.
        return (
            bool(self.waiting)
            and not (self.parked and self.in_flight)
            and time.monotonic() >= self.rests_until
        )

    def turn(self) -> tuple[bool, int]:
        """Oldest first, but a topic in trouble waits for all others."""
        return bool(self.parked) or self.waiting[0].refused, self.waiting[0].seq

    def retry_oldest(self) -> None:
        for _ in range(min(RETRIED_AT_ONCE, len(self.parked))):
            heapq.heappush(self.waiting, heapq.heappop(self.parked))

    def retry_all_after(self, accepted: Letter) -> None:
        if later := [letter for letter in self.parked if letter > accepted]:
            self.parked = sorted(letter for letter in self.parked if letter < accepted)
            self.waiting = sorted(self.waiting + later)


class Outbox:
    """`add`, `release` and `forget_finished` belong to the thread that owns the store."""

    def __init__(self, store: Store, limit: int) -> None:
        self._store, self._limit = store, limit
        self._lanes: defaultdict[str, _Lane] = defaultdict(_Lane)
        self._lock = threading.Lock()
        self._added: list[Letter] = []
        self._finished: list[Letter] = []
        self._dropped = int(store.records.get(_DROPPED, 0))
        self.last_seq = 0  # of the events found in the store
        for key, record in store.under(_EVENTS).items():
            letter = Letter(int(key.removeprefix(_EVENTS)), sys.intern(record.partition(" ")[0]), record)
            heapq.heappush(self._lanes[letter.topic].waiting, letter)
            self.last_seq = max(self.last_seq, letter.seq)
        self._drop_overflow()

    def add(self, topic: str, event: dict[str, Any]) -> None:
        letter = Letter(event["seq"], topic, f"{topic} {encode(event)}", time.monotonic())
        self._store.put(f"{_EVENTS}{letter.seq}", letter.record)
        self._added.append(letter)

    def release(self) -> None:
        """Let the added events out. Commit the store first, so that nothing is said and then forgotten."""
        with self._lock:
            for letter in self._added:
                lane = self._lanes[letter.topic]
                lane.retry_oldest()
                heapq.heappush(lane.waiting, letter)
            self._added.clear()
            self._drop_overflow()

    def forget_finished(self) -> None:
        with self._lock:
            finished, self._finished = self._finished, []
            self._store.put(_DROPPED, str(self._dropped))
        for letter in finished:
            self._store.remove(f"{_EVENTS}{letter.seq}")

    def take(self) -> Letter | None:
        """The next letter to send. It must come back through `accepted`, `refused` or `unanswered`."""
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

    def accepted(self, letter: Letter) -> None:
        with self._lock:
            lane = self._returned(letter)
            lane.retry_all_after(letter)
            lane.retry_at = min(lane.retry_at, time.monotonic() + LATE_AFTER)
            self._finished.append(letter)

    def refused(self, letter: Letter, retry_in: float, *, hung_up: bool = False) -> None:
        with self._lock:
            lane = self._returned(letter)
            if hung_up and lane.parked and not letter.refused:
                # It is the topic, then, and each further letter would cost the others a connection.
                lane.rests_until = time.monotonic() + retry_in
            letter.refused, lane.retry_at = True, time.monotonic() + retry_in
            heapq.heappush(lane.parked, letter)

    def unanswered(self, letter: Letter) -> None:
        with self._lock:
            heapq.heappush(self._returned(letter).waiting, letter)

    def status(self) -> OutboxStatus:
        with self._lock:
            lanes = self._lanes.values()
            return OutboxStatus(
                depth=sum(len(lane.waiting) + len(lane.parked) + lane.in_flight for lane in lanes),
                parked=sum(len(lane.parked) for lane in lanes),
                dropped=self._dropped,
            )

    def _returned(self, letter: Letter) -> _Lane:
        lane = self._lanes[letter.topic]
        lane.in_flight -= 1
        return lane

    def _drop_overflow(self) -> None:
        heaps = [heap for lane in self._lanes.values() for heap in (lane.parked, lane.waiting)]
        for _ in range(sum(map(len, heaps)) - self._limit):
            least = min(filter(None, heaps), key=lambda heap: (_worth(heap[0]), heap[0].seq))
            self._finished.append(heapq.heappop(least))
            self._dropped += 1


def _worth(letter: Letter) -> int:
    return WORTH.get(letter.topic.rpartition("/")[2], 1)
