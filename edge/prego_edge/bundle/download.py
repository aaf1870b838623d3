"""Putting a bundle together from a source that may be slow, cut off or wrong."""

import shutil
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from prego_edge.bundle import MANIFEST, Bundle
from prego_edge.errors import PregoError
from prego_edge.system.files import MIB, flush_to_disk, sha256

MAX_MANIFEST = 4 * MIB
MAX_FILE = 4096 * MIB
# Events that wait for the broker share the disk, and matter more.
KEEP_FREE = 256 * MIB


def download(
    bundle_hash: str, blocks: Callable[[str], Iterable[bytes]], folder: Path, held: Iterable[Bundle] = ()
) -> Bundle:
    """Fill `folder` with the bundle of that hash, verified. `blocks` reads one of its files by name.

    A file is not fetched if an earlier try has left it there, or a `held` bundle has the same.
    """
    _write(folder / MANIFEST, blocks(MANIFEST), MAX_MANIFEST)
    bundle = Bundle.unverified(folder)
    if bundle.hash != bundle_hash:
        raise PregoError(f"the source sent bundle {bundle.hash} in its place")
    at_hand = {checksum: each.path / name for each in held for name, checksum in each.checksums.items()}
    for name, checksum in bundle.checksums.items():
        file = folder / name
        if file.is_file() and sha256(file) == checksum:
            continue
        _write(file, _read(at_hand[checksum]) if checksum in at_hand else blocks(name), MAX_FILE)
        if sha256(file) != checksum:
            raise PregoError(f"{name} arrived damaged (its checksum differs)")
    for path in (*folder.rglob("*"), folder):
        flush_to_disk(path)
    return bundle


def _read(file: Path) -> Iterable[bytes]:
    with file.open("rb") as source:
        yield from iter(partial(source.read, MIB), b"")


def _write(file: Path, blocks: Iterable[bytes], limit: int) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    try:
        with file.open("wb") as copy:
            for block in blocks:
                if copy.tell() + len(block) > limit:
                    raise PregoError(f"{file.name} is over the limit of {limit // MIB} MiB")
                if shutil.disk_usage(file.parent).free < KEEP_FREE:
                    raise PregoError(f"the station's disk has less than {KEEP_FREE // MIB} MiB free")
                copy.write(block)
    except BaseException:
        file.unlink(missing_ok=True)
        raise
