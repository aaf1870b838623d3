"""One connection to the broker, driven by one thread.

Each gets a paho client of its own, so paho never holds a queue that would compete with the outbox.
"""

import select
import socket
import ssl
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

from paho.mqtt import client as paho
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from prego_edge.transport.settings import CONNECT_TIMEOUT, MqttSettings, Protocol

WINDOW = 20
LARGEST_INCOMING = 4 << 20  # bytes; an MQTT 5 broker keeps larger messages to itself
RESUMABLE_FOR = 5  # seconds
THROTTLE_SECONDS = 1.1
DURABLE_FOR = 7 * 24 * 3600  # seconds
_UNSUPPORTED_VERSION = 0x84
_HEADER_BYTES = 16

Will = tuple[str, str]  # topic and payload
Result = TypeVar("Result")


class WrongProtocol(ConnectionError):
    """The broker turned down this version of MQTT."""


class NoAnswer(ConnectionError):
    """The broker kept silent, as some do that cannot parse this version of MQTT."""


@dataclass(frozen=True)
class Ack:
    mid: int
    refusal: str | None


@dataclass(frozen=True)
class Incoming:
    topic: str
    payload: bytes
    retained: bool
    mid: int = 0  # none at QoS 0


class Connection:
    """Every method raises OSError when the connection fails; then only `close` is left."""

    def __init__(
        self, settings: MqttSettings, client_id: str, protocol: Protocol, *, durable: bool = False
    ) -> None:
        """For a `durable` one, the broker keeps each message of QoS 1 until it is `acknowledge`d."""
        self.protocol, self._durable = protocol, durable
        self.window = WINDOW
        self.largest_packet = float("inf")
        self._settings = settings
        self._received: deque[Ack | Incoming] = deque()
        self._verdict: ReasonCode | None = None
        self._ended = "the connection was lost"
        self._client = client = settings.client(client_id, protocol, durable=durable)
        client.on_connect, client.on_disconnect = self._on_connect, self._on_disconnect
        client.on_publish, client.on_subscribe = self._on_publish, self._on_subscribe
        client.on_message = self._on_message
        client.max_inflight_messages = 0

    def open(self, will: Will | None = None, *, resume: bool = False) -> None:
        """The session is clean unless it is resumed, so that no command waits for a station that is away."""
        if will:
            self._client.will_set(*will, qos=1, retain=True)
        options: dict[str, Any] = {"clean_start": not resume} if self.protocol == "5" else {}
        if (will or self._durable) and options:
            options["properties"] = Properties(PacketTypes.CONNECT)
            options["properties"].MaximumPacketSize = LARGEST_INCOMING
            options["properties"].SessionExpiryInterval = DURABLE_FOR if self._durable else RESUMABLE_FOR
        self._dial(options)
        deadline = time.monotonic() + CONNECT_TIMEOUT
        with suppress(ConnectionError):
            with socket.fromfd(self._socket().fileno(), socket.AF_INET, socket.SOCK_STREAM) as tcp:
                tcp.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while self._verdict is None and time.monotonic() < deadline:
                self._pump(0.1)
        if self._verdict is None:
            # Under TLS 1.3, a client certificate is turned down only after the handshake.
            suspect = "the client certificate" if self._settings.tls else "TLS"
            raise NoAnswer(f"the broker did not answer; check the port, {suspect} and MQTT version")
        if self._verdict.is_failure:
            kind = WrongProtocol if self._verdict == _UNSUPPORTED_VERSION else PermissionError
            raise kind(f"the broker refused the connection: {self._verdict}")

    def subscribe(self, topic: str) -> int:
        """Retained messages stay marked as such, even when they are published while we listen."""
        if self.protocol == "5":
            _, mid = self._client.subscribe(topic, options=SubscribeOptions(qos=1, retainAsPublished=True))
        else:
            _, mid = self._client.subscribe(topic, qos=1)
        return mid or 0

    def publish(self, topic: str, payload: str, *, retain: bool = False, qos: int = 1) -> int:
        """The number returned comes back in an `Ack`."""
        return self._client.publish(topic, payload, qos, retain).mid

    def fits(self, topic: str, payload: str) -> bool:
        return len((topic + payload).encode()) + _HEADER_BYTES <= self.largest_packet

    def acknowledge(self, message: Incoming) -> None:
        if message.mid:
            self._client.ack(message.mid, 1)

    def receive(self, timeout: float, wake: socket.socket | None = None) -> list[Ack | Incoming]:
        """What the broker has sent, after waiting for that, for `timeout`, or until `wake` is readable."""
        try:
            self._pump(timeout, wake)
        except ConnectionError:
            if not self._received:
                raise
        received = list(self._received)
        self._received.clear()
        return received

    def close(self, *, politely: bool = False) -> None:
        """Unless it is closed `politely`, the broker publishes the will."""
        if politely:
            self._client.disconnect()
        if link := self._client.socket():
            link.close()

    def speaks_5(self) -> bool:
        """Ask with a bare CONNECT, which even a broker that misreads a full one answers properly."""
        self._client.username_pw_set(None)
        try:
            self.open()
        except PermissionError:
            pass
        except WrongProtocol:
            return False
        finally:
            self.close(politely=True)
        return True

    def _dial(self, options: dict[str, Any]) -> None:
        settings = self._settings
        try:
            self._client.connect(settings.host, settings.port, settings.keepalive, **options)
        except ssl.SSLCertVerificationError as error:
            cause = error.verify_message.rstrip(".")
            hint = "check the CA file, the url's host name and the clock"
            raise ConnectionError(f"the broker's certificate is not trusted ({cause}); {hint}") from None
        except paho.WebsocketConnectionError:
            raise ConnectionError("no WebSocket answers there; check the url's port and path") from None
        except (ssl.SSLError, ConnectionResetError) as error:
            if not settings.tls:
                raise
            cause = getattr(error, "reason", None) or error.strerror or str(error)
            hint = "check that this is the broker's TLS port, and any client certificate"
            raise ConnectionError(f"the TLS handshake failed ({cause}); {hint}") from None

    def _socket(self) -> Any:
        if (link := self._client.socket()) is None:
            raise ConnectionError(self._ended)
        return link

    def _pump(self, timeout: float, wake: socket.socket | None = None) -> None:
        link = self._socket()
        decrypted = self._settings.tls and link.pending()
        waiting = select.poll()
        waiting.register(link, select.POLLIN | (select.POLLOUT if self._client.want_write() else 0))
        if wake:
            waiting.register(wake, select.POLLIN)
        waiting.poll(0 if decrypted else timeout * 1000)
        if self._client.loop_read() or self._client.loop_write() or self._client.loop_misc():
            raise ConnectionError(self._ended)

    def _on_connect(self, _: Any, __: Any, ___: Any, reason: ReasonCode, limits: Properties | None) -> None:
        self._verdict = reason
        self.window = min(WINDOW, getattr(limits, "ReceiveMaximum", WINDOW))
        self.largest_packet = getattr(limits, "MaximumPacketSize", self.largest_packet)

    def _on_disconnect(self, _: Any, __: Any, flags: paho.DisconnectFlags, why: ReasonCode, ___: Any) -> None:
        if flags.is_disconnect_packet_from_server:
            self._ended = f"the broker closed the connection: {why}"

    def _on_publish(self, _: Any, __: Any, mid: int, reason: ReasonCode, ___: Any) -> None:
        self._received.append(Ack(mid, str(reason) if reason.is_failure else None))

    def _on_subscribe(self, _: Any, __: Any, mid: int, reasons: list[ReasonCode], ___: Any) -> None:
        self._received.append(Ack(mid, str(reasons[0]) if reasons[0].is_failure else None))

    def _on_message(self, _: Any, __: Any, message: paho.MQTTMessage) -> None:
        self._received.append(
            Incoming(message.topic, bytes(message.payload), bool(message.retain), message.mid)
        )


def connect(
    settings: MqttSettings, client_id: str, will: Will | None = None, *, spoke_5: bool = False
) -> Connection:
    """With MQTT 5 unless the broker says that it cannot: under 3.1.1 a refused event may look delivered."""
    if settings.protocol != "auto":
        return opened(Connection(settings, client_id, settings.protocol), will)
    # A probe would show in the broker's log as a failed login, or count against its limits.
    if spoke_5 or settings.user or settings.cert_file:
        with suppress(WrongProtocol, NoAnswer):
            return opened(Connection(settings, client_id, "5"), will)
    speaks_5 = _allowing_for_throttle(lambda: Connection(settings, client_id, "5").speaks_5())
    protocol: Protocol = "5" if speaks_5 else "3.1.1"
    return _allowing_for_throttle(lambda: opened(Connection(settings, client_id, protocol), will))


def _allowing_for_throttle(attempt: Callable[[], Result]) -> Result:
    """For a connection right after another. Brokers such as AWS IoT take one a second from a client."""
    try:
        return attempt()
    except (ConnectionRefusedError, TimeoutError):
        raise
    except OSError:
        time.sleep(THROTTLE_SECONDS)
        return attempt()


def opened(connection: Connection, will: Will | None, *, resume: bool = False) -> Connection:
    try:
        connection.open(will, resume=resume)
    except BaseException:
        connection.close()
        raise
    return connection
