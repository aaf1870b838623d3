"""Judging files, each build as one cycle: the path that `replay`, `evaluate` and `teach` share."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from prego_edge.bundle import Bundle
from prego_edge.bundle.rules import load_rules
from prego_edge.bundle.runfile import read_runs
from prego_edge.core.anticipation import Anticipator
from prego_edge.core.events import Event
from prego_edge.core.judge.monitor import Monitor
from prego_edge.core.observations import StepSeen
from prego_edge.core.runs import Run
from prego_edge.errors import PregoError
from prego_edge.system.files import name_as_text

if TYPE_CHECKING:  # step lists load neither a decoder nor a recognizer
    from prego_edge.anticipate.settings import LlmSettings
    from prego_edge.vision.frames import Frame
    from prego_edge.vision.inference.recognizer import InferenceSettings, Recognizer
    from prego_edge.vision.perception import Perception

STEP_LISTS = (".jsonl", ".ndjson", ".json")


@dataclass(frozen=True)
class Setup:
    llm: LlmSettings | None = None
    inference: InferenceSettings | None = None
    cache_dir: Path | None = None


class Player(ExitStack):
    """A bundle, opened for videos, features and step lists. Use it in a `with` block, which closes it."""

    def __init__(self, bundle: Path, setup: Setup | None = None) -> None:
        super().__init__()
        self.bundle = Bundle.open(bundle)
        self.rules = load_rules(self.bundle)
        self._setup = setup or Setup()
        self._monitor = Monitor(self.rules, self._anticipator(self._setup.llm) if self._setup.llm else None)

    def play(self, path: Path, on_frame: Callable[[Frame], None] | None = None) -> Iterator[Event]:
        """The events of one video or features file, or of every run in a step list.

        `on_frame` hears of each frame once it has been judged.
        """
        if path.suffix.lower() in STEP_LISTS:
            for run in read_runs(path, self.rules.procedures):
                yield from self.play_run(run)
        else:
            yield from replay_frames(
                self._monitor, self.perception, name_as_text(path.stem), self._frames(path), on_frame
            )

    def play_run(self, run: Run) -> Iterator[Event]:
        return replay_run(self._monitor, run)

    @cached_property
    def recognizer(self) -> Recognizer:
        from prego_edge.vision.inference.recognizer import load_recognizer

        recognizer = load_recognizer(self.bundle, self._setup.inference, self._setup.cache_dir)
        return self.enter_context(closing(recognizer))

    @cached_property
    def perception(self) -> Perception:
        from prego_edge.vision.perception import load_perception

        return load_perception(self.bundle, self.recognizer, self.rules)

    def _anticipator(self, settings: LlmSettings) -> Anticipator:
        from prego_edge.anticipate.open import open_anticipator
        from prego_edge.vision.inference.recognizer import default_cache_dir

        cache_dir = self._setup.cache_dir or default_cache_dir()
        anticipator = open_anticipator(settings, self.rules, self.bundle, wait=True, cache_dir=cache_dir)
        return self.enter_context(closing(anticipator))

    def _frames(self, path: Path) -> Iterator[Frame]:
        from prego_edge.vision.features import holds_features, read_features
        from prego_edge.vision.video import read_frames

        spec = self.recognizer.spec
        if holds_features(path):
            return read_features(path, spec)
        if spec.input == "features":
            raise PregoError(f"{path}: this bundle's recognizer reads .npy features, not video")
        return read_frames(path, self.perception.sampling)


def replay_run(monitor: Monitor, run: Run) -> Iterator[Event]:
    at = run.steps[0].start if run.steps else None
    yield from monitor.start(run.run, at, procedure=run.procedure, variant=run.variant, listed=True)
    for step in run.steps:
        yield from monitor.observe(StepSeen(step.step, step.start, step.start, step.end))
    times = [time for step in run.steps for time in (step.start, step.end) if time is not None]
    yield from monitor.end(max(times, default=None))


def replay_frames(
    monitor: Monitor,
    perception: Perception,
    name: str,
    frames: Iterable[Frame],
    on_frame: Callable[[Frame], None] | None = None,
) -> Iterator[Event]:
    at = 0.0
    perception.reset()
    perception.lose(at)  # dates the start, so that a hole before the first frame is a gap
    yield from monitor.start(name, at)
    for frame in frames:
        at = frame.at
        for observation in perception.see(frame):
            yield from monitor.observe(observation)
        if on_frame:
            on_frame(frame)
    yield from monitor.end(at)
