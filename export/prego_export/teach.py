"""From a folder of labelled runs to a bundle: one fit that holds runs out, and a final one on them all."""

import tempfile
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from prego_edge.bundle import seal, writing_bundle
from prego_edge.core.graph.rules import Rules
from prego_edge.core.segmenter import IDLE
from prego_edge.system.files import scratch_beside
from prego_edge.vision.inference.recognizer import InferenceSettings, load_recognizer
from prego_edge.vision.motion import CALIBRATION, MotionReader
from prego_edge.vision.perception import Perception
from prego_export.labels import read_recordings
from prego_export.labels.folder import staged_mistakes
from prego_export.networks.recognizer import Network
from prego_export.onnx.export import Samples, export_recognizer
from prego_export.procedure import write_procedure
from prego_export.procedure.false_alarm_estimate import false_alarm_estimate
from prego_export.progress import console, warning
from prego_export.report import Findings, Trial, write_report
from prego_export.training.backbone import fit_backbone
from prego_export.training.calibrate import calibrate
from prego_export.training.footage import Footage
from prego_export.training.head import fit_head
from prego_export.training.loop import repeatable_device
from prego_export.training.mirror import Mirror
from prego_export.training.plan import Options, choose_held_out, count_updates, design
from prego_export.training.training_set import TrainingSet

__all__ = ["Options", "teach"]

FIRST_FIT = 0.6  # its share of the updates; the final fit goes on from there
LEAST_IDLE = 2.0  # seconds


def teach(folder: Path, bundle: Path, options: Options | None = None) -> None:
    options = options or Options()
    recordings = read_recordings(folder, options.feature_rate)
    runs = [recording.run for recording in recordings]
    steps = list(dict.fromkeys(name for run in runs for name in run.names))
    updates = count_updates(sum(recording.duration for recording in recordings), options.effort)
    held_out = choose_held_out(runs)

    with writing_bundle(bundle) as draft, tempfile.TemporaryFile(dir=draft.parent) as store:
        rules = write_procedure(
            draft, runs, alarm_budget=options.alarm_budget, previous=bundle, recognized_steps=steps
        )
        network, spec = design(steps, recordings[0].video, options)
        footage = Footage(recordings, spec, store)
        _warn_without_idle(footage, folder)

        first_updates = round(FIRST_FIT * updates) if held_out else updates
        first = TrainingSet(footage, held_out, first_updates, Mirror(), np.random.default_rng(options.seed))
        _fit(network, first)
        findings = _calibrate_and_report(network, first, rules, draft, staged_mistakes(folder))
        if held_out:
            _fit(network, replace(first, held_out=set(), updates=updates - first_updates))
        export_recognizer(network, draft, spec, Samples(footage, footage.labels))
    print(*false_alarm_estimate(rules), sep="\n")
    for doubt in findings.doubts():
        warning(doubt)
    console.print(f"Wrote {bundle}, revision {rules.revision}. Read {bundle / 'report.html'} next.")


def _warn_without_idle(footage: Footage, folder: Path) -> None:
    if sum(len(each.indexes) for each in footage.stretches if each.label == IDLE) < LEAST_IDLE * footage.rate:
        warning(
            f"{folder}: the runs have no idle time, so a pause at the bench can pass for a step or an "
            "unknown action; record some rest between the steps, and leave it without a label"
        )


def _fit(network: Network, training: TrainingSet) -> None:
    device, runs = repeatable_device(), len(training.footage.recordings)
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else "CPU"
    used = runs - len(training.held_out)
    console.print(f"Fitting to {used} of {runs} runs, in {training.updates:,} updates on the {name}.")
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    fit_backbone(network, training)
    fit_head(network, training)


def _calibrate_and_report(
    network: Network, training: TrainingSet, rules: Rules, draft: Path, staged: Sequence[Path]
) -> Findings:
    """Both are measured on an export, as a station would run it."""
    footage, held_out, recordings = training.footage, training.held_out, training.footage.recordings
    with scratch_beside(draft) as scratch:
        export_recognizer(network, scratch, footage.spec, Samples(footage, footage.labels), trial=True)
        recognizer = load_recognizer(seal(scratch), InferenceSettings(backend="cpu"))
    with closing(recognizer):
        calibration = calibrate(recognizer, footage, held_out or range(len(recordings)))
        (draft / CALIBRATION).write_text(calibration.model_dump_json(), encoding="utf-8")
        trial = Trial(
            fit=_name_fit(len(recordings), len(held_out), recognizer.status().precision),
            perception=Perception(MotionReader(recognizer, calibration)),
            sampling=footage.spec.source_sampling,
            held_out={recordings[run]: footage.frames[recordings[run]] for run in sorted(held_out)},
            trained_on=[recording for run, recording in enumerate(recordings) if run not in held_out],
            staged=staged,
        )
        return write_report(draft, rules, trial)


def _name_fit(runs: int, held_out: int, precision: str) -> str:
    if not held_out:
        return "No run could be held out, so nothing was measured on footage that is new to the recognizer."
    return (
        f"Measured on the first fit, as {precision.upper()} on the CPU. It was trained on "
        f"{runs - held_out} of {runs} runs, and the rest also set its hold times and limits. "
        "The bundle holds the final fit, which went on from there with all runs."
    )
