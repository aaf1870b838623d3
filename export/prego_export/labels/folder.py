"""A folder of videos, each with a label file of the same name."""

import unicodedata
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from prego_edge.core.names import means_idle
from prego_edge.core.runs import Run, RunStep
from prego_edge.errors import PregoError
from prego_edge.system.files import name_as_text, read_text
from prego_edge.vision.features import holds_features, open_features
from prego_edge.vision.video import VIDEO_SUFFIXES, video_duration, video_rate
from prego_export.folders import files_in
from prego_export.labels.builds import incomplete
from prego_export.labels.checks import doubts, tidy, unify_spelling
from prego_export.labels.label_studio import has_task, read_timeline, refuse_doubtful_rate
from prego_export.labels.pairing import LABEL_SUFFIXES, Pairing, folded
from prego_export.labels.per_frame import read_frame_lines
from prego_export.labels.segments import MAX_BYTES, Box, Segment
from prego_export.labels.table import read_table, read_workbook
from prego_export.progress import warning

# Subfolders that hold no runs.
STAGED_MISTAKES, STEP_CLIPS, ALARMS = RESERVED = "mistakes", "step-clips", "reviewed-alarms"
UNREAD_SUFFIXES = (".eaf", ".boris", ".xls", ".ods", ".numbers")
SUPPORTED = (
    "labels are a CSV or .xlsx table with the headings start,end,step (in seconds), "
    "a Label Studio timeline (.json), or one step name for each frame (.txt)"
)


@dataclass(frozen=True)
class Recording:
    video: Path
    duration: float
    run: Run
    boxes: tuple[Box | None, ...] = ()  # the unit at the end of each of `run.steps`, where it is marked
    parts: tuple[Box | None, ...] = ()  # likewise, that step's part
    is_clip: bool = False  # it shows part of a build, so it says nothing of the rules


def read_recordings(
    folder: Path, feature_rate: float | None = None, warn: Callable[[str], None] = warning
) -> list[Recording]:
    """The correct runs in `folder`. Or those in its subfolders, named PROCEDURE or PROCEDURE/VARIANT.

    Given `feature_rate`, the runs are `.npy` files with that many rows a second, instead of videos.
    """
    suffixes = (".npy",) if feature_rate else VIDEO_SUFFIXES
    videos = _runs_in(folder, suffixes, warn)
    for staged in staged_mistakes(folder):
        if staged.suffix.lower() in suffixes:
            _duration(staged, feature_rate)  # a damaged one should not wait for the end of the training
    return read_runs(folder, videos, feature_rate, warn)


def read_partly_labelled(folder: Path) -> tuple[list[Recording], list[Path]]:
    """The runs in `folder` that have labels, and the videos that have none."""
    videos = _runs_in(folder, VIDEO_SUFFIXES, warning)
    pairing = Pairing(videos)
    labelled = [video for video in videos if has_labels(video, pairing)]
    return read_runs(folder, labelled, None, warning), [each for each in videos if each not in labelled]


def has_labels(video: Path, pairing: Pairing) -> bool:
    """Also if they are faulty. A camera's own .json or .txt of the same name holds none."""
    for path in pairing.label_files(video, (*LABEL_SUFFIXES, *UNREAD_SUFFIXES)):
        is_sidecar = path.suffix.lower() in (".json", ".txt")
        if not is_sidecar or _read_if_labels(path, video, video_duration(video)) is not None:
            return True
    project = pairing.project_export(video)
    return project is not None and has_task(read_text(project, MAX_BYTES), video.name)


def _runs_in(folder: Path, suffixes: Collection[str], warn: Callable[[str], None]) -> list[Path]:
    videos = correct_runs(folder, suffixes, warn)
    if not videos:
        raise PregoError(f"{folder}: no runs in it; expected files ending in {', '.join(sorted(suffixes))}")
    _refuse_strays(folder, videos)
    return videos


def read_runs(
    folder: Path, videos: Sequence[Path], feature_rate: float | None, warn: Callable[[str], None]
) -> list[Recording]:
    durations = [_duration(video, feature_rate) for video in videos]
    pairing = Pairing(videos)
    written = [(_labels_of(*pair, pairing), pair[1]) for pair in zip(videos, durations, strict=True)]
    refuse_doubtful_rate(written)
    _refuse_shared_labels(videos, [segments for segments, _ in written])
    labels = unify_spelling([tidy(segments, duration) for segments, duration in written])
    runs = [_run(video, folder, segments) for video, segments in zip(videos, labels, strict=True)]
    kept = _whole(runs, labels, warn)
    for doubt in doubts([labels[at] for at in kept]):
        warn(doubt)
    return [
        Recording(
            videos[at],
            durations[at],
            runs[at],
            tuple(each.box for each in labels[at]),
            tuple(each.part for each in labels[at]),
        )
        for at in kept
    ]


def _whole(
    runs: Sequence[Run], labels: Sequence[Sequence[Segment]], warn: Callable[[str], None]
) -> list[int]:
    """A proposal that misses a step would teach that the step may be left out. Only a person may say so."""
    suspects = {at: row for at, rows in enumerate(labels) for row in rows if row.not_found}
    left_out = incomplete(runs, suspects) if suspects else set()
    for at in sorted(left_out & suspects.keys()):
        cause = (
            f"this run is left out, since it lacks {suspects[at].not_found}; add a row for each such step, "
            "or clear the cell under not_found if the build is correct as it is"
        )
        if len(left_out) == len(runs):
            raise suspects[at].error(cause)
        warn(f"{suspects[at].place}: {cause}")
    return [at for at in range(len(runs)) if at not in left_out]


def correct_runs(
    folder: Path, suffixes: Collection[str], warn: Callable[[str], None] = warning
) -> list[Path]:
    """The files at the top of `folder`, or else those in its subfolders, but for mistakes and clips."""
    found = [file for file in files_in(folder, suffixes) if {*RESERVED}.isdisjoint(_subfolders(file, folder))]
    runs = [file for file in found if file.parent == folder] or found
    if len(runs) < len(found):
        warn(f"{folder}: it has runs of its own, so those in subfolders are left out")
    return runs


def staged_mistakes(folder: Path) -> list[Path]:
    """Videos or features of builds with a real mistake. They are for the report, and never trained on."""
    return files_under(folder, STAGED_MISTAKES, (*VIDEO_SUFFIXES, ".npy"))


def files_under(folder: Path, subfolder: str, suffixes: Collection[str]) -> list[Path]:
    """Those in a subfolder of that name, at any depth."""
    return [file for file in files_in(folder, suffixes) if subfolder in _subfolders(file, folder)]


def read_labels(path: Path, video: Path, duration: float) -> list[Segment]:
    """The rows of one label file, as written."""
    if (segments := _read_if_labels(path, video, duration)) is None:
        raise PregoError(f"{path}: not a supported label file; {SUPPORTED}")
    return segments


def _read_if_labels(path: Path, video: Path, duration: float) -> list[Segment] | None:
    kind = path.suffix.lower()
    if kind not in LABEL_SUFFIXES:
        return None
    if kind == ".xlsx":
        return read_workbook(path)
    text = read_text(path, MAX_BYTES)
    if kind == ".json":
        return read_timeline(path, text, video.name, None if holds_features(video) else video_rate(video))
    segments = read_table(path, text)
    return read_frame_lines(path, text, duration) if segments is None and kind == ".txt" else segments


def _labels_of(video: Path, duration: float, pairing: Pairing) -> list[Segment]:
    """From the first file that holds any. Cameras and photo libraries leave others of the same name."""
    files = pairing.label_files(video, (*LABEL_SUFFIXES, *UNREAD_SUFFIXES))
    for path in files:
        if (segments := _read_if_labels(path, video, duration)) is not None:
            break
    else:
        if not (found := pairing.project_export(video) or next(iter(files), None)):
            raise PregoError(
                f"{video}: its label file {video.stem}.csv is missing; `prego-export label` proposes one "
                f"from a labelled run, or write it: {SUPPORTED}"
            )
        path, segments = found, read_labels(found, video, duration)
    if all(means_idle(segment.step) for segment in segments):
        raise PregoError(f"{path}: no step of {video.name} is labelled in it")
    return segments


def _refuse_shared_labels(videos: Sequence[Path], labels: Sequence[Sequence[Segment]]) -> None:
    """Label Studio stores `run (1).mp4` and `run_1.mp4` under one name."""
    owners: dict[str, Path] = {}
    for video, (first, *_) in zip(videos, labels, strict=True):
        if (owner := owners.setdefault(first.place, video)) != video:
            raise first.error(f"it fits both {owner.name} and {video.name}; rename or remove one")


def _refuse_strays(folder: Path, videos: Sequence[Path]) -> None:
    """A run must not drop out unnoticed, nor count twice."""
    by_name: dict[str, Path] = {}
    for video in videos:
        if (twin := by_name.setdefault(folded(str(video.with_suffix(""))), video)) != video:
            raise PregoError(f"{video}: has the same name as {twin.name}; keep one of them")
    homes = {video.parent for video in videos}
    for table in files_in(folder, (".csv", ".tsv")):
        names = {folded(str(table.with_suffix(""))), folded(str(table.with_suffix("").with_suffix("")))}
        if table.parent in homes and not names & by_name.keys():
            raise PregoError(f"{table}: its video is missing: there is none named {table.stem} beside it")


def _subfolders(file: Path, folder: Path) -> list[str]:
    return [part.casefold() for part in file.relative_to(folder).parts[:-1]]


def _run(video: Path, folder: Path, segments: Sequence[Segment]) -> Run:
    name = Path(unicodedata.normalize("NFC", name_as_text(str(video.relative_to(folder))))).with_suffix("")
    procedure, variant, *_ = (*name.parts[:-1], None, None)
    steps = tuple(RunStep(segment.step, segment.start, segment.end) for segment in segments)
    return Run(name.as_posix(), steps, procedure, variant)


def _duration(path: Path, feature_rate: float | None) -> float:
    return len(open_features(path)) / feature_rate if feature_rate else video_duration(path)
