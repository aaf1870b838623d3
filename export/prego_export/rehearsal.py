"""The first fit, tried as a station would run it: for its limits, its evidence and its report."""

import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

from prego_edge.bundle import seal
from prego_edge.core.graph.rules import Rules
from prego_edge.core.places import PartChecks
from prego_edge.system.files import scratch_beside
from prego_edge.vision.frames import Frame
from prego_edge.vision.inference.recognizer import InferenceSettings, Recognizer, load_recognizer
from prego_edge.vision.motion import CALIBRATION, MotionReader
from prego_edge.vision.parts import PartReader, open_tracker
from prego_edge.vision.perception import Perception
from prego_edge.vision.unit.spec import UnitSpec
from prego_edge.vision.video import read_frames
from prego_export.labels import Recording
from prego_export.networks.recognizer import Network
from prego_export.networks.threads import cores
from prego_export.onnx.compare import BRIEFLY, Samples
from prego_export.onnx.export import export_recognizer
from prego_export.parts.evidence import choose_checks, read_runs
from prego_export.parts.unit import SAMPLING, TaughtUnit, export_units
from prego_export.report import Findings, Trial, TriedUnit, reliable_motions, write_report
from prego_export.stored_video import StoredVideo
from prego_export.training.calibrate import calibrate
from prego_export.training.training_set import TrainingSet


def rehearse(
    network: Network,
    training: TrainingSet,
    units: Sequence[TaughtUnit],
    rules: Rules,
    draft: Path,
    staged: Sequence[Path],
) -> tuple[PartChecks, Findings]:
    """Writes the calibration and the report into `draft`."""
    footage, held_out, recordings = training.footage, training.held_out, training.footage.recordings
    runs = [each for each in recordings if not each.is_clip]
    with ExitStack() as stack:
        with scratch_beside(draft) as scratch:
            samples = Samples(footage, footage.labels)
            placed = {each.place.step for unit in units for each in unit.spec.places}
            export_recognizer(network, scratch, footage.spec, samples, BRIEFLY, trial=True, part_only=placed)
            specs = export_units(units, scratch, trial=True)
            recognizer = load_recognizer(seal(scratch), InferenceSettings(backend="cpu", threads=cores()))
        stack.enter_context(closing(recognizer))
        calibration = calibrate(recognizer, footage, held_out or range(len(recordings)))
        (draft / CALIBRATION).write_text(calibration.model_dump_json(), encoding="utf-8")
        motion = MotionReader(recognizer, calibration)
        trial = Trial(
            fit=_name_fit(len(runs), len(held_out), recognizer.status().precision),
            perception=Perception(motion),
            held_out={recordings[run]: footage.frames[recordings[run]] for run in sorted(held_out)},
            trained_on=[each for run, each in enumerate(runs) if run not in held_out],
            staged=staged,
        )
        if units:
            store = stack.enter_context(tempfile.TemporaryFile(dir=draft.parent))
            videos = {each: StoredVideo(read_frames(each.video, SAMPLING), store) for each in trial.held_out}
            reliable = reliable_motions(trial, rules)
            tried = [
                _try_unit(recognizer, *pair, videos, reliable) for pair in zip(units, specs, strict=True)
            ]
            if tried := [each for each in tried if each.checks]:
                rules = rules.with_checks(
                    PartChecks(procedures={each.spec.procedure: each.checks for each in tried})
                )
                parts = PartReader(recognizer, [each.spec for each in tried], rules)
                trial = replace(trial, perception=Perception(motion, parts), held_out=videos, units=tried)
        return rules.checks, write_report(draft, rules, trial)


def _try_unit(
    recognizer: Recognizer,
    unit: TaughtUnit,
    spec: UnitSpec,
    held_out: Mapping[Recording, Sequence[Frame]],
    reliable_motions: set[str],
) -> TriedUnit:
    """With no run held out, a taught one at least shows whether the places can be read at all."""
    runs = [(each.run, frames) for each, frames in held_out.items() if each in unit.recordings]
    first = unit.recordings[0]
    readings = read_runs(
        open_tracker(recognizer, [spec]), runs or [(first.run, read_frames(first.video, SAMPLING))]
    )
    return TriedUnit(
        spec, unit.examples, choose_checks(spec, readings, reliable_motions), readings if runs else {}
    )


def _name_fit(runs: int, held_out: int, precision: str) -> str:
    if not held_out:
        return "Training needed every run, so nothing was measured on video that is new to the bundle."
    return (
        f"A first version was trained on {runs - held_out} of {runs} runs, and tested on the rest, as "
        f"{precision.upper()} on the CPU. Those runs also set its limits, so expect less on the line. "
        "The bundle was then trained further, on all runs."
    )
