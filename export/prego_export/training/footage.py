"""The sampled frames of all runs with their classes. Frames wait on disk, so length costs no memory."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np

from prego_edge.core.segmenter import IDLE
from prego_edge.errors import PregoError
from prego_edge.vision.features import read_features
from prego_edge.vision.frames import Frame, TaughtShape
from prego_edge.vision.framing import fit
from prego_edge.vision.inference.spec import RecognizerSpec
from prego_edge.vision.known_scenes import SAME_SCENE, KnownScenes, palette
from prego_edge.vision.video import read_frames
from prego_export.labels import Recording
from prego_export.progress import track

SURVEYED_FRAMES = 300
RARE_VIEW = 0.02


@dataclass(frozen=True)
class Stretch:
    """Consecutive frames of one run and one class."""

    run: int
    label: int
    indexes: range


class Footage(Sequence[np.ndarray]):
    """`stretches` show the work. `glances` are the rest: time without a label, spent looking elsewhere."""

    def __init__(self, recordings: Sequence[Recording], spec: RecognizerSpec, store: BinaryIO) -> None:
        self.recordings = recordings
        self.spec = spec
        self.rate = spec.sampling.rate
        self.aspect = spec.aspect or 1.0
        self.classes = len(spec.steps) + 1
        self.stretches: list[Stretch] = []
        self.glances: list[Stretch] = []
        self.frames: dict[Recording, StoredFrames] = {}
        self._store = store
        self._blank = np.empty(spec.input_shape, np.uint8 if spec.input == "video" else np.float32)
        self._scenes = KnownScenes()
        self.labels = np.concatenate(
            [self._read(run) for run in track(range(len(recordings)), "Reading the runs")]
        )
        for label in sorted(set(range(IDLE + 1, self.classes)) - set(self.labels.tolist())):
            name = spec.steps[label - 1]
            video = next(recording.video for recording in recordings if name in recording.run.names)
            raise PregoError(
                f"{video}: no frame shows '{name}'; a step must last {1 / self.rate:.2f} s or more"
            )

    @property
    def scenes(self) -> Sequence[np.ndarray]:
        """Palettes that cover where the steps are done."""
        return self._scenes.learned

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: int) -> np.ndarray:  # type: ignore[override]
        return self.take([range(len(self))[index]])[0]

    def take(self, indexes: Iterable[int]) -> np.ndarray:
        """Read rather than mapped: the pages of a map would count as this process's memory."""
        rows = []
        for index in indexes:
            self._store.seek(int(index) * self._blank.nbytes)
            rows.append(np.frombuffer(self._store.read(self._blank.nbytes), self._blank.dtype))
        return np.stack(rows).reshape(-1, *self._blank.shape)

    def _read(self, run: int) -> np.ndarray:
        """Store one run's frames, and return their classes."""
        first, times, palettes = self._store.tell() // self._blank.nbytes, [], []
        for frame in _frames(self.recordings[run], self.spec):
            self._store.write(frame.image.tobytes())
            times.append(frame.at)
            if self.spec.input == "video":
                palettes.append(palette(frame.image))
        labels = labels_at(np.array(times), self.recordings[run], self.spec.steps)
        is_glance = np.zeros(len(labels), bool)
        if palettes and labels.any():
            workplace = _recurring_scenes(np.array(palettes)[labels != IDLE])
            is_glance = (labels == IDLE) & [not workplace.is_familiar(colours) for colours in palettes]
            for colours in workplace.learned:
                self._scenes.learn(colours)
        for stretch in _stretches(run, np.where(is_glance, self.classes, labels), first):
            (self.glances if stretch.label == self.classes else self.stretches).append(stretch)
        self.frames[self.recordings[run]] = StoredFrames(self, first, np.array(times))
        return labels


@dataclass(frozen=True, eq=False)
class StoredFrames(Sequence[Frame]):
    """One run as it was sampled, without decoding its video again."""

    footage: Footage
    first: int
    times: np.ndarray

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, index: int) -> Frame:  # type: ignore[override]
        return Frame(self.footage[self.first + range(len(self))[index]], float(self.times[index]))


def labels_at(times: np.ndarray, recording: Recording, steps: Sequence[str]) -> np.ndarray:
    labels = np.full(len(times), IDLE)
    for step in recording.run.steps:
        first, last = np.searchsorted(times, [step.start or 0, step.end or 0])
        labels[first:last] = steps.index(step.step) + 1
    return labels


def _frames(recording: Recording, spec: RecognizerSpec) -> Iterator[Frame]:
    if isinstance(shape := spec.source_sampling, TaughtShape):
        yield from (Frame(fit(frame.image, shape), frame.at) for frame in read_frames(recording.video, shape))
        return
    for row, frame in enumerate(read_features(recording.video, spec)):
        if not np.isfinite(frame.image).all():
            raise PregoError(f"{recording.video}: row {row} holds NaN or infinity")
        yield frame


def _recurring_scenes(palettes: np.ndarray) -> KnownScenes:
    """The scenes in one run's steps. A view that hardly recurs is a glance in the middle of a step."""
    sample = palettes[:: max(1, len(palettes) // SURVEYED_FRAMES)]
    scenes = KnownScenes()
    for colours in sample[(sample @ sample.T > 1 - SAME_SCENE**2).mean(axis=1) > RARE_VIEW]:
        scenes.learn(colours)
    return scenes


def _stretches(run: int, labels: np.ndarray, first: int) -> list[Stretch]:
    starts = np.flatnonzero(np.diff(labels, prepend=-1)).tolist()
    return [
        Stretch(run, int(labels[start]), range(first + start, first + end))
        for start, end in zip(starts, [*starts[1:], len(labels)], strict=True)
    ]
