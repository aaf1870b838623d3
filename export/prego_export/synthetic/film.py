"""Film a script through a camera on a swaying head."""

from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate
from pathlib import Path
from typing import Protocol

import cv2
import numpy as np

from prego_export.synthetic.bench import SHELVES, WORK
from prego_export.synthetic.scene import CartScene
from prego_export.synthetic.script import AWAY, COVERED, DARK, FROZEN, STEPS, WIPE, Shot, paced

SIZE = (320, 240)
TURN_SECONDS = 0.2


class Scene(Protocol):
    def draw(self, shot: Shot, progress: float, clock: float) -> np.ndarray: ...

    def finish(self, shot: Shot) -> None: ...


MakeScene = Callable[[int], Scene]


def film_builds(folder: Path, orders: Sequence[Sequence[str]], scene: MakeScene = CartScene) -> None:
    """Fill a folder for `teach`. The seeds count from 0, so higher ones are unseen benches."""
    folder.mkdir(parents=True, exist_ok=True)
    for seed, order in enumerate(orders):
        film(folder / f"build-{seed}.mp4", paced(order, seed), seed, scene=scene)


def film(
    video: Path, shots: Sequence[Shot], seed: int, rate: float = 15, scene: MakeScene = CartScene
) -> Path:
    """Write the video, and its label file beside it."""
    writer = cv2.VideoWriter(str(video), cv2.VideoWriter.fourcc(*"mp4v"), rate, SIZE)
    for picture in _pictures(shots, scene(seed), _Head(seed), rate):
        writer.write(picture)
    writer.release()
    ends = accumulate(shot.seconds for shot in shots)
    rows = [
        f"{end - shot.seconds:.3f},{end:.3f},{shot.action}\n"
        for shot, end in zip(shots, ends, strict=True)
        if shot.action in (*STEPS, WIPE)
    ]
    video.with_suffix(".csv").write_text("start,end,step\n" + "".join(rows))
    return video


def _pictures(shots: Sequence[Shot], scene: Scene, head: "_Head", rate: float) -> Iterator[np.ndarray]:
    picture = np.zeros((*SIZE[::-1], 3), np.uint8)
    start, jump, before = 0.0, 0.0, shots[0]
    for shot in shots:
        jump += 17.3 * shot.cut
        for number in range(round(start * rate), round((start + shot.seconds) * rate)):
            elapsed, clock = max(0.0, number / rate - start), number / rate + jump
            if shot.action != FROZEN:
                world = scene.draw(shot, elapsed / shot.seconds, clock)
                if elapsed < shot.fade:
                    share = elapsed / shot.fade
                    world = cv2.addWeighted(world, share, scene.draw(before, 1, clock), 1 - share, 0)
                picture = head.see(world, shot.action, clock, 1 / rate)
            yield picture
        scene.finish(shot)
        start, before = start + shot.seconds, shot


class _Head:
    """A camera that sways, rolls, leans in and turns to the shelves, in the light of one day."""

    def __init__(self, seed: int) -> None:
        self._random = np.random.default_rng([seed, 1])
        self._speeds = self._random.uniform(0.5, 2.5, (4, 3))
        self._phases = self._random.uniform(0, 2 * np.pi, (4, 3))
        self._light = self._random.uniform(0.8, 1.15) * self._random.uniform(0.95, 1.05, 3)
        self._noise = self._random.normal(0, 2.5, (SIZE[1] * 2, SIZE[0], 3)).astype(np.float32)
        self._turned = 0.0

    def see(self, world: np.ndarray, action: str, clock: float, interval: float) -> np.ndarray:
        turn = interval / TURN_SECONDS
        self._turned = min(1.0, max(0.0, self._turned + (turn if action == AWAY else -turn)))
        pan, tilt, roll, lean = np.sin(self._speeds * clock + self._phases).mean(axis=1)
        centre = np.add(WORK, self._turned * np.subtract(SHELVES, WORK)) + np.array([22 * pan, 16 * tilt])
        view = cv2.getRotationMatrix2D(tuple(centre), 9 * roll, 1 + 0.12 * lean)
        view[:, 2] += np.divide(SIZE, 2) - centre
        picture = cv2.warpAffine(world, view, SIZE, borderMode=cv2.BORDER_REFLECT)
        if 0 < self._turned < 1:
            picture = cv2.blur(picture, (25, 1))
        if action == COVERED:
            picture = np.full_like(picture, (50, 60, 110))
        light = self._light * (0.02 if action == DARK else 1)
        row = self._random.integers(SIZE[1])
        lit = cv2.transform(picture, np.diag(light))
        return cv2.add(lit, self._noise[row : row + SIZE[1]], dtype=cv2.CV_8U)
