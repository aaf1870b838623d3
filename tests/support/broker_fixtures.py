"""A real Mosquitto on a free loopback port, and clients to listen and to command with."""

import getpass
import json
import shutil
import socket
import subprocess
import threading
import time
import uuid
from contextlib import suppress
from functools import cache
from itertools import cycle

import pytest

PORTS_A_BLOCK = 250


def wait_until(condition, timeout=60, explain=lambda: ""):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {timeout} s. {explain()}"
        time.sleep(0.01)
    return value


def free_port():
    """One that stays free: the kernel hands out only higher ones, and each process has a block to itself."""
    for port in _own_ports():
        with suppress(OSError), socket.socket() as probe:
            probe.bind(("127.0.0.1", port))
            return port


@cache
def _own_ports():
    def ports(claim, first):  # the block is ours for as long as `claim` is open
        yield from cycle(range(first + 1, first + PORTS_A_BLOCK))

    for first in range(20_000, 32_000, PORTS_A_BLOCK):
        with suppress(OSError):
            return ports(socket.create_server(("127.0.0.1", first)), first)
    raise AssertionError("every block of ports is taken")


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Mosquitto:
    """Sessions and retained messages outlast `stop`, unless `settings` says "persistence false"."""

    def __init__(self, folder):
        self.folder = folder
        self.port = free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self.settings = ["allow_anonymous true"]
        self.process = None
        self._subscribers = []
        folder.mkdir(parents=True, exist_ok=True)

    def start(self):
        lines = [
            f"user {getpass.getuser()}",
            "persistence true",
            f"persistence_location {self.folder}/",
            "max_queued_messages 1000000",
            "set_tcp_nodelay true",
            f"listener {self.port} 127.0.0.1",
            *self.settings,
        ]
        (self.folder / "mosquitto.conf").write_text("\n".join(lines) + "\n")
        program = shutil.which("mosquitto") or "/usr/sbin/mosquitto"
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen([program, "-c", self.folder / "mosquitto.conf"], stderr=log)
        wait_until(lambda: self.process.poll() is not None or is_listening(self.port))
        assert self.process.poll() is None, self.log()
        return self

    def stop(self):
        if self.process:
            self.process.terminate()
            self.process.wait()

    def restart(self, *settings):
        self.stop()
        self.settings += settings
        self.start()

    def log(self):
        return (self.folder / "log").read_text()

    def subscribe(self, topic="prego/#", login=None):
        self._subscribers.append(Subscriber(self.port, topic, login))
        return self._subscribers[-1]

    def close(self):
        for subscriber in self._subscribers:
            subscriber.close()
        self.stop()


class Subscriber:
    """Has a persistent session: the broker keeps for it what it misses while reconnecting."""

    def __init__(self, port, topic, login=None):
        from paho.mqtt import client as paho

        self.messages = []  # (topic, parsed payload, wall time of arrival)
        self._prefix = topic.removesuffix("/#") if topic.endswith("prego/#") else "prego"
        subscribed = threading.Event()
        self.client = paho.Client(paho.CallbackAPIVersion.VERSION2, uuid.uuid4().hex, clean_session=False)
        if login:
            self.client.username_pw_set(*login)
        self.client.on_connect = lambda client, *_: client.subscribe(topic, qos=1)
        self.client.on_subscribe = lambda *_: subscribed.set()
        self.client.on_message = self._note
        self.client.reconnect_delay_set(0.05, 0.2)
        self.client.connect("127.0.0.1", port)
        self.client.loop_start()
        assert subscribed.wait(60)

    def _note(self, _client, _data, message):
        if message.payload and not message.topic.endswith("/command"):
            payload = json.loads(message.payload, parse_constant=lambda name: pytest.fail(f"{name} in JSON"))
            self.messages.append((message.topic, payload, time.time()))

    def events(self, wanted=None):
        """The events so far, each once, in order of arrival."""
        first = {}
        for _, payload, _ in list(self.messages):
            if "seq" in payload and wanted in (None, payload["type"]):
                first.setdefault(payload["id"], payload)
        return list(first.values())

    def wait_for(self, wanted, where=lambda _: True, *, after=0, timeout=60, **fields):
        """The first message of type `wanted`, from number `after` on, that has `fields` and fits `where`."""
        position = after

        def found():
            nonlocal position
            while position < len(self.messages):
                payload = self.messages[position][1]
                position += 1
                if {"type": wanted, **fields}.items() <= payload.items() and where(payload):
                    return payload

        return wait_until(found, timeout, lambda: f"No {wanted} with {fields}. Last: {self.messages[-4:]}")

    def next(self, wanted, where=lambda _: True, **fields):
        return self.wait_for(wanted, where, after=len(self.messages), **fields)

    def command(self, station, name, **fields):
        """Send a command, and return its response."""
        request = {"id": uuid.uuid4().hex, "command": name, **fields}
        after = len(self.messages)
        self.client.publish(f"{self._prefix}/{station}/command", json.dumps(request), qos=1)
        return self.wait_for("response", after=after, request=request["id"])

    def close(self):
        self.client.disconnect()
        self.client.loop_stop()


@pytest.fixture
def mosquitto(tmp_path):
    broker = Mosquitto(tmp_path / "broker").start()
    yield broker
    broker.close()
