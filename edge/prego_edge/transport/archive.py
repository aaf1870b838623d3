"""Events that have left the outbox, kept on disk for a subscriber that missed them."""

import logging
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

FILE = "sent.sqlite"

_OPEN = """
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
PRAGMA wal_autocheckpoint = 100;
CREATE TABLE IF NOT EXISTS sent (seq INTEGER UNIQUE, record TEXT);
"""
_ADD = "INSERT OR IGNORE INTO sent VALUES (?, ?)"
_TRIM = "DELETE FROM sent WHERE rowid <= (SELECT max(rowid) FROM sent) - ?"
_BETWEEN = """
SELECT seq, record FROM sent
WHERE seq BETWEEN ? AND ? AND json_valid(substr(record, instr(record, ' {"')))
ORDER BY seq LIMIT ?
"""

log = logging.getLogger(__name__)


class Archive:
    """The last `limit` records, by `seq`. Its failures stop nothing: a damaged file is begun again."""

    def __init__(self, folder: Path, limit: int) -> None:
        self._file, self._limit = folder / FILE, limit
        self._database: sqlite3.Connection | None = None
        self._failing = False

    def add(self, records: Iterable[tuple[int, str]]) -> None:
        with self._tolerating_faults(), self._open() as database:
            database.executemany(_ADD, records)
            database.execute(_TRIM, (self._limit,))

    def between(self, first: int, last: int, most: int) -> list[tuple[int, str]]:
        with self._tolerating_faults():
            return self._open().execute(_BETWEEN, (first, last, most)).fetchall()
        return []

    def close(self) -> None:
        if self._database:
            with suppress(sqlite3.Error):
                self._database.close()
        self._database = None

    def _open(self) -> sqlite3.Connection:
        if not self._database:
            self._database = sqlite3.connect(self._file)
            self._database.executescript(_OPEN)
        return self._database

    @contextmanager
    def _tolerating_faults(self) -> Iterator[None]:
        try:
            yield
            self._failing = False
        except sqlite3.Error as error:
            if not self._failing:
                log.warning("%s: %s; some delivered events cannot be sent again", self._file, error)
            self._failing = True
            self.close()
            if not isinstance(error, sqlite3.OperationalError):  # which is the disk's fault, not the file's
                with suppress(OSError):
                    self._file.unlink()
                    Path(f"{self._file}-wal").unlink()
