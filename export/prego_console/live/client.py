"""A thread that stays subscribed to the stations' topics."""

import logging
import re
import socket
import threading
import time
from abc import ABC, abstractmethod
from contextlib import closing, suppress

from paho.mqtt.client import topic_matches_sub
from pydantic import ValidationError

from prego_console.live.floor import Floor, Station
from prego_edge.core.strict import first_problem
from prego_edge.errors import PregoError
from prego_edge.system.secrets import mask
from prego_edge.transport.connection import Connection, Incoming
from prego_edge.transport.settings import MqttSettings

RETRY_IN = 1.0
TICK = 0.5
STALLED_AFTER = 3.0

log = logging.getLogger(__name__)


class Client(ABC):
    part: str  # its key among the floor's faults
    filters: tuple[str, ...]  # below `<prefix>/<station>/`

    def __init__(self, settings: MqttSettings, client_id: str, floor: Floor) -> None:
        self.settings, self.client_id, self.floor = settings, client_id, floor
        self.unreadable = 0
        self._topic = re.compile(rf"{re.escape(settings.topic_prefix)}/(\w[\w.-]{{0,63}})/(.+)")
        self._closing = threading.Event()
        self._alarm, self._bell = socket.socketpair()
        self._alarm.setblocking(False)
        self._bell.setblocking(False)
        self._thread = threading.Thread(target=self._stay_connected, name=self.part, daemon=True)

    def start(self) -> None:
        self.floor.report(self.part, "The console has not reached the broker yet.")
        self._thread.start()

    def wake(self) -> None:
        with suppress(OSError):
            self._bell.send(b"!")

    def close(self) -> None:
        self._closing.set()
        self.wake()
        self._thread.join(5)

    @abstractmethod
    def connect(self) -> Connection: ...

    @abstractmethod
    def hear(self, station: Station, levels: str, message: Incoming) -> bool:
        """True if the message will be acknowledged later. `levels` is its topic below the station."""

    @abstractmethod
    def tend(self, connection: Connection | None) -> None:
        """Called after each message, and at least once a second. None says that the broker is away."""

    def _stay_connected(self) -> None:
        while not self._closing.is_set():
            try:
                with closing(self.connect()) as connection:
                    self._listen(connection)
            except Exception as error:
                cause = mask(getattr(error, "strerror", None) or str(error))
                fault = f"No connection to the broker at {self.settings.host}:{self.settings.port}: {cause}."
                if self.floor.report(self.part, fault):
                    log.warning("%s", fault, exc_info=not isinstance(error, OSError | PregoError))
            self.tend(None)
            self._closing.wait(RETRY_IN)

    def _listen(self, connection: Connection) -> None:
        asked = {connection.subscribe(f"{self.settings.topic_prefix}/+/{each}") for each in self.filters}
        tended = time.monotonic()
        while not self._closing.is_set():
            for received in connection.receive(TICK, self._alarm):
                if time.monotonic() - tended > STALLED_AFTER:
                    raise PregoError("the console stood still, so what it hears now is old")
                if isinstance(received, Incoming):
                    if not self._dispatch(received):
                        connection.acknowledge(received)
                elif received.mid in asked:
                    if received.refusal:
                        raise PregoError(f"it refuses the subscription ({received.refusal})")
                    asked.remove(received.mid)
                    if not asked:
                        self.floor.report(self.part, None)
            with suppress(BlockingIOError):
                self._alarm.recv(4096)
            self.tend(connection)
            tended = time.monotonic()

    def _dispatch(self, message: Incoming) -> bool:
        topic = self._topic.fullmatch(message.topic)
        if not topic or not message.payload or topic[2] == "command":
            return False
        if not any(topic_matches_sub(each, topic[2]) for each in self.filters):
            return False  # amqtt also sends retained messages that were not asked for
        try:
            station = self.floor.admit(topic[1])
            return station is not None and self.hear(station, topic[2], message)
        except ValidationError as error:
            self.unreadable += 1
            if self.unreadable <= 100:
                log.warning("%r is not a station's message: %s", message.topic, first_problem(error)[1])
            return False
        finally:
            self.floor.changed(topic[1])
