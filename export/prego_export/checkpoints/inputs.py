"""What a checkpoint does not carry: the names of its classes, and inputs to calibrate and check it on."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter

from prego_edge.core.names import means_idle
from prego_edge.core.runs import MAX_NAME, Name
from prego_edge.errors import PregoError
from prego_edge.system.files import MIB, read_text
from prego_edge.vision.features import open_features, read_features
from prego_edge.vision.frames import Frame
from prego_edge.vision.inference.spec import RecognizerSpec
from prego_edge.vision.video import VIDEO_SUFFIXES, read_frames, video_duration
from prego_export.labels import Recording, read_recordings
from prego_export.labels.folder import correct_runs
from prego_export.labels.pairing import Pairing
from prego_export.onnx.compare import STRETCH, THOROUGHLY, Samples
from prego_export.progress import track, warning
from prego_export.training.footage import labels_at

NUMBERED = re.compile(r"(\d+)[\s,;:]+(.+)")
NAME: TypeAdapter[str] = TypeAdapter(Name)  # spelt as in a run file


def read_classes(path: Path, count: int) -> list[str | None]:
    """Each class's step, or None for idle. One name a line, numbered or not; class 0 may be left out."""
    lines = [line.strip() for line in read_text(path, MIB).splitlines() if line.strip()]
    numbered = {int(match[1]): match[2] for line in lines if (match := NUMBERED.fullmatch(line))}
    names = [numbered[number] for number in sorted(numbered)] if len(numbered) == len(lines) else lines
    if len(names) not in (count, count - 1):
        raise PregoError(f"{path}: names {len(names)} classes, but the checkpoint has {count}")
    if names is not lines and sorted(numbered) != list(range(count - len(names), count)):
        raise PregoError(f"{path}: its numbers must end at {count - 1} and leave no gap")
    if any(len(name) > MAX_NAME for name in names):
        raise PregoError(f"{path}: it must name no step of over {MAX_NAME} characters")
    classes = [None] * (count - len(names)) + [
        None if means_idle(name) else NAME.validate_python(name) for name in names
    ]
    for step, times in Counter(classes).items():
        if times > 1:
            raise PregoError(
                f"{path}: {times} classes are {repr(step) if step else 'idle'}; each needs its own name"
            )
    if not any(classes):
        raise PregoError(f"{path}: it must name a step")
    if None not in classes:
        warning(f"{path}: no class is named idle, background or SIL, so every frame will show some step")
    return classes


def sample_files(path: Path, *, features: bool) -> list[Path]:
    """The file, or those of a folder that `teach` would take."""
    suffixes = (".npy",) if features else VIDEO_SUFFIXES
    path.stat()
    files = correct_runs(path, suffixes, warn=lambda _: None) if path.is_dir() else [path]
    if found := [file for file in files if file.suffix.lower() in suffixes]:
        return found
    raise PregoError(f"{path}: expected samples that end in {', '.join(sorted(suffixes))}")


def read_samples(path: Path, spec: RecognizerSpec) -> Samples:
    """Stretches spread over a file, or over a folder of them, with their classes if they have label files."""
    is_features = spec.input == "features"
    files = sample_files(path, features=is_features)
    pairing = Pairing(files if path.is_dir() else [])
    is_labelled = any(pairing.label_file(file, [".csv"]) for file in files)
    recordings = read_recordings(path, spec.sampling.rate if is_features else None) if is_labelled else []
    labelled = {recording.video: recording for recording in recordings}
    total = sum(
        len(open_features(file)) if is_features else video_duration(file) * spec.sampling.rate
        for file in files
    )
    # Only about as many frames as the check needs are held, however long the samples are.
    share = min(1.0, (THOROUGHLY.most + STRETCH) / max(total, 1))
    inputs: list[np.ndarray] = []
    labels: list[int] = []
    for count, (file, frame) in enumerate(track(_frames(files, spec), "Reading the samples", total)):
        stretch = count // STRETCH
        if math.ceil((stretch + 1) * share) == math.ceil(stretch * share):
            continue
        if not np.isfinite(frame.image).all():
            raise PregoError(f"{file}: row {round(frame.at * spec.sampling.rate)} holds NaN or infinity")
        inputs.append(frame.image.copy())
        if labelled:
            labels.append(_label(labelled[file], frame.at, spec))
    return Samples(inputs, labels or None)


def _frames(files: list[Path], spec: RecognizerSpec) -> Iterator[tuple[Path, Frame]]:
    for file in files:
        frames = read_features(file, spec) if spec.input == "features" else read_frames(file, spec.sampling)
        yield from ((file, frame) for frame in frames)


def _label(recording: Recording, at: float, spec: RecognizerSpec) -> int:
    if unknown := sorted(set(recording.run.names) - set(spec.steps)):
        raise PregoError(f"{recording.video}: its labels name '{unknown[0]}', which is none of the classes")
    return int(labels_at(np.array([at]), recording, spec.steps)[0])
