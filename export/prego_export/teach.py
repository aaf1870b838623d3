"""From a folder of labelled runs to a bundle: one fit that holds runs out, and a final one on them all."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from prego_edge.bundle import writing_bundle
from prego_edge.bundle.rules import CHECKS
from prego_edge.core.segmenter import IDLE
from prego_export.labels import Recording, read_recordings
from prego_export.labels.chapters import join_recordings
from prego_export.labels.folder import staged_mistakes
from prego_export.networks.recognizer import Network
from prego_export.onnx.export import COMPARED_FRAMES, FEW_FRAMES, Samples, export_recognizer
from prego_export.parts.pictures import write_step_pictures
from prego_export.parts.unit import all_leave_parts, export_units, find_units
from prego_export.procedure import write_procedure
from prego_export.procedure.false_alarm_estimate import advice
from prego_export.procedure.write import renew_notes
from prego_export.progress import console, warning
from prego_export.rehearsal import rehearse
from prego_export.training.backbone import fit_backbone
from prego_export.training.footage import Footage
from prego_export.training.head import fit_head
from prego_export.training.loop import repeatable_device
from prego_export.training.mirror import Mirror
from prego_export.training.plan import Options, choose_held_out, count_updates, design
from prego_export.training.training_set import TrainingSet

__all__ = ["Options", "teach"]

FIRST_FIT = 0.6  # its share of the updates; the final fit goes on from there
MOTION_BESIDE_PARTS = 0.2  # where every step has a place: enough to see whether its motion tells too
LEAST_IDLE = 2.0  # seconds


def teach(folder: Path, bundle: Path, options: Options | None = None) -> None:
    options = options or Options()
    files = read_recordings(folder, options.feature_rate)
    with tempfile.TemporaryDirectory() as scratch:
        _teach(join_recordings(files, Path(scratch)), folder, bundle, options)


def _teach(recordings: list[Recording], folder: Path, bundle: Path, options: Options) -> None:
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
        units = find_units(recordings, options.backbone) if options.parts and spec.input == "video" else []

        share, random = FIRST_FIT if held_out else 1, np.random.default_rng(options.seed)
        motion_share = MOTION_BESIDE_PARTS if all_leave_parts(units, runs) else share
        first = TrainingSet(footage, held_out, max(2, round(motion_share * updates)), Mirror(), random)
        _fit(network, first)
        for unit in units:
            unit.fit({recordings[run] for run in held_out}, share * options.effort, random)
        checks, findings = rehearse(network, first, units, rules, draft, staged_mistakes(folder))

        units = [unit for unit in units if unit.spec.procedure in checks.procedures]
        if findings.needs_motion and first.updates < updates:
            _fit(network, replace(first, held_out=set(), updates=updates - first.updates))
        for unit in units if held_out else ():
            unit.fit((), (1 - share) * options.effort, random)
        compared = COMPARED_FRAMES if findings.needs_motion else FEW_FRAMES
        export_recognizer(network, draft, spec, Samples(footage, footage.labels), compared)
        if export_units(units, draft):
            (draft / CHECKS).write_text(checks.model_dump_json(indent=2), encoding="utf-8")
            renew_notes(draft, rules := rules.with_checks(checks))
            write_step_pictures(draft, steps, (unit.examples for unit in units))
    console.print(findings.evidence())
    print(*advice(rules), sep="\n")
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
