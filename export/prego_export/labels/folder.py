"""A folder of videos, each with a label file of the same name."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from prego_edge.core.runs import Run, RunStep
from prego_edge.errors import PregoError
from prego_edge.system.files import read_text
from prego_edge.vision.features import holds_features, open_features
from prego_edge.vision.video import VIDEO_SUFFIXES, video_duration, video_rate
from prego_export.folders import files_in
from prego_export.labels.checks import doubts, tidy, unify_spelling
from prego_export.labels.label_studio import read_timeline
from prego_export.labels.pairing import LABEL_SUFFIXES, Pairing
from prego_export.labels.per_frame import read_frame_lines
from prego_export.labels.segments import MAX_BYTES, Box, Segment
from prego_export.labels.table import read_table, read_workbook
from prego_export.progress import warning

STAGED_MISTAKES = "mistakes"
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


def read_recordings(
    folder: Path, feature_rate: float | None = None, warn: Callable[[str], None] = warning
) -> list[Recording]:
    """The correct runs in `folder`. Or those in its subfolders, named PROCEDURE or PROCEDURE/VARIANT.

    Given `feature_rate`, the runs are `.npy` files with that many rows a second, instead of videos.
    """
    suffixes = (".npy",) if feature_rate else VIDEO_SUFFIXES
    videos = correct_runs(folder, suffixes, warn)
    if not videos:
        raise PregoError(f"{folder}: no runs in it; expected files ending in {', '.join(sorted(suffixes))}")
    _refuse_strays(folder, videos)
    for staged in staged_mistakes(folder):
        if staged.suffix.lower() in suffixes:
            _duration(staged, feature_rate)  # a damaged one should not wait for the end of the training
    durations = [_duration(video, feature_rate) for video in videos]
    pairing = Pairing(videos)
    labels = unify_spelling([_steps_of(*pair, pairing) for pair in zip(videos, durations, strict=True)])
    for doubt in doubts(labels):
        warn(doubt)
    return [
        Recording(video, duration, _run(video, folder, segments), tuple(each.box for each in segments))
        for video, duration, segments in zip(videos, durations, labels, strict=True)
    ]


def correct_runs(
    folder: Path, suffixes: Collection[str], warn: Callable[[str], None] = warning
) -> list[Path]:
    """The files at the top of `folder`, or else those in its subfolders, but for staged mistakes."""
    found = [file for file in files_in(folder, suffixes) if STAGED_MISTAKES not in _subfolders(file, folder)]
    runs = [file for file in found if file.parent == folder] or found
    if len(runs) < len(found):
        warn(f"{folder}: it has runs of its own, so those in subfolders are left out")
    return runs


def staged_mistakes(folder: Path) -> list[Path]:
    """Videos or features of builds with a real mistake. They are for the report, and never trained on."""
    files = files_in(folder, (*VIDEO_SUFFIXES, ".npy"))
    return [file for file in files if STAGED_MISTAKES in _subfolders(file, folder)]


def read_labels(path: Path, video: Path, duration: float) -> list[Segment]:
    """The rows of one label file, as written."""
    kind, segments = path.suffix.lower(), None
    if kind == ".json":
        rate = None if holds_features(video) else video_rate(video)
        segments = read_timeline(path, read_text(path, MAX_BYTES), video.name, rate)
    elif kind == ".xlsx":
        segments = read_workbook(path)
    elif kind in LABEL_SUFFIXES:
        text = read_text(path, MAX_BYTES)
        segments = read_table(path, text)
        if segments is None and kind == ".txt":
            segments = read_frame_lines(path, text, duration)
    if segments is None:
        raise PregoError(f"{path}: not a supported label file; {SUPPORTED}")
    return segments


def _steps_of(video: Path, duration: float, pairing: Pairing) -> list[Segment]:
    path = _label_file(video, pairing)
    steps = tidy(read_labels(path, video, duration), duration)
    if not steps:
        raise PregoError(f"{path}: no step is labelled in it")
    return steps


def _label_file(video: Path, pairing: Pairing) -> Path:
    others = (file for file in pairing.of(video) if file.suffix.lower() not in (*VIDEO_SUFFIXES, ".npy"))
    if found := pairing.label_file(video) or pairing.project_export(video) or next(others, None):
        return found
    raise PregoError(f"{video}: its label file {video.stem}.csv is missing; {SUPPORTED}")


def _refuse_strays(folder: Path, videos: Sequence[Path]) -> None:
    """A run must not drop out unnoticed, nor count twice."""
    by_name: dict[str, Path] = {}
    for video in videos:
        if (twin := by_name.setdefault(str(video.with_suffix("")).casefold(), video)) != video:
            raise PregoError(f"{video}: has the same name as {twin.name}; keep one of them")
    homes = {video.parent for video in videos}
    for table in files_in(folder, (".csv", ".tsv")):
        names = {str(table.with_suffix("")).casefold(), str(table.with_suffix("").with_suffix("")).casefold()}
        if table.parent in homes and not names & by_name.keys():
            raise PregoError(f"{table}: its video is missing: there is none named {table.stem} beside it")


def _subfolders(file: Path, folder: Path) -> list[str]:
    return [part.casefold() for part in file.relative_to(folder).parts[:-1]]


def _run(video: Path, folder: Path, segments: Sequence[Segment]) -> Run:
    name = video.relative_to(folder).with_suffix("")
    procedure, variant, *_ = (*name.parts[:-1], None, None)
    steps = tuple(RunStep(segment.step, segment.start, segment.end) for segment in segments)
    return Run(name.as_posix(), steps, procedure, variant)


def _duration(path: Path, feature_rate: float | None) -> float:
    return len(open_features(path)) / feature_rate if feature_rate else video_duration(path)
