"""Reading users' files within limits, and writing so that a failure leaves the old file as it was."""

import hashlib
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from prego_edge.errors import PregoError

MIB = 1 << 20


def read_text(path: Path, limit: int) -> str:
    """The text of a UTF-8 file of at most `limit` bytes."""
    try:
        if path.stat().st_size > limit:
            raise PregoError(f"{path}: the file is over the limit of {limit / MIB:g} MiB")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise PregoError(f"{path}:{line}: not UTF-8 text; save the file as UTF-8") from None
    except OSError as error:
        raise PregoError(f"{path}: {error.strerror}") from None


def sha256(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(MIB):
            digest.update(block)
    return digest.hexdigest()


def flush_to_disk(path: Path) -> None:
    """Make a file's content, or a folder's list of names, survive a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def scratch_beside(target: Path) -> Iterator[Path]:
    """A temporary folder on `target`'s file system, from which a rename to it is atomic."""
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(prefix=f".{target.name}.", dir=target.parent)
    except OSError as error:
        raise PregoError(f"{target}: cannot write there: {error.strerror}") from None
    with scratch as folder:
        yield Path(folder)


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Yield a path to write to. It becomes `target` only if the block succeeds."""
    if target.is_dir():
        raise PregoError(f"{target}: is a folder; name a file to write")
    with scratch_beside(target) as scratch:
        draft = scratch / target.name
        yield draft
        flush_to_disk(draft)
        draft.replace(target)
    flush_to_disk(target.parent)
