"""Checks of the recognizer and the language model."""

import statistics
import time
from collections.abc import Iterator
from contextlib import closing
from itertools import cycle, islice

from prego_edge.anticipate.local import free_memory
from prego_edge.anticipate.model import LlmStatus
from prego_edge.anticipate.open import open_anticipator
from prego_edge.bundle import Bundle
from prego_edge.config import Config
from prego_edge.core.anticipation import Situation
from prego_edge.core.graph.rules import Rules
from prego_edge.daemon.loading import LoadedBundle
from prego_edge.doctor.findings import Finding, fail, ok, warn
from prego_edge.errors import PregoError
from prego_edge.system.board import JETSON_RELEASE
from prego_edge.system.files import MIB
from prego_edge.vision.inference.recognizer import read_reference

TIMED_FRAMES = 20
# The share of a frame's interval that recognition may take before any hiccup drops a frame.
COMFORTABLE_LOAD = 0.7
LLM_FIX = (
    "a GGUF needs a package built with --llama-wheel, and memory: else use a smaller model or llm.context, "
    "or llm.endpoint with the right url and key"
)


def check_parity(loaded: LoadedBundle) -> Iterator[Finding]:
    """Loading a recognizer is what proves it against the bundle's reference outputs."""
    status = loaded.recognizer.status()
    text = f"{status.backend} {status.precision} on {status.device} matches the reference outputs"
    if status.degraded:
        fix = "run prego-edge selftest on the bundle, and set inference.precision to one that passes"
        yield warn(f"{text}, but is not the first choice: {'; '.join(status.notes)}", fix)
    else:
        yield ok(text)


def check_speed(loaded: LoadedBundle) -> Iterator[Finding]:
    recognizer, times = loaded.recognizer, []
    for frame in islice(cycle(read_reference(loaded.bundle, recognizer.spec).frames), TIMED_FRAMES):
        recognizer.recognize(frame)
        times.append(recognizer.status().inference_ms or 0)
    taken, allowed = statistics.median(times), 1000 / recognizer.spec.sampling.rate
    text = f"{taken:.3g} ms a frame, and a frame comes every {allowed:.0f} ms"
    fix = (
        "use TensorRT, more inference.threads or a higher power mode (nvpmodel), or teach a smaller backbone"
    )
    if taken > allowed:
        yield fail(text, fix)
    else:
        yield warn(text, fix) if taken > COMFORTABLE_LOAD * allowed else ok(text)


def check_llm(config: Config, rules: Rules, bundle: Bundle) -> Iterator[Finding]:
    if config.llm is None:
        yield ok("none configured: the task graph judges alone")
        return
    try:
        with closing(open_anticipator(config.llm, rules, bundle, wait=True)) as model:
            began = time.monotonic()
            model.answer(Situation(rules.runs[0].procedure if rules.runs else None, None, ()))
            yield from _judge_llm(model.status(), time.monotonic() - began)
    except PregoError as error:
        yield fail(error, LLM_FIX)


def _judge_llm(status: LlmStatus, seconds: float) -> Iterator[Finding]:
    text = f"{status.model} ({status.device}) answered in {seconds:.1f} s"
    if status.memory_mib:
        text += f"; it needs {status.memory_mib} MiB, and {free_memory() // MIB} MiB are left beside it"
    if status.device == "cpu" and JETSON_RELEASE.exists():
        yield warn(text, "for the GPU, package a wheel made by /opt/prego/bin/build-llama-wheel")
    else:
        yield ok(text)
