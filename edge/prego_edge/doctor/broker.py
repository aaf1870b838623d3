"""Checks of the broker and its access rules.

The probe is a `response` to no request. A made-up verdict or mistake would be acted on.
"""

import secrets
import time
from collections.abc import Iterator
from contextlib import suppress

from prego_edge.config import Config
from prego_edge.doctor.findings import Finding, fail, ok, warn
from prego_edge.errors import PregoError
from prego_edge.transport.commands import Response
from prego_edge.transport.connection import Ack, Connection, connect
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
    elif not _refusal(connection, connection.publish(other.response, probe)):
        yield warn("this login may also publish as any other station", f"{rule}, and nothing else")
    else:
        yield ok(f"this login may publish under {own.prefix}/{station}, and not as another station")


def _refusal(connection: Connection, mid: int) -> str | None:
    deadline = time.monotonic() + ACK_WAIT
    try:
        while time.monotonic() < deadline:
            for reply in connection.receive(0.1):
                if isinstance(reply, Ack) and reply.mid == mid:
                    return reply.refusal
    except OSError as error:  # Some brokers refuse by hanging up.
        return str(error)
    return "the broker did not acknowledge it"
