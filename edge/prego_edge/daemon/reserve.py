"""A second home for the station's state, for as long as the store cannot be written.

A file whose blocks were taken in advance can be overwritten on a full disk. Where the state folder has
turned read-only, another folder may not have.
"""

import hashlib
import os
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

SIZE = 128 * 1024
_NAME = "reserve-1"  # with the version of this format


class Reserve:
    def __init__(self, folder: Path, spare_folders: Iterable[Path]) -> None:
        # Stations may share a spare folder.
        name = f"{_NAME}-{hashlib.sha256(os.fsencode(folder.absolute())).hexdigest()[:12]}"
        self._own, self._spares = folder / _NAME, [each / name for each in spare_folders]
        self._is_spare_used = any(map(os.path.exists, self._spares))
        with suppress(OSError), self._own.open("ab") as file:
            file.write(bytes(max(0, SIZE - file.tell())))

    def read(self) -> Iterator[str]:
        """Every copy that is whole. The compressed stream has its own end and checksum."""
        for file in (self._own, *self._spares):
            with suppress(OSError, zlib.error):
                yield zlib.decompress(file.read_bytes()).decode()

    def write(self, text: str) -> None:
        for file in (self._own, *self._spares):
            with suppress(OSError):
                self._is_spare_used |= file != self._own
                file.parent.mkdir(parents=True, exist_ok=True)
                with os.fdopen(os.open(file, os.O_WRONLY | os.O_CREAT, 0o640), "wb") as stream:
                    stream.write(zlib.compress(text.encode()))
                    stream.flush()
                    os.fsync(stream.fileno())
                return

    def release(self) -> None:
        """The store is written again. A copy elsewhere must not outlive a state folder that is cleared."""
        for file in self._spares if self._is_spare_used else ():
            with suppress(OSError):
                file.unlink()
        self._is_spare_used = False
