"""An MQTT broker inside this process, on loopback, and a subscriber to it."""

import asyncio
import json
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from amqtt.broker import Broker
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from prego_edge.errors import PregoError

HOST = "127.0.0.1"
PATIENCE = 30.0


def free_port() -> int:
    with socket.create_server((HOST, 0)) as probe:
        return int(probe.getsockname()[1])


@contextmanager
def embedded_broker() -> Iterator[int]:
    """Yield the port of a running broker."""
    port = free_port()

    async def start() -> Broker:
        broker = Broker(
            {
                "listeners": {"default": {"type": "tcp", "bind": f"{HOST}:{port}"}},
                "plugins": {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}},
            }
        )
        await broker.start()
        return broker

    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    broker = asyncio.run_coroutine_threadsafe(start(), loop).result(PATIENCE)
    try:
        yield port
    finally:
        asyncio.run_coroutine_threadsafe(broker.shutdown(), loop).result(PATIENCE)
        loop.call_soon_threadsafe(loop.stop)


@contextmanager
def subscription(port: int, topic: str, receive: Callable[[str, dict[str, Any]], None]) -> Iterator[Client]:
    subscribed = threading.Event()
    client = Client(CallbackAPIVersion.VERSION2)
    client.on_subscribe = lambda *_: subscribed.set()
    client.on_message = lambda _, __, message: receive(message.topic, json.loads(message.payload or "{}"))
    client.connect(HOST, port)
    client.subscribe(topic, qos=1)
    client.loop_start()
    try:
        if not subscribed.wait(PATIENCE):
            raise PregoError(f"the demo's broker on port {port} did not answer")
        yield client
    finally:
        client.disconnect()
        client.loop_stop()
