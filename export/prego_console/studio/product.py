"""A product's folder: its videos and their labels, its procedure.yaml, and its latest bundle."""

import hashlib
import os
import re
import shutil
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from prego_edge.bundle import PROCEDURE
from prego_edge.core.names import plain_name
from prego_edge.errors import PregoError
from prego_edge.system.files import name_as_text, sha256
from prego_edge.vision.frames import VIDEO_SUFFIXES
from prego_export.folders import visible_files
from prego_export.labels.pairing import folded

PRODUCTS = "products"
REMOVED = ".removed"


@dataclass(frozen=True)
class Product:
    folder: Path

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def bundle(self) -> Path:
        return self.folder / "bundle"

    @property
    def procedure(self) -> Path:
        """The bundle's is a link to the product's, unless the bundle was first taught by hand."""
        own = self.bundle / PROCEDURE
        return own if own.is_file() and not own.is_symlink() else self.folder / PROCEDURE

    def link_procedure(self) -> None:
        self.bundle.mkdir(exist_ok=True)
        if not os.path.lexists(self.bundle / PROCEDURE):
            (self.bundle / PROCEDURE).symlink_to(Path("..", PROCEDURE))

    def videos(self, subfolder: str = "") -> list[Path]:
        home = self.folder / subfolder
        return [
            file for file in self.files() if file.parent == home and file.suffix.lower() in VIDEO_SUFFIXES
        ]

    def files(self) -> list[Path]:
        return [file for file in visible_files(self.folder) if self.bundle not in file.parents]

    def name_of(self, file: Path) -> str:
        return name_as_text(file.relative_to(self.folder).as_posix())

    def video(self, name: str) -> Path | None:
        videos = (file for file in self.files() if file.suffix.lower() in VIDEO_SUFFIXES)
        return next((file for file in videos if self.name_of(file) == name), None)

    def set_aside(self, files: list[Path], *, keep: bool = False) -> None:
        """Nothing is deleted from a browser. With `keep`, the files also stay where they are."""
        home = self.folder / REMOVED / f"{datetime.now():%Y-%m-%d %H.%M.%S.%f}"
        for file in files:
            home.mkdir(parents=True, exist_ok=True)
            (shutil.copy2 if keep else shutil.move)(file, home / file.name)

    def in_words(self, message: str) -> str:
        """A command's message, without the paths that mean nothing in a browser."""
        return message.replace(f"{self.folder}{os.sep}", "").replace(str(self.folder), self.name)


def products(folder: Path) -> list[Product]:
    found = (each for each in (folder / PRODUCTS).glob("[!.]*") if each.is_dir())
    return [Product(each) for each in sorted(found) if each.name == name_as_text(each.name)]


def create_product(folder: Path, name: str) -> Product:
    name = plain_name(name)
    if not re.fullmatch(r"\w[\w .,+()-]{0,59}", name) or name.endswith("."):
        raise PregoError("A product's name has up to 60 letters, digits, spaces and '_.,+()-'.")
    if any(folded(each.name) == folded(name) for each in products(folder)):
        raise PregoError(f"There is a product called “{name}” already.")
    (folder / PRODUCTS / name).mkdir(parents=True)
    return Product(folder / PRODUCTS / name)


def version_of(file: Path) -> str:
    """Never that of an earlier state of the file, even if an edit is undone. Empty if there is no file."""
    try:
        return f"{fingerprint(file)}-{sha256(file)[:16]}"
    except FileNotFoundError:
        return ""


def fingerprint(*files: Path) -> str:
    """Changes when one of the files does, without reading gigabytes of video."""
    facts = [(file.name, (status := file.stat()).st_size, status.st_mtime_ns) for file in files]
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]
