"""From a folder of labelled runs to a bundle: one fit that holds runs out, and a final one on them all."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from prego_edge.bundle import writing_bundle
from prego_edge.bundle.rules import CHECKS
from prego_edge.core.graph.rules import Rules
from prego_edge.core.segmenter import IDLE
from prego_edge.vision.parts import known_by_part_alone
from prego_export.labels import read_recordings
from prego_export.labels.chapters import join_recordings
from prego_export.labels.clips import read_alarms, read_step_clips
from prego_export.labels.folder import staged_mistakes
from prego_export.onnx.compare import BRIEFLY, UNTIL_SURE, Samples
from prego_export.onnx.export import export_recognizer
from prego_export.parts.pictures import write_step_pictures
from prego_export.parts.unit import all_leave_parts, export_units
from prego_export.procedure import write_procedure
from prego_export.procedure.false_alarm_estimate import advice
from prego_export.procedure.write import renew_notes
from prego_export.progress import console, warning
from prego_export.rehearsal import rehearse
from prego_export.reteaching.fits import MotionFits, fit_unit
from prego_export.reteaching.material import Material
from prego_export.reteaching.memory import Memory
from prego_export.reteaching.units import find_units
from prego_export.training.footage import Footage
from prego_export.training.plan import Options, count_updates, design

__all__ = ["Options", "teach"]

FIRST_FIT = 0.6  # its share of the updates; the final fit goes on from there
MOTION_BESIDE_PARTS = 0.2  # where every step has a place: enough to see whether its motion tells too
LEAST_IDLE = 2.0  # seconds


def teach(folder: Path, bundle: Path, options: Options | None = None) -> None:
    options = options or Options()
    files = read_recordings(folder, options.feature_rate)
    clips = read_step_clips(folder, files, options.feature_rate)
    false_alarms = [each for each in read_alarms(folder) if each.review.mark == "false"]
    with tempfile.TemporaryDirectory() as scratch:
        _teach(Material(join_recordings(files, Path(scratch)), clips, false_alarms), folder, bundle, options)


def _teach(material: Material, folder: Path, bundle: Path, options: Options) -> None:
    runs, steps = [each.run for each in material.runs], material.steps
    updates = count_updates(sum(each.duration for each in material.recordings), options.effort)

    with writing_bundle(bundle) as draft, tempfile.TemporaryFile(dir=draft.parent) as store:
        rules = write_procedure(
            draft,
            runs,
            alarm_budget=options.alarm_budget,
            previous=bundle,
            recognized_steps=steps,
            added=material.added_steps,
        )
        network, spec = design(steps, material.runs[0].video, options)
        memory = Memory(bundle, material, options)
        footage = Footage(material.recordings, spec, store)
        _warn_without_idle(footage, folder)
        units = find_units(memory, options.backbone) if options.parts and spec.input == "video" else []

        held_out, random = memory.held_out, np.random.default_rng(options.seed)
        share = FIRST_FIT if held_out else 1
        is_all_parts = all_leave_parts(units, [each.run for each in material.recordings])
        motion = MotionFits(network, footage, updates, memory, random)
        first_updates = max(2, round((MOTION_BESIDE_PARTS if is_all_parts else share) * updates))
        first = motion.fit("first", held_out, first_updates, is_needed=not is_all_parts)
        for unit in units:
            fit_unit(
                unit, "first", {material.runs[run] for run in held_out}, share, options.effort, memory, random
            )
        checks, findings = rehearse(network, first, units, rules, draft, staged_mistakes(folder))

        units = [unit for unit in units if unit.spec.procedure in checks.procedures]
        if findings.needs_motion:
            motion.fit("final", set(), updates)
        for unit in units if held_out else ():
            fit_unit(unit, "final", (), 1 - share, options.effort, memory, random)
        compared = UNTIL_SURE if findings.needs_motion else BRIEFLY
        samples, part_only = Samples(footage, footage.labels), known_by_part_alone(rules.with_checks(checks))
        export_recognizer(network, draft, spec, samples, compared, part_only=part_only)
        if export_units(units, draft):
            (draft / CHECKS).write_text(checks.model_dump_json(indent=2), encoding="utf-8")
            renew_notes(draft, rules := rules.with_checks(checks))
            write_step_pictures(draft, steps, (unit.examples for unit in units))
    memory.save(motion.mirrored, motion.updates)
    console.print(findings.evidence())
    print(*advice(rules), sep="\n")
    for doubt in (*findings.doubts(), *_unordered(material, rules)):
        warning(doubt)
    console.print(f"Wrote {bundle}, revision {rules.revision}. Read {bundle / 'report.html'} next.")


def _unordered(material: Material, rules: Rules) -> Iterator[str]:
    for procedure, step in material.added_steps:
        if not rules.procedures[procedure].stated.steps[step].has_rules:
            yield (
                f"clips do not show when '{step}' is due, so any time will do; "
                "state its `after` in procedure.yaml"
            )


def _warn_without_idle(footage: Footage, folder: Path) -> None:
    if sum(len(each.indexes) for each in footage.stretches if each.label == IDLE) < LEAST_IDLE * footage.rate:
        warning(
            f"{folder}: the runs have no idle time, so a pause at the bench can pass for a step or an "
            "unknown action; record some rest between the steps, and leave it without a label"
        )
