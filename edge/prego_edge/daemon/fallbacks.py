"""What the station keeps outside its store, for when that cannot be written or comes back damaged."""

import hashlib
import os
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, unquote

from prego_edge.system.files import flush_to_disk

RESERVE_SIZE = 128 * 1024
# Each with the version of its format.
_BOOKMARK, _RESERVE = "bookmark-1", "reserve-1"


class Bookmark:
    """The last event's number and the open cycle, kept in the name of an empty file.

    A name needs no free block and has no content to lose. So it is still right when the disk was full, or
    the state file comes back zeroed, and then no number is used twice and no cycle vanishes.
    """

    def __init__(self, folder: Path) -> None:
        self._file = folder / f"{_BOOKMARK},0,"
        self.seq, self.cycle = 0, None
        for file in folder.glob(f"{_BOOKMARK},*,*"):
            _, seq, cycle = file.name.split(",", 2)
            if seq.isdecimal() and int(seq) >= self.seq:
                self._file, self.seq, self.cycle = file, int(seq), unquote(cycle) or None

    def move(self, seq: int, cycle: str | None) -> None:
        moved = self._file.with_name(f"{_BOOKMARK},{seq},{quote(cycle or '', safe='')[:200]}")
        with suppress(OSError):
            try:
                self._file.rename(moved)
            except FileNotFoundError:
                moved.touch()
            if cycle != self.cycle:
                flush_to_disk(moved.parent)
            self._file, self.seq, self.cycle = moved, seq, cycle


class Reserve:
    """A second home for the station's state, for as long as the store cannot be written.

    A file whose blocks were taken in advance can be overwritten on a full disk. Where the state folder has
    turned read-only, another folder may not have.
    """

    def __init__(self, folder: Path, spare_folders: Iterable[Path]) -> None:
        # Stations may share a spare folder.
        name = f"{_RESERVE}-{hashlib.sha256(os.fsencode(folder.absolute())).hexdigest()[:12]}"
        self._own, self._spares = folder / _RESERVE, [each / name for each in spare_folders]
        self._is_spare_used = any(map(os.path.exists, self._spares))
        with suppress(OSError), self._own.open("ab") as file:
            file.write(bytes(max(0, RESERVE_SIZE - file.tell())))

    def read(self) -> Iterator[str]:
        """Every copy that is whole. The compressed stream has its own end and checksum."""
        for file in (self._own, *self._spares):
            with suppress(OSError, zlib.error):
                yield zlib.decompress(file.read_bytes()).decode()

    @staticmethod
    def has_room_for(text: str) -> bool:
        return len(zlib.compress(text.encode())) <= RESERVE_SIZE

    def write(self, text: str) -> bool:
        """False if no folder takes it."""
        for file in (self._own, *self._spares):
            with suppress(OSError):
                self._is_spare_used |= file != self._own
                file.parent.mkdir(parents=True, exist_ok=True)
                with os.fdopen(os.open(file, os.O_WRONLY | os.O_CREAT, 0o640), "wb") as stream:
                    stream.write(zlib.compress(text.encode()))
                    stream.flush()
                    os.fsync(stream.fileno())
                return True
        return False

    def release(self) -> None:
        """The store is written again. A copy elsewhere must not outlive a state folder that is cleared."""
        for file in self._spares if self._is_spare_used else ():
            with suppress(OSError):
                file.unlink()
        self._is_spare_used = False
