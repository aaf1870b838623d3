"""Writing a network into a bundle: ONNX variants, each compared with PyTorch, and reference outputs."""

import copy
import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnx import ModelProto
from torch import nn

from prego_edge.errors import PregoError
from prego_edge.vision.inference import backend, cpu
from prego_edge.vision.inference.backend import Outputs, Session, relative_error, run_sequence
from prego_edge.vision.inference.cpu import CpuSession
from prego_edge.vision.inference.spec import SPEC, BackendName, Precision, RecognizerSpec, Variant
from prego_export.onnx import int8
from prego_export.onnx.fp16 import to_fp16
from prego_export.onnx.trace import TorchSession, trace
from prego_export.progress import console, track

COMPARED_FRAMES = 2000
FEW_FRAMES = 200
STRETCH = 50
CALIBRATION_FRAMES = 48
REFERENCE_FRAMES = 12
MAX_ACCURACY_LOSS = 0.01
MAX_FP32_ERROR = 1e-3
# Another processor rounds differently, and TensorRT multiplies FP32 with 10-bit mantissas.
LEAST_TOLERANCE = {"fp32": 0.02, "fp16": 0.05, "int8": 0.1}
TOLERANCE_MARGIN = 3
MOST_TOLERANCE = 0.5
# Runs Q/DQ as it is written, as TensorRT must, and not as ONNX Runtime would rewrite it.
LITERAL_QDQ = cpu.SETTINGS | {"session.disable_quant_qdq": "1"}

Decide = Callable[[Outputs], np.ndarray]  # the decisions for each frame


@dataclass(frozen=True)
class Samples:
    """Real inputs in the order of time: uint8 frames [H, W, 3] in BGR, or rows of features."""

    inputs: Sequence[np.ndarray] | np.ndarray
    labels: Sequence[int] | np.ndarray | None = None  # each input's true class

    def take(self, places: np.ndarray) -> np.ndarray:
        inputs = np.stack([self.inputs[place] for place in places])
        return inputs if inputs.dtype == np.uint8 else inputs.astype(np.float32)

    def spread(self, count: int) -> np.ndarray:
        return self.take(((np.arange(count) + 0.5) * len(self.inputs) / count).astype(int))


@dataclass(frozen=True)
class Recipe:
    suffix: str
    precision: Precision
    backends: tuple[BackendName, ...]
    convert: Callable[[ModelProto, np.ndarray], ModelProto]

    @property
    def settings(self) -> dict[str, str]:
        """How ONNX Runtime runs the file for the comparison."""
        return cpu.SETTINGS if "cpu" in self.backends else LITERAL_QDQ


RECIPES = (
    Recipe("fp32.onnx", "fp32", ("tensorrt", "cpu"), lambda model, _: model),
    Recipe("fp16.onnx", "fp16", ("tensorrt",), lambda model, _: to_fp16(model)),
    Recipe("int8.onnx", "int8", ("tensorrt",), int8.to_tensorrt_int8),
    Recipe("int8-cpu.onnx", "int8", ("cpu",), int8.to_cpu_int8),
)


def export_recognizer(
    network: nn.Module,
    draft: Path,
    spec: RecognizerSpec,
    samples: Samples,
    compared: int = COMPARED_FRAMES,
    *,
    trial: bool = False,
) -> RecognizerSpec:
    """Fill the folder `draft`, and return `spec` with its variants.

    `network` maps (frame, state) to (probabilities, novelty, next state), and has `initial_state()`.
    A `trial` export serves a measurement on this machine and is never shipped: it has CPU files only.
    """
    variants = export_network(network, draft / spec.reference, samples, _classes, compared, trial=trial)
    spec = spec.model_copy(update={"variants": variants})
    (draft / SPEC).write_text(spec.model_dump_json(indent=2), encoding="utf-8")
    return spec


def export_network(
    network: nn.Module, reference_file: Path, samples: Samples, decide: Decide, compared: int, *, trial: bool
) -> tuple[Variant, ...]:
    """Write NAME.reference.npz and each variant, and compare what `decide` makes of their outputs."""
    example, name = samples.spread(1)[0], reference_file.name.removesuffix(".reference.npz")
    pytorch = TorchSession(copy.deepcopy(network).cpu(), example)
    recipes = [recipe for recipe in RECIPES if "cpu" in recipe.backends or not trial]
    files = [reference_file.with_name(f"{name}.{recipe.suffix}") for recipe in recipes]
    model = trace(pytorch, example)
    calibration_frames = samples.spread(CALIBRATION_FRAMES)
    for recipe, file in zip(recipes, files, strict=True):
        onnx.save(recipe.convert(model, calibration_frames), file)
    threads = _threads_each(len(recipes) + 1)
    sessions: list[Session] = [pytorch]
    sessions += [
        CpuSession(file, threads, recipe.settings) for recipe, file in zip(recipes, files, strict=True)
    ]

    reference_frames = samples.spread(REFERENCE_FRAMES)
    reference, *reproduced = (run_sequence(session, reference_frames) for session in sessions)
    stored: dict[str, Any] = {backend.FRAME: reference_frames, **reference}
    np.savez_compressed(reference_file, **stored)

    stretches = _stretches(len(samples.inputs), compared)
    expected, *found = _run_side_by_side(sessions, samples, stretches)
    _require_faithful(found[0], expected)
    labels = None if samples.labels is None else np.asarray(samples.labels)[stretches.ravel()]
    variants = tuple(
        _judge(recipe, file, outputs, expected, decide, labels, relative_error(short, reference))
        for recipe, file, outputs, short in zip(recipes, files, found, reproduced, strict=True)
    )
    if not trial:
        for variant in variants:
            console.print(_describe(variant))
    return variants


def _classes(outputs: Outputs) -> np.ndarray:
    return outputs[backend.PROBABILITIES].argmax(axis=1)


def _stretches(available: int, wanted: int) -> np.ndarray:
    """Rows of consecutive places, spread over the samples. Too few samples are played again."""
    count = math.ceil(wanted / STRETCH)
    starts = np.arange(count) * max(STRETCH, available // count)
    return (starts[:, None] + np.arange(STRETCH)) % available


def _threads_each(sessions: int) -> int:
    """A frame is too little work to share well, so the cores go to the sessions first."""
    return max(1, torch.get_num_threads() // sessions)


def _run_side_by_side(sessions: list[Session], samples: Samples, stretches: np.ndarray) -> list[Outputs]:
    """Each session's outputs over all stretches, with its state never reset."""
    for session in sessions:
        session.reset()
    threads, share = torch.get_num_threads(), _threads_each(len(sessions))
    pool = ThreadPoolExecutor(min(len(sessions), threads), initializer=lambda: torch.set_num_threads(share))
    try:
        answers = [
            list(pool.map(run_sequence, sessions, [samples.take(places)] * len(sessions)))
            for places in track(stretches, "Comparing ONNX with PyTorch")
        ]
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)
    return [
        {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        for parts in zip(*answers, strict=True)
    ]


def _require_faithful(fp32: Outputs, expected: Outputs) -> None:
    if not all(np.isfinite(values).all() for values in expected.values()):
        raise PregoError("the network answers NaN or infinity on the samples, so it cannot be exported")
    error = relative_error(fp32, expected)
    if error > MAX_FP32_ERROR:
        raise PregoError(
            f"the FP32 export is {error:.2%} off PyTorch {torch.__version__}; try another release"
        )


def _judge(
    recipe: Recipe,
    file: Path,
    found: Outputs,
    expected: Outputs,
    decide: Decide,
    labels: np.ndarray | None,
    reference_error: float,
) -> Variant:
    ours, theirs = decide(found), decide(expected)
    truth = theirs if labels is None else labels
    loss = round(float(np.mean(theirs == truth) - np.mean(ours == truth)), 6)
    # Disagreement that happens to cost no accuracy on these frames, or a NaN, is no less a broken model.
    is_close = max(relative_error(found, expected), reference_error) <= MOST_TOLERANCE
    tolerance = max(LEAST_TOLERANCE[recipe.precision], TOLERANCE_MARGIN * reference_error)
    return Variant(
        file=file.name,
        precision=recipe.precision,
        backends=recipe.backends,
        frames=len(ours),
        agreement=float(np.mean(ours == theirs)),
        accuracy=None if labels is None else float(np.mean(ours == labels)),
        accuracy_loss=loss,
        accurate=loss <= MAX_ACCURACY_LOSS and is_close,
        tolerance=min(tolerance, MOST_TOLERANCE),
    )


def _describe(variant: Variant) -> str:
    agreement = f"{variant.file}: agrees with PyTorch on {variant.agreement:.1%} of {variant.frames:,} frames"
    return agreement if variant.accurate else f"{agreement}; it loses accuracy, so it is not used by default"
