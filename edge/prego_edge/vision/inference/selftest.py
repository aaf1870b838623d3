"""The tests that only real hardware can pass: each variant's parity, steadiness and speed on this machine."""

import subprocess
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import cycle, islice

import numpy as np

from prego_edge.bundle import Bundle
from prego_edge.vision.inference.backend import BackendError, Session, relative_error, run_sequence
from prego_edge.vision.inference.recognizer import Opener, read_networks
from prego_edge.vision.inference.reference import Reference, prove, read_reference
from prego_edge.vision.inference.spec import BackendName, Network, Variant

TIMED_FRAMES = 300
# The same engine on the same input may differ by no more than the order of its additions.
REPEATABLE = 1e-3


@dataclass(frozen=True)
class Result:
    passed: bool
    text: str


def try_variants(bundle: Bundle, name: BackendName, opener: Opener) -> Iterator[Result]:
    variants = ((network, variant) for network in read_networks(bundle) for variant in network.variants)
    for network, variant in variants:
        if name not in variant.backends:
            continue
        title = f"{name:8} {variant.precision}"
        try:
            yield Result(True, f"{title}  ok  {variant.file}: {_try(bundle, network, variant, opener)}")
        except BackendError as error:
            # One that lost accuracy at export is not used, so its failure here is no fault of the machine's.
            verdict = "FAILED" if variant.accurate else "not used"
            yield Result(not variant.accurate, f"{title}  {verdict}  {variant.file}: {error}")


def _try(bundle: Bundle, spec: Network, variant: Variant, opener: Opener) -> str:
    reference = read_reference(bundle, spec)
    with closing(opener(bundle.file(variant.file))) as session:
        error = prove(session, spec, variant, reference)
    started = time.perf_counter()
    with closing(opener(bundle.file(variant.file))) as session:
        load_seconds = time.perf_counter() - started
        prove(session, spec, variant, reference)
        before = run_sequence(session, reference.frames)
        median, slowest = np.percentile(_milliseconds(session, reference), [50, 99])
        session.reset()
        if relative_error(_with_dropped_frames(session, reference), before) > REPEATABLE:
            raise BackendError("a reset or a dropped frame leaves a trace in its state")
    figures = (
        f"{error:.2%} off PyTorch ({variant.tolerance:.0%} allowed), {median:.2f} ms a frame "
        f"(99th percentile {slowest:.2f}), loads in {load_seconds:.2f} s, on {session.device}"
    )
    return "; ".join([figures, *session.notes])


def _milliseconds(session: Session, reference: Reference) -> list[float]:
    times = []
    for frame in islice(cycle(reference.frames), TIMED_FRAMES):
        started = time.perf_counter()
        session.infer(frame)
        session.advance()
        times.append(1000 * (time.perf_counter() - started))
    return times


def _with_dropped_frames(session: Session, reference: Reference) -> dict[str, np.ndarray]:
    answers = []
    for frame, dropped in zip(reference.frames, reference.frames[::-1], strict=True):
        session.infer(dropped)
        answers.append(run_sequence(session, frame[None]))
    return {name: np.concatenate([answer[name] for answer in answers]) for name in answers[0]}


def power_mode() -> str:
    """A Jetson's timings mean little without it."""
    try:
        answer = subprocess.run(["nvpmodel", "-q"], capture_output=True, text=True, timeout=10, check=True)
    except (OSError, subprocess.SubprocessError):
        return "unknown"
    return " ".join(answer.stdout.split())
