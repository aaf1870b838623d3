"""A bundle: a folder of all that a station needs, sealed by a manifest of checksums."""

import filecmp
import hashlib
import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from prego_edge.core.strict import first_problem
from prego_edge.errors import PregoError
from prego_edge.system.files import (
    MIB,
    clear_drafts,
    flush_to_disk,
    locked,
    move_over,
    read_text,
    replacing,
    scratch_beside,
    sha256,
)

FORMAT = 1
MANIFEST = "manifest.json"
PROCEDURE = "procedure.yaml"
RECOGNIZER = "recognizer.json"
# A whole new bundle, inside the old one, whose files are being moved into their places.
INCOMING = ".prego-incoming"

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
        _finish_writing(path)
        bundle = cls.unverified(path)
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

    @classmethod
    def unverified(cls, path: Path) -> "Bundle":
        """What the manifest says, with no other file read."""
        return cls(path, _read_manifest(path).files)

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
def writing_bundle(
    target: Path, *, based_on: Bundle | None = None, inputs: Collection[Path] = ()
) -> Iterator[Path]:
    """Yield a folder to fill, empty or a copy of `based_on`. On success it is sealed as `target`.

    A folder that exists stays, and only the bundle's own files in it change, never one of `inputs`.
    """
    target = target.resolve()
    _finish_writing(target)
    if target.exists() and not (target / MANIFEST).exists() and (not target.is_dir() or strangers_in(target)):
        raise PregoError(f"{target}: exists and is not a bundle; name a new or empty folder")
    _sealed_names(target)  # a manifest of another kind or format should not wait for the work
    clear_drafts(target.parent)
    with scratch_beside(target / MANIFEST if target.exists() else target) as scratch:
        draft = scratch / "new"
        draft.mkdir()
        if based_on:
            for name in based_on.checksums:
                _copy(based_on.path / name, draft / name)
        yield draft
        seal(draft)
        if target.exists():
            with locked(target):
                _refuse_damage(draft, target, inputs)
                draft.rename(target / INCOMING)
                flush_to_disk(target)
                _move_in(target)
        else:
            draft.rename(target)
            flush_to_disk(target.parent)


def stated_hash(folder: Path) -> str | None:
    """The hash of the bundle in `folder`, if there is one, without verifying its files."""
    try:
        return Bundle.unverified(folder).hash
    except (PregoError, OSError):
        return None


def strangers_in(folder: Path) -> list[Path]:
    """What keeps a folder from becoming a bundle. Hidden files, such as a Git repository, do not."""
    return sorted(file for file in folder.iterdir() if file.name != PROCEDURE and file.name[0] != ".")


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


def _sealed_names(folder: Path) -> set[str]:
    return set(_read_manifest(folder).files) if (folder / MANIFEST).exists() else set()


def _is_same(file: Path, other: Path) -> bool:
    filecmp.clear_cache()
    return file.is_file() and other.is_file() and filecmp.cmp(file, other, shallow=False)


def _refuse_damage(draft: Path, target: Path, inputs: Collection[Path]) -> None:
    own = _sealed_names(target) | {MANIFEST, PROCEDURE}
    for name in sorted(own.union(_file_names(draft))):
        file = target / name
        if not file.exists() or _is_same(file, draft / name):
            continue
        if any(each.exists() and each.samefile(file) for each in inputs):
            raise PregoError(f"{file}: this input would be overwritten; copy it out of the bundle first")
        if name not in own or file.is_dir():
            raise PregoError(f"{file}: the bundle needs this name for a file of its own; move yours away")


def _finish_writing(folder: Path) -> None:
    """Complete what a kill or a power cut interrupted."""
    if (folder / INCOMING).is_dir():
        with locked(folder):
            if (folder / INCOMING).is_dir():
                _move_in(folder)


def _move_in(folder: Path) -> None:
    """It can be done again from any point, since the manifest goes last."""
    incoming = folder / INCOMING
    if (incoming / MANIFEST).exists():
        for name in _sealed_names(folder) - _sealed_names(incoming):
            (folder / name).unlink(missing_ok=True)
        for name in sorted(_file_names(incoming), key=lambda name: name == MANIFEST):
            new, old = incoming / name, folder / name
            if _is_same(new, old):
                continue
            if name == PROCEDURE and old.is_symlink():  # the engineer keeps it elsewhere
                with replacing(old.resolve()) as draft:
                    shutil.copyfile(new, draft)
            else:
                old.parent.mkdir(parents=True, exist_ok=True)
                move_over(new, old)
        flush_to_disk(folder)
    shutil.rmtree(incoming)
