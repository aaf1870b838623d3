"""The console's main connection: states and events come in, and commands go out."""

import json
import uuid
from collections import deque
from collections.abc import Mapping
from concurrent.futures import Future, InvalidStateError
from contextlib import closing, suppress
from functools import partial

from prego_console.live.client import Client
from prego_console.live.floor import Floor, Station
from prego_console.live.writer import Writer
from prego_console.messages import Event, Instructions, LiveProgress, Response, Status
from prego_edge.transport.connection import Connection, Incoming, connect, opened
from prego_edge.transport.settings import MqttSettings
from prego_edge.transport.topics import Topics


class EventClient(Client):
    """Its session outlasts the console, so that the broker keeps each event until the writer has it."""

    part, filters = "broker", ("+", "shadow/+")

    def __init__(self, settings: MqttSettings, client_id: str, floor: Floor, writer: Writer) -> None:
        super().__init__(settings, client_id, floor)
        self._writer = writer
        self._stored: deque[Incoming] = deque()
        self._commands: deque[tuple[str, str, Future[Response]]] = deque()
        self._asked: dict[tuple[str, object], Future[Response]] = {}

    def ask(self, station: str, command: Mapping[str, object]) -> Future[Response]:
        """Send a command. Cancel the answer when you stop waiting: then it is not sent later either."""
        request = {"id": uuid.uuid4().hex, **command}
        answer: Future[Response] = Future()
        self._asked[station, request["id"]] = answer
        answer.add_done_callback(lambda _: self._asked.pop((station, request["id"]), None))
        self._commands.append(
            (Topics(station, self.settings.topic_prefix).command, json.dumps(request), answer)
        )
        self.wake()
        return answer

    def connect(self) -> Connection:
        protocol = self.settings.protocol
        if protocol == "auto":  # under another id, since finding out starts a clean session
            with closing(connect(self.settings, f"{self.client_id}-probe")) as probe:
                protocol = probe.protocol
                probe.close(politely=True)
        self._stored = deque()  # a packet's number holds for one connection
        return opened(Connection(self.settings, self.client_id, protocol, durable=True), None, resume=True)

    def hear(self, station: Station, levels: str, message: Incoming) -> bool:
        mode, _, kind = levels.rpartition("/")
        if kind == "status":
            station.hear_status(Status.model_validate_json(message.payload))
        elif kind == "progress":
            station.hear_progress(mode or "live", LiveProgress.model_validate_json(message.payload))
        elif kind == "instructions":
            station.hear_instructions(Instructions.model_validate_json(message.payload))
        elif kind == "response":
            response = Response.model_validate_json(message.payload)
            if answer := self._asked.get((station.name, response.request)):
                with suppress(InvalidStateError):  # it was cancelled just now
                    answer.set_result(response)
        elif (event := Event.model_validate_json(message.payload)).station == station.name:
            station.hear_event(event, is_current=not message.retained)
            self._writer.add(event, message.payload.decode(), partial(self._on_stored, self._stored, message))
            return True
        return False

    def tend(self, connection: Connection | None) -> None:
        if connection is None:
            self._commands.clear()
            for station in self.floor.stations.values():
                station.lose()
                self.floor.changed(station.name)
            return
        while self._stored:
            connection.acknowledge(self._stored.popleft())
        while self._commands:
            topic, payload, answer = self._commands.popleft()
            if not answer.cancelled():
                connection.publish(topic, payload)

    def _on_stored(self, stored: deque[Incoming], message: Incoming) -> None:
        stored.append(message)
        self.wake()
