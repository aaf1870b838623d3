"""The folder into which a user has cloned or unpacked the authors' repositories."""

from fnmatch import fnmatch
from itertools import islice
from pathlib import Path
from typing import TypeVar

from pydantic import TypeAdapter, ValidationError

from prego_edge.core.strict import first_problem
from prego_edge.errors import PregoError
from prego_edge.system.files import MIB, read_text
from prego_export.folders import visible_files

MAX_FILES = 200_000
MAX_BYTES = 16 * MIB

Shape = TypeVar("Shape")


class Download:
    """Finds files by name, at any depth and in any letter case: their places change between revisions."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._paths = list(islice(visible_files(folder), MAX_FILES + 1))
        if len(self._paths) > MAX_FILES:
            raise PregoError(f"{folder}: holds more than {MAX_FILES:,} files; name the download itself")

    def all(self, pattern: str) -> list[Path]:
        """The matching files, by name. Two copies that differ are refused: either could be meant."""
        found: dict[str, Path] = {}
        for path in sorted(path for path in self._paths if fnmatch(path.name.lower(), pattern.lower())):
            first = found.setdefault(path.name.lower(), path)
            if first != path and text_of(first) != text_of(path):
                raise PregoError(f"{path}: differs from {first}; keep one of them")
        return [path for _, path in sorted(found.items())]

    def find(self, pattern: str) -> Path | None:
        return next(iter(self.all(pattern)), None)

    def require(self, name: str, beside: Path) -> Path:
        if path := self.find(name):
            return path
        raise PregoError(f"{self.folder}: has no {name}, which {beside.name} needs")


def text_of(path: Path) -> str:
    return read_text(path, MAX_BYTES)


def read_json(path: Path, shape: type[Shape]) -> Shape:
    try:
        return TypeAdapter(shape).validate_json(text_of(path))
    except ValidationError as error:
        raise PregoError(f"{path}: {first_problem(error)[1]}") from None
