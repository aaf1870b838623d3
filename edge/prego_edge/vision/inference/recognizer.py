"""Frames in, step probabilities out, on the best backend and precision that proves itself at load."""

import importlib.util
import os
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel, Field

from prego_edge.bundle import Bundle
from prego_edge.core.strict import StrictModel
from prego_edge.errors import PregoError
from prego_edge.system.board import JETSON_RELEASE
from prego_edge.vision.inference import backend
from prego_edge.vision.inference.backend import BackendError, Progress, Session
from prego_edge.vision.inference.engine_cache import EngineCache
from prego_edge.vision.inference.reference import prove, read_reference
from prego_edge.vision.inference.spec import (
    PRECISIONS,
    SPEC,
    BackendName,
    Network,
    Precision,
    RecognizerSpec,
    Variant,
)
from prego_edge.vision.inference.tensorrt_libraries import Libraries
from prego_edge.vision.inference.tensorrt_session import TensorRtSession
from prego_edge.vision.unit.spec import read_units

__all__ = ["InferenceSettings", "Recognition", "Recognizer", "RecognizerSpec", "load_recognizer"]

NVIDIA_DRIVER = Path("/dev/nvidiactl")
CPU_ADVICE = (
    "To use the CPU instead, set backend: cpu or allow_cpu_fallback: true under inference in the config"
)

Opener = Callable[[Path], Session]


class InferenceSettings(StrictModel):
    backend: Literal["auto"] | BackendName = "auto"
    precision: Literal["auto"] | Precision = "auto"
    allow_cpu_fallback: bool = False
    threads: int = Field(default=1, ge=1, le=256)


class RecognizerStatus(BaseModel):
    backend: BackendName
    device: str
    precision: Precision
    architecture: str
    degraded: bool  # running on another backend or precision than the one that was asked for
    notes: list[str]
    frames: int = 0
    non_finite: int = 0
    inference_ms: float | None = None  # of the last frame


@dataclass(frozen=True, eq=False)
class Recognition:
    probabilities: np.ndarray
    novelty: np.ndarray  # empty where the recognizer has none


class Recognizer:
    """It also holds the bundle's other networks, since all share one backend and one status."""

    def __init__(
        self, spec: RecognizerSpec, sessions: Mapping[Network, Session], status: RecognizerStatus
    ) -> None:
        self.spec = spec
        self.sessions = sessions
        self._session = sessions[spec]
        self._status = status

    def recognize(self, frame: np.ndarray) -> Recognition | None:
        """None if the input or the answer is not finite. Such a frame leaves no trace in the state."""
        if frame.shape != self.spec.input_shape:
            raise PregoError(f"the recognizer takes {self.spec.input} of shape {list(self.spec.input_shape)}")
        started = time.perf_counter()
        outputs = self._session.infer(frame)
        self._status.inference_ms = round(1000 * (time.perf_counter() - started), 2)
        self._status.frames += 1
        # INT8 would round a NaN among the features to an ordinary number.
        checked = [*outputs.values(), frame] if self.spec.input == "features" else outputs.values()
        if not all(np.isfinite(values).all() for values in checked):
            self._status.non_finite += 1
            return None
        self._session.advance()
        return Recognition(outputs[backend.PROBABILITIES], outputs.get(backend.NOVELTY, np.empty(0)))

    def probe(self, frame: np.ndarray) -> np.ndarray:
        """The novelty of a picture that is no part of the video. It leaves no trace."""
        return self._session.infer(frame)[backend.NOVELTY]

    def reset(self) -> None:
        self._session.reset()

    def status(self) -> RecognizerStatus:
        return self._status.model_copy()

    def close(self) -> None:
        for session in self.sessions.values():
            session.close()


def load_recognizer(
    bundle: Bundle,
    settings: InferenceSettings | None = None,
    cache_dir: Path | None = None,
    on_progress: Progress | None = None,
) -> Recognizer:
    """`on_progress` hears a sentence every few seconds while a TensorRT engine is built."""
    settings = settings or InferenceSettings()
    read_spec(bundle)  # A bundle without one is no fault of TensorRT's.
    failures: list[str] = []
    if choose_backend(settings) == "tensorrt":
        try:
            opener = tensorrt_opener(cache_dir, on_progress)
            return load_lowest_precision(bundle, "tensorrt", opener, settings.precision)
        except BackendError as error:
            if not settings.allow_cpu_fallback:
                raise BackendError(f"TensorRT cannot run the recognizer: {error}. {CPU_ADVICE}") from None
            failures.append(f"on the CPU, because TensorRT failed: {error}")
    return load_lowest_precision(bundle, "cpu", cpu_opener(settings.threads), settings.precision, failures)


def choose_backend(settings: InferenceSettings) -> BackendName:
    if settings.backend != "auto":
        return settings.backend
    # On a Jetson, a TensorRT that is missing is a fault to report and no reason to use the CPU.
    has_gpu = JETSON_RELEASE.exists() or (NVIDIA_DRIVER.exists() and importlib.util.find_spec("tensorrt"))
    return "tensorrt" if has_gpu else "cpu"


def default_cache_dir() -> Path:
    user_caches = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser()
    return Path(os.environ.get("CACHE_DIRECTORY") or user_caches / "prego")


def read_spec(bundle: Bundle) -> RecognizerSpec:
    if not bundle.has(SPEC):
        raise PregoError(f"{bundle.path}: the bundle has no recognizer, so it can judge step lists only")
    return bundle.read(SPEC, RecognizerSpec)


def read_networks(bundle: Bundle) -> list[Network]:
    """The recognizer, and a finder and a reader for each unit."""
    units = read_units(bundle)
    return [read_spec(bundle), *(network for unit in units for network in (unit.finder, unit.reader))]


def cpu_opener(threads: int) -> Opener:
    from prego_edge.vision.inference.cpu import CpuSession

    return partial(CpuSession, threads=threads)


def tensorrt_opener(cache_dir: Path | None, on_progress: Progress | None) -> Opener:
    libraries = Libraries()
    engines = EngineCache(libraries, cache_dir or default_cache_dir(), on_progress or (lambda _: None))
    return partial(TensorRtSession, libraries, engines)


def load_lowest_precision(
    bundle: Bundle, name: BackendName, opener: Opener, wanted: str, failures: Sequence[str] = ()
) -> Recognizer:
    """Each network as the first of its variants that loads and reproduces the reference outputs."""
    spec, failed = read_spec(bundle), list(failures)
    sessions: dict[Network, Session] = {}
    chosen: dict[Network, Variant] = {}
    with ExitStack() as on_failure:
        for network in read_networks(bundle):
            session, chosen[network] = _load(bundle, network, name, opener, wanted, failed)
            sessions[network] = on_failure.enter_context(closing(session))
        classes = read_reference(bundle, spec).outputs[backend.PROBABILITIES].shape[-1]
        if classes != len(spec.steps) + 1:
            raise BackendError(f"it has {classes} classes, but {SPEC} names idle and {len(spec.steps)} steps")
        on_failure.pop_all()
    notes = [*failed, *_passed_over(spec, name, chosen[spec])]
    status = RecognizerStatus(
        backend=name,
        device=sessions[spec].device,
        precision=chosen[spec].precision,
        architecture=spec.architecture,
        degraded=bool(failed),
        notes=list(dict.fromkeys([*notes, *(note for each in sessions.values() for note in each.notes)])),
    )
    return Recognizer(spec, sessions, status)


def _load(
    bundle: Bundle, network: Network, name: BackendName, opener: Opener, wanted: str, failed: list[str]
) -> tuple[Session, Variant]:
    """What went wrong on the way is added to `failed`."""
    reference, candidates = read_reference(bundle, network), _candidates(network, name, wanted)
    if not candidates:
        raise BackendError(f"{bundle.path}: the bundle has no model for the {name} backend")
    if wanted not in ("auto", candidates[0].precision):
        failed.append(f"the bundle has no {wanted} model for the {name} backend")
    for variant in candidates:
        try:
            with ExitStack() as on_failure:
                session = on_failure.enter_context(closing(opener(bundle.file(variant.file))))
                prove(session, network, variant, reference)
                on_failure.pop_all()
            return session, variant
        except BackendError as error:
            failed.append(f"{bundle.path / variant.file}: {error}")
    raise BackendError(failed[-1])


def _passed_over(spec: RecognizerSpec, name: BackendName, chosen: Variant) -> list[str]:
    return [
        f"{variant.precision} is not used by default: it lost accuracy when it was exported"
        for variant in spec.variants
        if name in variant.backends and not variant.accurate and variant is not chosen
    ]


def _candidates(spec: Network, name: BackendName, wanted: str) -> list[Variant]:
    """From the wanted precision upwards. One that lost accuracy is used only where it is named."""
    allowed = PRECISIONS if wanted == "auto" else PRECISIONS[PRECISIONS.index(wanted) :]
    return [
        variant
        for precision in allowed
        for variant in spec.variants
        if variant.precision == precision and name in variant.backends
        if variant.accurate or precision == wanted
    ]
