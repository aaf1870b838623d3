"""What the station must not forget, in memory and mirrored to disk.

Memory is the working copy and the file is read only at start. So a full or failing disk stops nothing:
the file is written afresh once that works again.
"""

import fcntl
import logging
import os
import sqlite3
import time
import zlib
from collections.abc import Iterator, MutableMapping
from contextlib import closing, suppress
from pathlib import Path

from prego_edge.errors import PregoError
from prego_edge.system.files import flush_to_disk

FORMAT = "1"
FILE = "state.sqlite"
REPAIR_INTERVAL = 2.0
# SQLite quotes damaged bytes in its messages, and believes a damaged length.
_DAMAGE = (sqlite3.Error, UnicodeDecodeError, MemoryError)

log = logging.getLogger(__name__)


class Store:
    """Text by key, in order of arrival. Changes reach the disk together, at `commit`. For one thread."""

    def __init__(self, folder: Path) -> None:
        self.records: dict[str, str] = {}
        self.fault: str | None = None
        self.was_damaged = False
        self.folder, self._file = folder, folder / FILE
        self._changed: dict[str, str | None] = {}  # with the value at the last commit
        self._database: sqlite3.Connection | None = None
        self._identity: tuple[int, int, int] | None = None
        self._next_repair = 0.0
        self._lock = _lock(folder)
        if self._file.exists():
            self._load()
        if (found := self.records.get("format", FORMAT)) != FORMAT:
            raise PregoError(f"{self._file}: state format {found}, but this PREGO reads {FORMAT}")
        self.put("format", FORMAT)
        self.commit()

    @property
    def has_changes(self) -> bool:
        return bool(self._changed)

    def put(self, key: str, value: str) -> None:
        if self.records.get(key) != value:
            self._changed.setdefault(key, self.records.get(key))
            self.records[key] = value

    def remove(self, key: str) -> None:
        if key in self.records:
            self._changed.setdefault(key, self.records.pop(key))

    def roll_back(self) -> None:
        for key, value in self._changed.items():
            if value is None:
                self.records.pop(key, None)
            else:
                self.records[key] = value
        self._changed.clear()

    def under(self, prefix: str) -> dict[str, str]:
        return {key: value for key, value in self.records.items() if key.startswith(prefix)}

    def commit(self) -> None:
        """Make the changes survive a power cut, all or none. A failure is kept in `fault`."""
        began = time.monotonic()
        try:
            if self._database and self._identity != _identity(self._file):
                log.warning("%s was changed by something else; writing it afresh", self._file)
                self._disconnect()
            if self._database:
                self._write_changes(self._database)
            elif began >= self._next_repair:
                self._write_afresh()
        except (sqlite3.Error, OSError) as error:
            self.fault = f"cannot write {self._file}: {getattr(error, 'strerror', None) or error}"
            # Trying in vain to write a large outbox must leave the camera most of the time.
            self._next_repair = began + REPAIR_INTERVAL + 20 * (time.monotonic() - began)
            self._disconnect()
        self._changed.clear()

    def close(self) -> None:
        self._next_repair = 0.0
        self.commit()
        self._disconnect()
        os.close(self._lock)

    def _load(self) -> None:
        self._file.open("rb").close()  # a file that we may not read is not a damaged one
        try:
            self._database = _connect(self._file)
            self.was_damaged = self._database.execute("PRAGMA quick_check(1)").fetchone() != (b"ok",)
        except _DAMAGE:
            self.was_damaged = True
        for key, value, checksum in _readable_rows(self._database) if self._database else ():
            if isinstance(key, bytes) and isinstance(value, bytes) and zlib.crc32(key + value) == checksum:
                self.records[key.decode()] = value.decode()
            else:
                self.was_damaged = True
        self._identity = _identity(self._file)
        if self.was_damaged:
            log.error("%s is damaged; %d records could be saved from it", self._file, len(self.records))
            self._disconnect()
            with suppress(OSError):
                self._file.with_suffix(".damaged").unlink(missing_ok=True)
                os.link(self._file, self._file.with_suffix(".damaged"))

    def _write_changes(self, database: sqlite3.Connection) -> None:
        if not self.has_changes:
            return
        with database:
            gone = [(key,) for key in self._changed if key not in self.records]
            database.executemany("DELETE FROM records WHERE key = ?", gone)
            database.executemany(_PUT, (self._row(key) for key in self._changed if key in self.records))
        self._identity = _identity(self._file)

    def _write_afresh(self) -> None:
        draft = self._file.with_suffix(".draft")
        self._file.parent.mkdir(parents=True, exist_ok=True)
        draft.unlink(missing_ok=True)
        try:
            with closing(sqlite3.connect(draft)) as database, database:
                database.executescript(_CREATE)
                database.executemany(_PUT, map(self._row, self.records))
            flush_to_disk(draft)
            Path(f"{self._file}-wal").unlink(missing_ok=True)
            draft.replace(self._file)
        finally:
            draft.unlink(missing_ok=True)
        flush_to_disk(self._file.parent)
        self._database = _connect(self._file)
        self._identity, self.fault = _identity(self._file), None

    def _row(self, key: str) -> tuple[str, str, int]:
        return key, self.records[key], zlib.crc32((key + self.records[key]).encode())

    def _disconnect(self) -> None:
        if self._database:
            with suppress(sqlite3.Error):
                self._database.close()
        self._database = None


class Section(MutableMapping[str, str]):
    """The records under one prefix, without it, oldest first.

    `changes` holds what was put, or as None removed, since its owner last cleared it.
    """

    def __init__(self, store: Store, prefix: str) -> None:
        self._store, self._prefix = store, prefix
        self._keys = dict.fromkeys(key.removeprefix(prefix) for key in store.under(prefix))
        self.changes: dict[str, str | None] = {}

    def apply(self, changes: dict[str, str | None]) -> None:
        for key, value in changes.items():
            self.pop(key, None)
            if value is not None:
                self[key] = value

    def __getitem__(self, key: str) -> str:
        return self._store.records[self._prefix + key]

    def __setitem__(self, key: str, value: str) -> None:
        self._keys[key], self.changes[key] = None, value
        self._store.put(self._prefix + key, value)

    def __delitem__(self, key: str) -> None:
        del self._keys[key]
        self.changes[key] = None
        self._store.remove(self._prefix + key)

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys)

    def __len__(self) -> int:
        return len(self._keys)


_CREATE = """
PRAGMA journal_mode = OFF;
CREATE TABLE records (key TEXT PRIMARY KEY, value TEXT, checksum INTEGER);
"""
_PUT = "INSERT OR REPLACE INTO records VALUES (?, ?, ?)"
# An exclusive lock spares the shared-memory file, which a full disk could not create.
_SETTINGS = """
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
PRAGMA wal_autocheckpoint = 100;
PRAGMA journal_size_limit = 1048576;
"""


def _connect(file: Path) -> sqlite3.Connection:
    database = sqlite3.connect(file)
    database.text_factory = bytes
    try:
        database.executescript(_SETTINGS)
    except _DAMAGE:
        database.close()
        raise
    return database


def _readable_rows(database: sqlite3.Connection) -> Iterator[tuple[object, object, object]]:
    """Every row, oldest first. One that cannot be read is all None, and reading goes on behind it."""
    last, stride = 0, 1
    while last < 1 << 62:
        try:
            for position, key, value, checksum in database.execute(_ROWS_AFTER, (last,)):
                if position > last:
                    last, stride = position, 1
                yield key, value, checksum
            return
        except _DAMAGE:
            yield None, None, None
            last, stride = last + stride, stride + 1 + stride // 8


_ROWS_AFTER = "SELECT rowid, key, value, checksum FROM records WHERE rowid > ? ORDER BY rowid"


def _identity(file: Path) -> tuple[int, int, int] | None:
    with suppress(FileNotFoundError):
        status = file.stat()
        return status.st_ino, status.st_size, status.st_mtime_ns
    return None


def _lock(folder: Path) -> int:
    folder.mkdir(parents=True, exist_ok=True, mode=0o750)
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    for _ in range(10):  # `in_use` holds the lock for an instant
        with suppress(BlockingIOError):
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return descriptor
        time.sleep(0.05)
    os.close(descriptor)
    raise PregoError(f"{folder}: another prego-edge is running with this state folder")


def in_use(folder: Path) -> bool:
    """Whether a daemon is running with this state folder."""
    if not folder.is_dir():
        return False
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    finally:
        os.close(descriptor)
    return False
