"""A camera, a bundle and a monitor, joined: frames and commands in, events out."""

from __future__ import annotations

import secrets
import time
from collections.abc import Callable, MutableMapping
from pathlib import Path
from typing import TYPE_CHECKING

from prego_edge.config import Config
from prego_edge.core.events import Event
from prego_edge.core.judge.monitor import Monitor
from prego_edge.core.observations import Observation
from prego_edge.daemon.loading import LoadedBundle
from prego_edge.daemon.status import Reading
from prego_edge.errors import PregoError
from prego_edge.system import clock
from prego_edge.transport.commands import Command, Dismiss, Plain, ReportStep, Start
from prego_edge.vision.camera import open_camera
from prego_edge.vision.frames import Frame
from prego_edge.vision.inference.recognizer import Recognizer
from prego_edge.vision.perception import LOST_AFTER, Perception

if TYPE_CHECKING:
    from prego_edge.anticipate.live import LiveAnticipator

FRAME_WAIT = 0.02  # also the longest that a command waits
LLM_PATIENCE = 60.0


class Station:
    def __init__(self, config: Config, loaded: LoadedBundle, archive: MutableMapping[str, str]) -> None:
        self._config, self._loaded, self._archive = config, loaded, archive
        self.on_frame: Callable[[Frame, Perception], None] | None = None  # for each one that is judged
        self._at = 0.0
        self.delay = 0.0  # from the last frame's capture to its decision
        self._frame_came = float("-inf")
        self._inferred_at: float | None = None
        self._llm_fault: str | None = None
        self._llm = self._open_llm()
        try:
            self.camera = open_camera(config.camera, loaded.perception.sampling)
        except BaseException:
            self._close_models()
            raise
        self.monitor = self._new_monitor()

    @property
    def loaded(self) -> LoadedBundle:
        return self._loaded

    def begin(self) -> list[Event]:
        if self.camera.is_file:
            # A file is one cycle. Unlike an operator, it can wait for the language model to load.
            events = self.monitor.start(Path(self._config.camera.source).stem, self._at)
            if self._llm:
                self._llm.wait_ready(LLM_PATIENCE)
            return events
        return []

    def look(self) -> list[Event]:
        """Judge the next frame, or note that none came."""
        frame = self.camera.read(FRAME_WAIT)
        if frame:
            self._at = max(self._at, frame.at)
            self._frame_came = time.monotonic()
        elif not self.camera.is_file:
            self._at = self.camera.now()
        if self.monitor.paused:
            return []
        observations = self._see(frame) if frame else self._miss()
        return [event for observation in observations for event in self.monitor.observe(observation)]

    def obey(self, command: Command) -> list[Event]:
        """Raises PregoError, and changes nothing, if the monitor refuses."""
        monitor, at = self.monitor, self._at
        match command:
            case Start(serial=serial, procedure=procedure, variant=variant):
                return monitor.start(
                    _name_cycle(), at, procedure=procedure, variant=variant, serial=serial, commanded=True
                )
            case Dismiss():
                return monitor.dismiss(command.mistake, command.reason, at)
            case ReportStep():
                return monitor.signal(command.step, at, ok=command.ok, values=command.values)
            case Plain(command="end"):
                return monitor.end(at)
            case Plain(command="reset"):
                return monitor.reset(at)
            case Plain(command="pause"):
                return monitor.pause(at)
            case _:
                events = monitor.resume(at)
                self._loaded.perception.reset()
                return events

    def end(self) -> list[Event]:
        return self.monitor.end(self._at) if self.monitor.cycle else []

    def interrupt(self) -> list[Event]:
        return self.monitor.interrupt(self._at)

    def switch_to(self, loaded: LoadedBundle) -> None:
        """Between units: judge with another bundle from now on."""
        sampling, state = self._loaded.perception.sampling, self.monitor.snapshot()
        began = time.monotonic()
        self._close_models()
        self._loaded, self._llm, self._llm_fault = loaded, None, None
        if loaded.perception.sampling != sampling:
            self.camera.close()
            self.camera, self._at = open_camera(self._config.camera, loaded.perception.sampling), 0.0
        try:
            self._llm = self._open_llm()
        except PregoError as error:
            self._llm_fault = f"{error}; the task graph judges alone"
        self.monitor = self._new_monitor()
        self.monitor.restore(state, self._at, downtime=time.monotonic() - began)

    def reading(self) -> Reading:
        llm = self._llm.status() if self._llm else None
        return Reading(
            taken=time.monotonic(),
            bundle=self._loaded.bundle.hash,
            revision=self._loaded.rules.revision,
            progress=self.monitor.progress(),
            showing=None if self.monitor.paused else self._loaded.perception.showing,
            picture=None if self.monitor.paused else self._loaded.perception.fault,
            camera=self.camera.status(),
            recognizer=self._loaded.recognizer.status(),
            llm=llm,
            llm_fault=llm.fault if llm else self._llm_fault,
            delay=self.delay,
            inferred_at=self._inferred_at,
        )

    def close(self) -> None:
        self.camera.close()
        self._close_models()

    def _see(self, frame: Frame) -> list[Observation]:
        answers = _answers(self._loaded.recognizer)
        observations = self._loaded.perception.see(frame)
        if _answers(self._loaded.recognizer) > answers:
            self._inferred_at = time.monotonic()
        self.delay = self.camera.now() - frame.at
        if self.on_frame:
            self.on_frame(frame, self._loaded.perception)
        return observations

    def _miss(self) -> list[Observation]:
        """Most passes fall between two samples, and miss nothing."""
        patience = LOST_AFTER + 1 / self._loaded.perception.sampling.rate
        if self.camera.is_file or time.monotonic() - self._frame_came <= patience:
            return []
        return self._loaded.perception.lose(self._at)

    def _close_models(self) -> None:
        if self._llm:
            self._llm.close()
        self._loaded.recognizer.close()

    def _open_llm(self) -> LiveAnticipator | None:
        config, loaded = self._config, self._loaded
        if config.llm is None:
            return None
        from prego_edge.anticipate.open import open_anticipator

        return open_anticipator(
            config.llm, loaded.rules, loaded.bundle, wait=False, cache_dir=config.cache_folder
        )

    def _new_monitor(self) -> Monitor:
        return Monitor(self._loaded.rules, self._llm, self._config.cycles, _name_cycle, self._archive)


def _answers(recognizer: Recognizer) -> int:
    status = recognizer.status()
    return status.frames - status.non_finite


def _name_cycle() -> str:
    """Readable by its time, and unique whatever the clock says."""
    return f"{clock.now():%Y%m%d-%H%M%S}-{secrets.token_hex(4)}"
