"""The last event's number and the open cycle, kept in the name of an empty file.

A name needs no free block and has no content to lose. So it is still right when the disk was full, or
the state file comes back zeroed, and then no number is used twice and no cycle vanishes.
"""

from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, unquote

from prego_edge.system.files import flush_to_disk

_PREFIX = "bookmark-1"  # with the version of this format


class Bookmark:
    def __init__(self, folder: Path) -> None:
        self._file = folder / f"{_PREFIX},0,"
        self.seq, self.cycle = 0, None
        for file in folder.glob(f"{_PREFIX},*,*"):
            _, seq, cycle = file.name.split(",", 2)
            if seq.isdecimal() and int(seq) >= self.seq:
                self._file, self.seq, self.cycle = file, int(seq), unquote(cycle) or None

    def move(self, seq: int, cycle: str | None) -> None:
        moved = self._file.with_name(f"{_PREFIX},{seq},{quote(cycle or '', safe='')[:200]}")
        with suppress(OSError):
            try:
                self._file.rename(moved)
            except FileNotFoundError:
                moved.touch()
            if cycle != self.cycle:
                flush_to_disk(moved.parent)
            self._file, self.seq, self.cycle = moved, seq, cycle
