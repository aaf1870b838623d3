"""Reading users' files within limits, and writing so that a failure leaves the old file as it was."""

import fcntl
import hashlib
import io
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from prego_edge.errors import PregoError

MIB = 1 << 20
DRAFT_PREFIX = ".prego-draft-"


def read_text(path: Path, limit: int) -> str:
    """The text of a UTF-8 file or pipe of at most `limit` bytes."""
    try:
        content = io.BytesIO()
        with path.open("rb") as file:
            while block := file.read(MIB):
                if content.tell() + len(block) > limit:
                    raise PregoError(f"{path}: the file is over the limit of {limit / MIB:g} MiB")
                content.write(block)
        content.seek(0)
        return io.TextIOWrapper(content, encoding="utf-8-sig").read()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise PregoError(f"{path}:{line}: not UTF-8 text; save the file as UTF-8") from None
    except OSError as error:
        raise PregoError(f"{path}: {error.strerror}") from None


def name_as_text(name: str) -> str:
    """A file's name, fit for JSON or a page. Bytes that are not UTF-8 are spelt out, as in `\\x8d`."""
    return os.fsencode(name).decode(errors="backslashreplace")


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
def locked(folder: Path, *, wait: bool = True) -> Iterator[None]:
    """Hold the folder against other processes. The lock ends with its holder, however that ends."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except OSError:
            if not wait:  # otherwise it is a network share that locks no folders, and the work must go on
                raise
        yield
    finally:
        os.close(descriptor)


@contextmanager
def scratch_beside(target: Path) -> Iterator[Path]:
    """A temporary folder on `target`'s file system, from which a rename to it is atomic."""
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        clear_drafts(target.parent)
        scratch = tempfile.TemporaryDirectory(prefix=DRAFT_PREFIX, dir=target.parent)
    except OSError as error:
        raise PregoError(f"{target}: cannot write there: {error.strerror}") from None
    with scratch as folder, locked(Path(folder)):
        yield Path(folder)


def clear_drafts(folder: Path) -> None:
    """Remove the drafts of processes that were killed. An empty one may be new, and not yet locked."""
    for draft in folder.glob(f"{DRAFT_PREFIX}*"):
        with suppress(OSError):
            if any(draft.iterdir()) or time.time() - draft.stat().st_mtime > 1:
                with locked(draft, wait=False):
                    shutil.rmtree(draft)


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Yield a path to write to. It becomes `target` only if the block succeeds."""
    if target.exists() and not target.is_file():
        kind = "a folder" if target.is_dir() else "a device or pipe"
        raise PregoError(f"{target}: is {kind}; name a file to write")
    with scratch_beside(target) as scratch:
        draft = scratch / target.name
        yield draft
        flush_to_disk(draft)
        move_over(draft, target)
    flush_to_disk(target.parent)


def move_over(draft: Path, target: Path) -> None:
    """Rename a file into place. It takes the mode and, if it may, the owner of the one that it replaces."""
    with suppress(OSError):  # there is none, or the file system has no such things
        old = target.stat()
        draft.chmod(old.st_mode & 0o777)
        os.chown(draft, old.st_uid, old.st_gid)
    draft.replace(target)
