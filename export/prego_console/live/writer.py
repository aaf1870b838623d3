"""The thread that stores events, so that a slow database never holds up an operator's page."""

import logging
import queue
import threading
from collections.abc import Callable
from contextlib import suppress

from prego_console.history.recorder import Recorder
from prego_console.live.floor import Floor
from prego_console.messages import Event

BATCH = 500
MAX_WAITING = 50_000
TICK = 0.25

log = logging.getLogger(__name__)


class Writer:
    def __init__(self, recorder: Recorder, floor: Floor) -> None:
        self._recorder, self._floor = recorder, floor
        self._waiting: queue.Queue[tuple[Event, str, Callable[[], None]]] = queue.Queue(MAX_WAITING)
        self._closing = threading.Event()
        self._thread: threading.Thread | None = None

    def start(self, when_idle: Callable[[], None]) -> None:
        """`when_idle` runs on this thread, whenever all that has come is stored."""
        self._thread = threading.Thread(target=self._work, args=(when_idle,), name="writer", daemon=True)
        self._thread.start()

    def add(self, event: Event, payload: str, when_stored: Callable[[], None]) -> None:
        with suppress(queue.Full):  # it leaves a gap, which is fetched again
            self._waiting.put_nowait((event, payload, when_stored))

    def close(self) -> None:
        self._closing.set()
        if self._thread:
            self._thread.join(5)

    def _work(self, when_idle: Callable[[], None]) -> None:
        batch: list[tuple[Event, str, Callable[[], None]]] = []
        while not self._closing.is_set():
            with suppress(queue.Empty):
                while len(batch) < BATCH:
                    batch.append(self._waiting.get(timeout=0 if batch else TICK))
            try:
                if batch:
                    self._recorder.store([(event, payload) for event, payload, _ in batch])
                for *_, when_stored in batch:
                    when_stored()
                batch = []
                if self._waiting.empty():
                    when_idle()
                self._floor.report("database", None)
            except Exception as error:
                cause = str(getattr(error, "orig", error)).partition("\n")[0]
                if self._floor.report("database", f"Events are waiting to be stored: {cause}"):
                    log.exception("the database does not take events")
                self._closing.wait(1)
