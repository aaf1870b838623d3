"""Stills and clips, as files that are deleted when their station said they should be."""

import hashlib
import shutil
import time
from pathlib import Path

from sqlalchemy import Engine, delete, select

from prego_console.history.database import upsert
from prego_console.history.tables import pictures
from prego_edge.errors import PregoError
from prego_edge.transport.pictures import Picture, PictureKind

RESERVE = 1 << 30  # bytes of the disk that are left to the events
NAME = r"^[0-9a-f]{32}\.(jpg|mp4)$"


class PictureStore:
    def __init__(self, engine: Engine, folder: Path) -> None:
        self._engine, self._folder = engine, folder / "pictures"
        self._folder.mkdir(exist_ok=True)

    def add(self, picture: Picture) -> None:
        if shutil.disk_usage(self._folder).free < RESERVE:
            raise PregoError("less than 1 GiB of the disk is free")
        name = _name(picture.station, picture.kind, picture.subject)
        expiry = {"expires": time.time() + picture.keep_days * 86_400}
        # The row comes first, so that no crash leaves a file that nothing will delete.
        with self._engine.begin() as connection:
            insert = upsert(connection, pictures).values(name=name, **expiry)
            connection.execute(insert.on_conflict_do_update(index_elements=["name"], set_=expiry))
        draft = self.file(name).with_suffix(".part")
        draft.parent.mkdir(exist_ok=True)
        draft.write_bytes(picture.data)
        draft.replace(self.file(name))

    def find(self, station: str, kind: PictureKind, subject: str | None) -> Path | None:
        file = self.file(_name(station, kind, subject or ""))
        return file if file.exists() else None

    def url(self, station: str, kind: PictureKind, subject: str | None) -> str | None:
        return f"/pictures/{file.name}" if (file := self.find(station, kind, subject)) else None

    def file(self, name: str) -> Path:
        return self._folder / name[:2] / name

    def delete_expired(self) -> None:
        due = select(pictures.c.name).where(pictures.c.expires < time.time()).limit(500)
        while True:
            with self._engine.begin() as connection:
                if not (names := connection.scalars(due).all()):
                    return
                for file in map(self.file, names):
                    file.unlink(missing_ok=True)
                    file.with_suffix(".part").unlink(missing_ok=True)
                connection.execute(delete(pictures).where(pictures.c.name.in_(names)))


def _name(station: str, kind: PictureKind, subject: str) -> str:
    digest = hashlib.sha256(f"{station}/{kind}/{subject}".encode()).hexdigest()[:32]
    return f"{digest}.{'mp4' if kind == 'clip' else 'jpg'}"
