"""A bundle: a folder of all that a station needs, sealed by a manifest of checksums."""

import hashlib
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from prego_edge.core.strict import first_problem
from prego_edge.errors import PregoError
from prego_edge.system.files import MIB, flush_to_disk, read_text, scratch_beside, sha256

FORMAT = 1
MANIFEST = "manifest.json"
PROCEDURE = "procedure.yaml"

Model = TypeVar("Model", bound=BaseModel)


class Manifest(BaseModel):
    format: int
    files: dict[str, str] = {}


@dataclass(frozen=True)
class Bundle:
    path: Path
    checksums: Mapping[str, str]

    @classmethod
    def open(cls, path: Path, *, edited: bool = False) -> "Bundle":
        """Open a bundle and verify every file. `edited` lets an engineer's `procedure.yaml` differ."""
        bundle = cls(path, _read_manifest(path).files)
        for name, checksum in bundle.checksums.items():
            file = path / name
            if not file.is_file():
                raise PregoError(f"{file}: missing from the bundle; copy the bundle again")
            if sha256(file) == checksum or (edited and name == PROCEDURE):
                continue
            if name == PROCEDURE:
                raise PregoError(f"{file}: edited but not yet sealed; run: prego-export check {path}")
            raise PregoError(f"{file}: damaged (its checksum differs); copy the bundle again")
        return bundle

    @property
    def hash(self) -> str:
        """Names the bundle's content, wherever it is stored."""
        listing = "".join(f"{checksum}  {name}\n" for name, checksum in sorted(self.checksums.items()))
        return hashlib.sha256(listing.encode()).hexdigest()[:16]

    def has(self, name: str) -> bool:
        return name in self.checksums

    def file(self, name: str) -> Path:
        if not self.has(name):
            raise PregoError(f"{self.path}: the bundle has no {name}")
        return self.path / name

    def read(self, name: str, model: type[Model]) -> Model:
        """One of the bundle's JSON files."""
        return _read_json(self.file(name), model)


@contextmanager
def writing_bundle(target: Path, *, based_on: Bundle | None = None) -> Iterator[Path]:
    """Yield a folder to fill, empty or a copy of `based_on`. On success it is sealed as `target`."""
    target = target.resolve()
    if target.exists() and not (target / MANIFEST).exists():
        only_rules = target.is_dir() and all(file.name == PROCEDURE for file in target.iterdir())
        if not only_rules:
            raise PregoError(f"{target}: exists and is not a bundle; name a new or empty folder")
    sealed_before = _read_manifest(target).files if (target / MANIFEST).exists() else {}
    with scratch_beside(target) as scratch:
        draft = scratch / "new"
        draft.mkdir()
        if based_on:
            for name in based_on.checksums:
                _copy(based_on.path / name, draft / name)
        yield draft
        seal(draft)
        # What the user keeps in the folder is theirs: it stays, outside the seal.
        for name in _file_names(target):
            if name not in sealed_before and not (draft / name).exists():
                _copy(target / name, draft / name)
        _swap(draft, target, scratch / "old")


def seal(folder: Path) -> Bundle:
    """Write the manifest over every file in `folder`."""
    checksums = {name: sha256(folder / name) for name in _file_names(folder) if name != MANIFEST}
    (folder / MANIFEST).write_text(Manifest(format=FORMAT, files=checksums).model_dump_json(indent=2))
    for name in _file_names(folder):
        flush_to_disk(folder / name)
    return Bundle(folder, checksums)


def _read_manifest(folder: Path) -> Manifest:
    if not folder.exists():
        raise PregoError(f"{folder}: no such bundle")
    if not (folder / MANIFEST).exists():
        raise PregoError(f"{folder}: not a bundle: it has no {MANIFEST}")
    manifest = _read_json(folder / MANIFEST, Manifest)
    if manifest.format != FORMAT:
        raise PregoError(f"{folder}: bundle format {manifest.format}, but this PREGO reads {FORMAT}")
    for name in map(PurePosixPath, manifest.files):
        if name.is_absolute() or ".." in name.parts:
            raise PregoError(f"{folder / MANIFEST}: names a file outside the bundle: {name}")
    return manifest


def _read_json(path: Path, model: type[Model]) -> Model:
    try:
        return model.model_validate_json(read_text(path, 256 * MIB))
    except ValidationError as error:
        raise PregoError(f"{path}: {first_problem(error)[1]}") from None


def _file_names(folder: Path) -> list[str]:
    return sorted(file.relative_to(folder).as_posix() for file in folder.rglob("*") if file.is_file())


def _copy(source: Path, destination: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, destination)


def _swap(draft: Path, target: Path, retired: Path) -> None:
    try:
        if target.exists():
            target.rename(retired)
        draft.rename(target)
    finally:
        if retired.exists() and not target.exists():
            retired.rename(target)
    flush_to_disk(target.parent)
