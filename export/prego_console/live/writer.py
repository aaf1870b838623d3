"""The thread that stores events, so that a slow database never holds up an operator's page."""

import logging
import queue
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from prego_console.history.recorder import Recorder
from prego_console.live.floor import Floor
from prego_console.messages import Event

BATCH = 500
MAX_WAITING = 50_000
TICK = 0.25

log = logging.getLogger(__name__)


@dataclass
class _Job:
    event: Event
    payload: str
    acknowledge: Callable[[], None] | None

    def release(self) -> None:
        if self.acknowledge:
            self.acknowledge()
        self.acknowledge = None


class Writer:
    """An event is acknowledged once it is stored, or at once while the database fails.

    A broker that waits for acknowledgements would keep later verdicts from the operator's page. An event
    that is then lost leaves a gap, which is fetched from its station.
    """

    def __init__(self, recorder: Recorder, floor: Floor) -> None:
        self._recorder, self._floor = recorder, floor
        self._waiting: queue.Queue[_Job] = queue.Queue(MAX_WAITING)
        self._closing = threading.Event()
        self._thread: threading.Thread | None = None

    def start(self, when_idle: Callable[[], None]) -> None:
        """`when_idle` runs on this thread, whenever all that has come is stored."""
        self._thread = threading.Thread(target=self._work, args=(when_idle,), name="writer", daemon=True)
        self._thread.start()

    def add(self, event: Event, payload: str, acknowledge: Callable[[], None]) -> None:
        job = _Job(event, payload, acknowledge)
        if "database" in self._floor.faults or self._waiting.full():
            job.release()
        with suppress(queue.Full):
            self._waiting.put_nowait(job)

    def close(self) -> None:
        self._closing.set()
        if self._thread:
            self._thread.join(5)

    def _work(self, when_idle: Callable[[], None]) -> None:
        batch: list[_Job] = []
        while not self._closing.is_set():
            with suppress(queue.Empty):
                while len(batch) < BATCH:
                    batch.append(self._waiting.get(timeout=0 if batch else TICK))
            fault = self._store(batch, when_idle)
            if self._floor.report("database", fault) and fault:
                log.error("%s", fault)
            for job in batch:
                job.release()
            if fault:
                self._closing.wait(1)
            else:
                batch = []

    def _store(self, batch: list[_Job], when_idle: Callable[[], None]) -> str | None:
        """Returns what went wrong. To store the batch again does no harm."""
        try:
            if batch:
                self._recorder.store([(job.event, job.payload) for job in batch])
            if self._waiting.empty():
                when_idle()
        except Exception as error:
            cause = str(getattr(error, "orig", None) or repr(error)).partition("\n")[0]
            return f"Events are waiting to be stored: {cause}"
        return None
