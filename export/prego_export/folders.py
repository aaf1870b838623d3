"""The files in a user's folder, as every command sees them."""

from collections.abc import Collection, Iterator
from pathlib import Path

from prego_edge.errors import PregoError

# Hidden files, Office's lock files, and the folders of Synology and QNAP servers, such as @eaDir.
HIDDEN_PREFIXES = (".", "~$", "@eaDir", "@Recycle", "@Recently-Snapshot", "@Transcode", "@tmp")
# Bins, snapshots, rescued files and thumbnails, of operating systems, file servers and cameras.
SYSTEM_FOLDERS = {
    *("__macosx", "$recycle.bin", "recycler", "recycled", "network trash folder", "temporary items"),
    *("system volume information", "lost+found", "lost.dir", "found.000", "dfsrprivate"),
    *("#recycle", "#snapshot", "~snapshot", "thmbnl"),
}


def files_in(folder: Path, suffixes: Collection[str]) -> list[Path]:
    return [file for file in visible_files(folder) if file.suffix.lower() in suffixes]


def visible_files(folder: Path) -> Iterator[Path]:
    """The files at any depth, in order of name. Links are followed, and hidden files and folders skipped."""
    if not folder.is_dir():
        raise PregoError(f"{folder}: no such folder")
    return _walk(folder, frozenset())


def _walk(folder: Path, above: frozenset[Path]) -> Iterator[Path]:
    place = folder.resolve()
    if place in above:
        return
    for path in sorted(folder.iterdir()):
        if path.name.startswith(HIDDEN_PREFIXES) or path.name.casefold() in SYSTEM_FOLDERS:
            continue
        if path.is_dir():
            yield from _walk(path, above | {place})
        else:
            yield path
