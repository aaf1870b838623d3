"""Where commands are handed in: each is obeyed at most once, and answered every time."""

import hashlib
import json
from collections import deque

from pydantic import BaseModel

from prego_edge.core.events import Event
from prego_edge.daemon.station import Station
from prego_edge.errors import PregoError
from prego_edge.system.store import Store
from prego_edge.transport import commands
from prego_edge.transport.commands import Command, Request, Resend, Response, Start
from prego_edge.transport.outbox import Outbox

REMEMBERED = 2000
_REQUESTS = "request/"


class _Outcome(BaseModel):
    command: str = ""  # a digest
    error: str | None = None
    cycle: str | None = None
    resent: int | None = None


class CommandHandler:
    """Outcomes go into the store with the events that they caused, so a repeat is known after a crash too."""

    def __init__(self, name: str, station: Station, store: Store, outbox: Outbox) -> None:
        self._name, self._station, self._store, self._outbox = name, station, store, outbox
        self._remembered = deque(store.under(_REQUESTS))

    def serve(self, request: Request) -> tuple[Response, list[Event]]:
        try:
            command = commands.parse(request)
            key = _REQUESTS + json.dumps(command.id)
            if key in self._store.records:
                return self._repeat(command, key), []
            commands.check_in_time(command, request)
        except PregoError as error:
            self._station.monitor.lose_commands()  # it may have been a scan, or a tool's OK
            return self._response(commands.request_id(request), _Outcome(error=str(error))), []
        outcome, events = self._obey(command)
        self._remember(key, outcome)
        return self._response(command.id, outcome), events

    def _obey(self, command: Command) -> tuple[_Outcome, list[Event]]:
        before = self._station.monitor.cycle_in_hand
        try:
            if isinstance(command, Resend):
                resent = self._outbox.resend(command.first, command.last)
                return _Outcome(command=_digest(command), resent=resent), []
            events = self._station.obey(command)
        except PregoError as error:
            if isinstance(command, Start):  # the unit that was scanned may be here all the same
                self._station.monitor.lose_commands()
            return _Outcome(command=_digest(command), error=str(error)), []
        cycle = self._station.monitor.cycle_in_hand or (events[-1].cycle if events else before)
        return _Outcome(command=_digest(command), cycle=cycle), events

    def _repeat(self, command: Command, key: str) -> Response:
        outcome = _Outcome.model_validate_json(self._store.records[key])
        if outcome.command != _digest(command):
            raise PregoError("this id was used for another command; give each command a new one")
        return self._response(command.id, outcome, repeated=True)

    def _remember(self, key: str, outcome: _Outcome) -> None:
        self._store.put(key, outcome.model_dump_json())
        self._remembered.append(key)
        if len(self._remembered) > REMEMBERED:
            self._store.remove(self._remembered.popleft())

    def _response(self, request: str | int | None, outcome: _Outcome, repeated: bool = False) -> Response:
        return Response(
            station=self._name,
            request=request,
            ok=outcome.error is None,
            error=outcome.error,
            cycle=outcome.cycle,
            resent=outcome.resent,
            repeated=repeated,
        )


def _digest(command: Command) -> str:
    content = command.model_dump_json(exclude={"expires"}, exclude_defaults=True)
    return hashlib.sha256(content.encode()).hexdigest()[:16]
