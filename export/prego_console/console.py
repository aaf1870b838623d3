"""The console's parts, joined."""

import uuid
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import Engine

from prego_console.history.pictures import PictureStore
from prego_console.history.recorder import Recorder
from prego_console.history.units import last_verdict
from prego_console.live.backfill import Backfill
from prego_console.live.events import EventClient
from prego_console.live.floor import Floor
from prego_console.live.pictures import PictureClient
from prego_console.live.writer import Writer
from prego_console.rollout.fleet import Fleet
from prego_console.studio.alarms import AlarmSource
from prego_console.studio.studio import Studio
from prego_edge.errors import PregoError
from prego_edge.system.files import locked, replacing
from prego_edge.transport.settings import MqttSettings


@dataclass(frozen=True)
class Console:
    engine: Engine
    recorder: Recorder
    pictures: PictureStore
    floor: Floor
    broker: EventClient
    fleet: Fleet
    studio: Studio


@contextmanager
def running(folder: Path, engine: Engine, settings: MqttSettings, sample: float) -> Iterator[Console]:
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(folder, wait=False))
        except BlockingIOError:
            raise PregoError(f"{folder}: another console is using this folder") from None
        floor, recorder, pictures = Floor(), Recorder(engine, sample), PictureStore(engine, folder)
        with engine.connect() as connection:
            for station in filter(None, map(floor.admit, recorder.coverage)):
                station.verdict = last_verdict(connection, station.name)
        client_id, writer = _client_id(folder), Writer(recorder, floor)
        broker = EventClient(settings, client_id, floor, writer)
        writer.start(when_idle=Backfill(recorder, floor, broker.ask).tend)
        stack.callback(writer.close)
        for client in (broker, PictureClient(settings, f"{client_id}-pictures", floor, pictures)):
            client.start()
            stack.callback(client.close)
        studio = stack.enter_context(closing(Studio(folder, AlarmSource(engine, pictures))))
        yield Console(engine, recorder, pictures, floor, broker, Fleet(folder, floor), studio)


def _client_id(folder: Path) -> str:
    """The same at every start, so that the broker knows whose events it has kept."""
    file = folder / "client-id"
    if not file.exists():
        with replacing(file) as draft:
            draft.write_text(f"prego-console-{uuid.uuid4().hex[:8]}")
    return file.read_text().strip()
