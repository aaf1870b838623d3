"""Writing a network into a bundle: ONNX variants, each compared with PyTorch, and reference outputs."""

import copy
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnx import ModelProto
from torch import nn

from prego_edge.core.segmenter import IDLE
from prego_edge.errors import PregoError
from prego_edge.vision.inference import backend, cpu
from prego_edge.vision.inference.backend import Outputs, Session, relative_error, run_sequence
from prego_edge.vision.inference.cpu import CpuSession
from prego_edge.vision.inference.spec import SPEC, BackendName, Precision, RecognizerSpec, Variant
from prego_edge.vision.parts import as_idle, classes_of
from prego_export.networks.threads import cores_each, worker_threads
from prego_export.onnx import int8
from prego_export.onnx.compare import (
    MAX_ACCURACY_LOSS,
    THOROUGHLY,
    Comparison,
    Decide,
    Extent,
    Samples,
    compare,
)
from prego_export.onnx.fp16 import to_fp16
from prego_export.onnx.trace import TorchSession, trace
from prego_export.progress import console

CALIBRATION_FRAMES = 48
REFERENCE_FRAMES = 12
MAX_FP32_ERROR = 1e-3
# Another processor rounds differently, and TensorRT multiplies FP32 with 10-bit mantissas.
LEAST_TOLERANCE = {"fp32": 0.02, "fp16": 0.05, "int8": 0.1}
TOLERANCE_MARGIN = 3
MOST_TOLERANCE = 0.5
# Runs Q/DQ as it is written, as TensorRT must, and not as ONNX Runtime would rewrite it.
LITERAL_QDQ = cpu.SETTINGS | {"session.disable_quant_qdq": "1"}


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
    compared: Extent = THOROUGHLY,
    *,
    trial: bool = False,
    part_only: Collection[str] = (),
) -> RecognizerSpec:
    """Fill the folder `draft`, and return `spec` with its variants.

    `network` maps (frame, state) to (probabilities, novelty, next state), and has `initial_state()`.
    A `trial` export serves a measurement on this machine and is never shipped: it has CPU files only.
    The station takes the motions of the `part_only` steps for idle, so a variant may confuse those.
    """
    is_part_only = classes_of(part_only, spec.steps)
    if samples.labels is not None:
        samples = Samples(samples.inputs, np.where(is_part_only[samples.labels], IDLE, samples.labels))
    decide = partial(_classes, is_part_only)
    variants = export_network(network, draft / spec.reference, samples, decide, compared, trial=trial)
    spec = spec.model_copy(update={"variants": variants})
    (draft / SPEC).write_text(spec.model_dump_json(indent=2), encoding="utf-8")
    return spec


def export_network(
    network: nn.Module,
    reference_file: Path,
    samples: Samples,
    decide: Decide,
    compared: Extent,
    *,
    trial: bool,
) -> tuple[Variant, ...]:
    """Write NAME.reference.npz and each variant, and compare what `decide` makes of their outputs."""
    example, name = samples.spread(1)[0], reference_file.name.removesuffix(".reference.npz")
    pytorch = TorchSession(copy.deepcopy(network).cpu(), example)
    recipes = [recipe for recipe in RECIPES if "cpu" in recipe.backends or not trial]
    files = [reference_file.with_name(f"{name}.{recipe.suffix}") for recipe in recipes]
    model = trace(pytorch, example)
    calibration_frames = samples.spread(CALIBRATION_FRAMES)
    reference_frames, threads = samples.spread(REFERENCE_FRAMES), cores_each(len(recipes) + 1)

    def written(recipe: Recipe, file: Path) -> Session:
        onnx.save(recipe.convert(model, calibration_frames), file)
        return CpuSession(file, threads, recipe.settings)

    with worker_threads(len(recipes) + 1) as pool:
        sessions = list(pool.map(written, recipes, files))
        reference, *reproduced = pool.map(
            lambda each: run_sequence(each, reference_frames), (pytorch, *sessions)
        )
    stored: dict[str, Any] = {backend.FRAME: reference_frames, **reference}
    np.savez_compressed(reference_file, **stored)

    comparisons = compare(pytorch, sessions, samples, decide, compared)
    _require_faithful(comparisons[0].found, comparisons[0].expected)
    variants = tuple(
        _judge(recipe, file, comparison, decide, samples, relative_error(short, reference))
        for recipe, file, comparison, short in zip(recipes, files, comparisons, reproduced, strict=True)
    )
    if not trial:
        console.print(*_describe(name, variants), sep="\n")
    return variants


def _classes(is_part_only: np.ndarray, outputs: Outputs) -> np.ndarray:
    """-1 where the work seems not to be in the picture."""
    classes = as_idle(outputs[backend.PROBABILITIES], is_part_only).argmax(axis=1)
    is_elsewhere = outputs[backend.NOVELTY][:, 1] > 0.5 if backend.NOVELTY in outputs else False
    return np.where(is_elsewhere, -1, classes)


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
    comparison: Comparison,
    decide: Decide,
    samples: Samples,
    reference_error: float,
) -> Variant:
    found, expected = comparison.found, comparison.expected
    labels = None if samples.labels is None else np.asarray(samples.labels)[comparison.places]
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


def _describe(name: str, variants: Sequence[Variant]) -> Iterator[str]:
    worst = min(variants, key=lambda each: (not each.accurate, each.agreement, -each.frames))
    yield f"As ONNX, {name} agrees with PyTorch on at least {worst.agreement:.1%} of {worst.frames:,} frames."
    for variant in (each for each in variants if not each.accurate):
        yield f"{variant.file} agrees on only {variant.agreement:.1%}, so it is not used by default."
