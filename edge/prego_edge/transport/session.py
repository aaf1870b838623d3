"""The network thread: it stays connected, sends the outbox and the state, and collects commands."""

import logging
import random
import socket
import threading
import time
import uuid
from codecs import BOM_UTF8
from collections import deque
from contextlib import suppress
from typing import Literal

from pydantic import BaseModel, Field

from prego_edge import __version__
from prego_edge.errors import PregoError
from prego_edge.system.secrets import mask
from prego_edge.transport.commands import MAX_BYTES, Request, Response, request_id
from prego_edge.transport.connection import Ack, Connection, Incoming, connect, opened
from prego_edge.transport.delivery import Delivery, Pace
from prego_edge.transport.envelope import SCHEMA
from prego_edge.transport.outbox import Outbox
from prego_edge.transport.settings import MqttSettings, Protocol
from prego_edge.transport.topics import Topics

FIRST_PAUSE, LONGEST_PAUSE = 0.2, 3.0
STEADY_AFTER = 5.0
FAREWELL_TIME = 2.0
MAX_WAITING_COMMANDS = 1000
LONG_SILENCE, BACKLOG_TIME = 5.0, 0.5
# How long a sign of another device with this station's name, or its client id, is remembered.
CLASH_MEMORY = 30.0
EVICTIONS_AS_CLASH = 3
WILL_STANDS_FOR = 2.0  # at least

log = logging.getLogger(__name__)


class MqttStatus(BaseModel):
    connected: bool
    protocol: str | None
    fault: str | None
    refused: dict[str, str] = Field(description="why the broker refuses a topic")
    namesake: bool = Field(description="another device is publishing under this station's name")


class Offline(BaseModel):
    """The status after a stop, and the last will. It has no time, since the broker sends it."""

    version: Literal[1] = Field(default=SCHEMA, serialization_alias="schema")
    station: str
    type: Literal["status"] = "status"
    state: Literal["offline"] = "offline"
    checking: Literal[False] = False
    software: str = Field(default=__version__, description="PREGO's version")
    bundle: str | None = None
    update: str | None = Field(default=None, description="hash of the bundle that waits to take over")


class MqttSession:
    def __init__(self, settings: MqttSettings, topics: Topics, outbox: Outbox, will: Offline) -> None:
        self._settings, self._topics, self._outbox = settings, topics, outbox
        # Two devices given one name must not evict each other, so the client id is not the name alone.
        self.instance = uuid.uuid4().hex[:12]
        self._client_id = settings.client_id or f"prego-{topics.station}-{self.instance}"
        self.set_will(will)
        self._pace = Pace(settings.max_rate)
        self._retained: dict[str, str] = {}
        self._retained_sent: dict[str, str] = {}
        self._responses: deque[str] = deque(maxlen=2 * MAX_WAITING_COMMANDS)
        self._requests: deque[Request] = deque()
        self._refusals: dict[str, str] = {}
        self._protocol: Protocol | None = None
        self._spoke_5 = False
        self._evictions: deque[float] = deque(maxlen=EVICTIONS_AS_CLASH)
        self._fault: str | None = None
        self._heard_myself, self._namesake_until = False, 0.0
        self._heard_at = time.monotonic()
        self._silence = (0.0, 0.0)  # when the last long one began and ended
        self._closing = threading.Event()
        self._alarm, self._bell = socket.socketpair()
        self._alarm.setblocking(False)
        self._bell.setblocking(False)
        self._thread = threading.Thread(target=self._stay_connected, name="mqtt", daemon=True)
        self._thread.start()

    def retain(self, topic: str, payload: str) -> None:
        """Publish the newest state of `topic`, now and after every reconnect."""
        self._retained[topic] = payload
        self.wake()

    def set_will(self, will: Offline) -> None:
        self._will = will.model_dump_json(by_alias=True)

    def respond(self, payload: str) -> None:
        self._responses.append(payload)
        self.wake()

    def next_request(self) -> Request | None:
        return self._requests.popleft() if self._requests else None

    @property
    def hears_commands(self) -> bool:
        return self._protocol is not None and not self._is_silent()

    def wake(self) -> None:
        with suppress(OSError):
            self._bell.send(b"!")

    def status(self) -> MqttStatus:
        return MqttStatus(
            connected=self._protocol is not None,
            protocol=self._protocol,
            fault=self._clash() or self._fault,
            refused=self._refusals.copy(),
            namesake=time.monotonic() < self._namesake_until,
        )

    def close(self) -> None:
        """Send what can be sent at once, and go offline."""
        self._closing.set()
        self.wake()
        self._thread.join(2 * FAREWELL_TIME)
        self._bell.close()

    def _stay_connected(self) -> None:
        pause = FIRST_PAUSE
        while not self._closing.is_set():
            began = time.monotonic()
            try:
                self._connect_and_serve()
            except (OSError, PregoError) as error:
                self._fault = mask(getattr(error, "strerror", None) or str(error))
            except Exception as error:
                # Whatever went wrong, a new client on a new connection is the cure.
                if self._fault != mask(repr(error)):
                    log.exception("the MQTT client failed; starting a new one")
                self._fault = mask(repr(error))
            pause = FIRST_PAUSE if time.monotonic() - began > STEADY_AFTER else min(2 * pause, LONGEST_PAUSE)
            # Jitter spreads out a fleet that lost its broker together.
            self._closing.wait(random.uniform(pause / 2, pause))
        self._alarm.close()

    def _connect_and_serve(self) -> None:
        will = self._will
        connection = connect(
            self._settings, self._client_id, (self._topics.status, will), spoke_5=self._spoke_5
        )
        self._spoke_5 = connection.protocol == "5"
        try:
            while self._serve(connection, will):
                # A will is fixed for its connection. The session keeps the commands that come in between.
                will, connection = (
                    self._will,
                    Connection(self._settings, self._client_id, connection.protocol),
                )
                opened(connection, (self._topics.status, will), resume=True)
        finally:
            self._protocol = None

    def _serve(self, connection: Connection, will: str) -> bool:
        """Until the session is closed, or, returning True, until `will` is out of date."""
        delivery, began = Delivery(connection, self._outbox, self._refusals), time.monotonic()
        self._protocol, self._fault = connection.protocol, None
        self._retained_sent, self._heard_myself = {}, False
        try:
            delivery.subscribe(self._topics.command)
            delivery.subscribe(self._topics.status)
            while not self._closing.is_set():
                self._exchange(connection, delivery)
                if will != self._will and delivery.idle and time.monotonic() - began > WILL_STANDS_FOR:
                    connection.close(politely=True)
                    return True
            self._say_farewell(connection, delivery)
            return False
        except ConnectionError:
            if time.monotonic() - began < STEADY_AFTER and not self._refusals:
                self._evictions.append(time.monotonic())
            raise
        finally:
            delivery.abandon()
            connection.close()

    def _clash(self) -> str | None:
        """Few brokers say why they hang up, but two clients with one id throw each other out in turn."""
        recent = sum(time.monotonic() - at < CLASH_MEMORY for at in self._evictions.copy())
        if not self._settings.client_id or recent < EVICTIONS_AS_CLASH:
            return None
        return f"it keeps hanging up, as it does if another device has the client_id {self._client_id}"

    def _exchange(self, connection: Connection, delivery: Delivery) -> None:
        self._send(delivery)
        for received in connection.receive(self._pace.wait or 0.5, self._alarm):
            sent = self._earliest_sending()
            if isinstance(received, Ack):
                delivery.answered(received)
            elif received.topic == self._topics.command:
                # A program in C may send its string's closing NUL, and the rest of its buffer.
                text = received.payload[: MAX_BYTES + 1].partition(b"\0")[0].removeprefix(BOM_UTF8)
                self._queue(Request(text, received.retained, sent))
            else:
                self._compare_status(received)
        with suppress(BlockingIOError):
            self._alarm.recv(4096)
        delivery.check_deadline()

    def _is_silent(self) -> bool:
        """The station hears its own status every 2 s, unless it or the way to the broker is stalled."""
        return self._heard_myself and time.monotonic() - self._heard_at > LONG_SILENCE

    def _earliest_sending(self) -> float:
        """Of a packet that has just come. One that ends a silence may have waited through all of it."""
        now = time.monotonic()
        if self._is_silent():
            self._silence = self._heard_at, now
        self._heard_at = now
        began, ended = self._silence
        return began if now - ended < BACKLOG_TIME else now

    def _send(self, delivery: Delivery) -> None:
        while self._responses and delivery.has_room:
            delivery.send(self._topics.response, self._responses.popleft())
        for topic, payload in self._retained.copy().items():
            if self._retained_sent.get(topic) != payload:
                self._retained_sent[topic] = payload
                delivery.send_state(topic, payload)
        delivery.send_events(self._topics, self._pace)

    def _queue(self, request: Request) -> None:
        if len(self._requests) < MAX_WAITING_COMMANDS:
            self._requests.append(request)
        else:
            error = f"busy: {MAX_WAITING_COMMANDS} commands are waiting"
            busy = Response(station=self._topics.station, request=request_id(request), ok=False, error=error)
            self._responses.append(busy.to_json())

    def _compare_status(self, heard: Incoming) -> None:
        if b'"state":"offline"' in heard.payload:
            # The will of an earlier connection, which the broker has only now found dead.
            self._retained_sent.pop(self._topics.status, None)
        elif self.instance.encode() in heard.payload:
            self._heard_myself = True
        elif self._heard_myself:  # before that, it may be what an earlier process left
            self._namesake_until = time.monotonic() + CLASH_MEMORY

    def _say_farewell(self, connection: Connection, delivery: Delivery) -> None:
        deadline = time.monotonic() + FAREWELL_TIME
        self._send(delivery)
        while not delivery.idle and time.monotonic() < deadline:
            self._exchange(connection, delivery)
            self._send(delivery)
        delivery.send(self._topics.status, self._will, retain=True)
        while not delivery.idle and time.monotonic() < deadline + FAREWELL_TIME / 2:
            for received in connection.receive(0.1):
                if isinstance(received, Ack):
                    delivery.answered(received)
        connection.close(politely=delivery.idle)
