"""Sampled frames at the camera's resolution, which wait on disk so that a long run costs no memory."""

from collections.abc import Iterable, Sequence
from typing import BinaryIO

import cv2
import numpy as np

from prego_edge.vision.frames import Frame

QUALITY = [
    cv2.IMWRITE_JPEG_QUALITY,
    96,
    cv2.IMWRITE_JPEG_SAMPLING_FACTOR,
    cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444,
]


class StoredVideo(Sequence[Frame]):
    def __init__(self, frames: Iterable[Frame], store: BinaryIO) -> None:
        self._store = store
        self._entries: list[tuple[float, int, int]] = []
        for frame in frames:
            start = store.seek(0, 2)
            self._entries.append((frame.at, start, store.write(compress(frame.image))))

    def __len__(self) -> int:
        return len(self._entries)

    def __getitem__(self, index: int) -> Frame:  # type: ignore[override]
        at, start, length = self._entries[index]
        self._store.seek(start)
        return Frame(expand(self._store.read(length)), at)


def compress(image: np.ndarray) -> bytes:
    return cv2.imencode(".jpg", image, QUALITY)[1].tobytes()


def expand(jpeg: bytes) -> np.ndarray:
    image = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)
    assert image is not None
    return image
