"""Checks of the broker and its access rules.

The probes are a `response` to no request, and a `resend` of no event. A made-up verdict, mistake or scan
would be acted on, and a malformed command counts as a lost scan.
"""

import json
import secrets
import time
from collections.abc import Iterator
from contextlib import suppress

from prego_edge.config import Config
from prego_edge.doctor.findings import Finding, fail, ok, warn
from prego_edge.errors import PregoError
from prego_edge.transport.commands import Response
from prego_edge.transport.connection import Ack, Connection, Incoming, connect
from prego_edge.transport.settings import MqttSettings
from prego_edge.transport.topics import Topics

ACK_WAIT = 10.0


def connect_as_doctor(settings: MqttSettings) -> Connection:
    # A client id of its own: with the daemon's, the broker would throw the daemon out.
    return connect(settings, f"prego-doctor-{secrets.token_hex(4)}")


def check_broker(config: Config) -> Iterator[tuple[str, Finding]]:
    settings = config.broker
    address = f"{settings.host}:{settings.port}"
    try:
        connection = connect_as_doctor(settings)
    except (OSError, PregoError) as error:
        login = "check mqtt.username, the password and the certificates, here and on the broker"
        reach = "start the broker, and check mqtt.url, mqtt.ca_file, the network and the firewall"
        fix = login if isinstance(error, PermissionError | PregoError) else reach
        yield "broker", fail(f"{address}: {getattr(error, 'strerror', None) or error}", fix)
        return
    yield (
        "broker",
        ok(f"{address} speaks MQTT {connection.protocol}, {'with' if settings.tls else 'without'} TLS"),
    )
    try:
        yield from (("acl", finding) for finding in _check_acl(connection, config.topics))
    finally:
        with suppress(OSError):
            connection.close(politely=True)


def _check_acl(connection: Connection, own: Topics) -> Iterator[Finding]:
    station, other = own.station, Topics(f"{own.station[:56]}-doctor", own.prefix)
    probe = Response(station=station, request=None, ok=False, error="a test by prego-edge doctor").to_json()
    rule = f"in the broker's ACL, let this login read and write {own.of('#')}"
    if refusal := _refusal(connection, connection.publish(own.response, probe)):
        yield fail(f"this login may not publish to {own.response}: {refusal}", rule)
    elif refusal := _refusal(connection, connection.subscribe(own.command)):
        yield fail(f"this login may not subscribe to {own.command}: {refusal}", rule)
    elif connection.protocol != "5":
        text = "the rights cannot be tested: under MQTT 3.1.1 a broker may accept what it then throws away"
        yield warn(text, "use a broker with MQTT 5, such as Mosquitto 2, and leave mqtt.protocol out")
    elif (hears := _hears_commands(connection, own)) is False:
        yield fail(f"this login may not read {own.command}, so no scan would reach the station", rule)
    elif not _refusal(connection, connection.publish(other.response, probe)):
        yield warn("this login may also publish as any other station", f"{rule}, and nothing else")
    elif hears is None:
        text = f"the right to read {own.command} cannot be tested, since this login may not publish there"
        yield warn(text, "send the station a command, and see that a response comes")
    else:
        yield ok(f"this login may publish under {own.prefix}/{station}, and not as another station")


def _hears_commands(connection: Connection, own: Topics) -> bool | None:
    """Mosquitto grants every subscription, and then withholds the messages. None: no probe got through."""
    probe = json.dumps({"id": f"doctor-{secrets.token_hex(4)}", "command": "resend", "first": 2**63 - 1})
    mid, is_accepted = connection.publish(own.command, probe), False
    with suppress(OSError):
        for reply in _replies(connection):
            if isinstance(reply, Incoming) and reply.payload == probe.encode():
                return True
            if isinstance(reply, Ack) and reply.mid == mid:
                if reply.refusal:
                    return None
                is_accepted = True
        return False if is_accepted else None
    return None


def _refusal(connection: Connection, mid: int) -> str | None:
    try:
        for reply in _replies(connection):
            if isinstance(reply, Ack) and reply.mid == mid:
                return reply.refusal
    except OSError as error:  # Some brokers refuse by hanging up.
        return str(error)
    return "the broker did not acknowledge it"


def _replies(connection: Connection) -> Iterator[Ack | Incoming]:
    deadline = time.monotonic() + ACK_WAIT
    while time.monotonic() < deadline:
        yield from connection.receive(0.1)
