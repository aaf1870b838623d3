"""Short names by which a later teaching knows a video again, whatever its file is called by then."""

import hashlib
from pathlib import Path

from prego_edge.system.files import MIB

PIECES = 8


def of_video(path: Path) -> str:
    """From its size and a few pieces of it, since a camera's files run to gigabytes."""
    size = path.stat().st_size
    digest = hashlib.sha256(str(size).encode())
    with path.open("rb") as file:
        for start in range(0, size, max(MIB, size // PIECES)):
            file.seek(start)
            digest.update(file.read(MIB))
    return digest.hexdigest()[:16]


def of_labels(labels: object) -> str:
    return hashlib.sha256(repr(labels).encode()).hexdigest()[:16]
