"""The connection for pictures. It is apart from the events', so that none of those waits behind a clip."""

import logging
import time

from sqlalchemy.exc import SQLAlchemyError

from prego_console.history.pictures import PictureStore
from prego_console.live.client import Client
from prego_console.live.floor import Floor, Station
from prego_edge.errors import PregoError
from prego_edge.transport.connection import Connection, Incoming, connect
from prego_edge.transport.pictures import Picture
from prego_edge.transport.settings import MqttSettings

SWEEP_EVERY = 5.0
MAX_TAUGHT = 1000

log = logging.getLogger(__name__)


class PictureClient(Client):
    part, filters = "pictures' broker", ("pictures/#",)

    def __init__(self, settings: MqttSettings, client_id: str, floor: Floor, store: PictureStore) -> None:
        super().__init__(settings, client_id, floor)
        self._store, self._next_sweep = store, 0.0

    def connect(self) -> Connection:
        return connect(self.settings, self.client_id)

    def hear(self, station: Station, levels: str, message: Incoming) -> bool:
        picture = Picture.model_validate_json(message.payload).model_copy(update={"station": station.name})
        if picture.kind != "taught":
            try:
                self._store.add(picture)
                self.floor.report("pictures", None)
            except (OSError, PregoError, SQLAlchemyError) as error:
                self._fail("stored", error)
        elif len(station.taught) < MAX_TAUGHT or levels in station.taught:
            station.taught[levels] = picture.subject, picture.data
        return False

    def tend(self, connection: Connection | None) -> None:
        if time.monotonic() >= self._next_sweep:
            self._next_sweep = time.monotonic() + SWEEP_EVERY
            try:
                self._store.delete_expired()
            except (OSError, SQLAlchemyError) as error:
                self._fail("deleted", error)

    def _fail(self, done: str, error: Exception) -> None:
        fault = f"Pictures are not being {done}: {getattr(error, 'orig', error)}".partition("\n")[0]
        if self.floor.report("pictures", fault):
            log.warning("%s", fault)
