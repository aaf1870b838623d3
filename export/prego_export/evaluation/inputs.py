"""Step lists and videos, judged as a station would judge them, beside their true labels."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from prego_edge.bundle.runfile import read_runs
from prego_edge.core.events import Event, MistakeEvent, StepEvent
from prego_edge.core.graph.rules import Rules
from prego_edge.core.judge.monitor import Monitor
from prego_edge.core.runs import Run, RunStep
from prego_edge.errors import PregoError
from prego_edge.player import STEP_LISTS, Player, Setup, replay_run
from prego_edge.vision.video import VIDEO_SUFFIXES
from prego_export.evaluation.judging import Alarm, Judged, judge_left_out, judged
from prego_export.evaluation.table import Figures, figures
from prego_export.folders import files_in
from prego_export.labels.checks import tidy
from prego_export.labels.folder import STAGED_MISTAKES, read_labels
from prego_export.labels.pairing import Pairing
from prego_export.labels.segments import Segment
from prego_export.progress import console, track, warning


def evaluate(
    bundle: Path, setup: Setup, inputs: Sequence[Path], faulty: Sequence[Path], *, left_out: bool
) -> dict[str, Figures]:
    files = dict(found for path in inputs for found in _inputs_at(path))
    files |= {file: True for path in faulty for file, _ in _inputs_at(path)}
    if left_out and setup.llm:
        raise PregoError("the bundle's own runs are left out for the graph only; give other runs with --llm")
    pairing = Pairing(file for file in files if file.suffix.lower() not in STEP_LISTS)
    with Player(bundle, setup) as player:
        pending = track(files.items(), "Judging", len(files)) if console.is_terminal else files.items()
        results = [
            each
            for file, wrong in pending
            for each in _judge_file(player, file, pairing.label_file(file), wrong)
        ]
    taught = {(run.run, run.names) for run in player.rules.runs}
    if known := sum((each.run.run, each.run.names) in taught for each in results):
        warning(f"the bundle learned from {known} of these runs, which flatters it; see --left-out")
    own = judge_left_out(player.rules) if left_out else []
    if not results and not own:
        raise PregoError(f"{bundle}: too few runs to leave one out; name step lists or videos to judge")
    return figures(player.rules, results + own)


def _inputs_at(path: Path) -> list[tuple[Path, bool]]:
    """The file, or a folder's recordings. Each with whether it lies in a folder of staged mistakes."""
    path.stat()
    top = path if path.is_dir() else path.parent
    files = files_in(path, (".jsonl", ".npy", *VIDEO_SUFFIXES)) if path.is_dir() else [path]
    if not files:
        raise PregoError(f"{path}: no videos or step lists in it")
    folders = ((top.resolve().name, *file.relative_to(top).parts) for file in files)
    return [
        (file, STAGED_MISTAKES in map(str.casefold, names))
        for file, names in zip(files, folders, strict=True)
    ]


def _judge_file(player: Player, path: Path, labels: Path | None, faulty: bool) -> list[Judged]:
    """`faulty` says that every run in the file holds a mistake, labelled or not."""
    if path.suffix.lower() not in STEP_LISTS:
        return [_judge_video(player, path, labels, faulty)]
    runs = read_runs(path, player.rules.procedures)
    return [replace(judged(run, player.play_run(run)), staged=faulty) for run in runs]


def _judge_video(player: Player, video: Path, labels: Path | None, faulty: bool) -> Judged:
    events = list(player.play(video))
    seconds = events[-1].at or 0.0
    # Without a label file, only whole cycles are scored.
    segments = tidy(read_labels(labels, video, seconds), seconds) if labels else []
    labelled = _with_mistakes(player.rules, Run(video.stem, _true_steps(segments, player.rules.steps)))
    result = replace(judged(labelled, events), seconds=seconds, staged=faulty)
    if result.kinds and not faulty:
        warning(f"{video}: counted as correct, but its labelled steps break the rules; see --faulty")
        result = replace(
            result, run=Run(video.stem, tuple(replace(step, mistake=None) for step in labelled.steps))
        )
    return _by_time(result, events)


def _true_steps(segments: Sequence[Segment], known: Sequence[str]) -> tuple[RunStep, ...]:
    spelling = {step.casefold(): step for step in known}
    return tuple(
        RunStep(spelling.get(each.step.casefold(), each.step), each.start, each.end) for each in segments
    )


def _with_mistakes(rules: Rules, run: Run) -> Run:
    """Label files say what was done, not what was wrong. That is where their steps break the rules."""
    if not run.steps:
        return run
    mistakes = [event for event in replay_run(Monitor(rules), run) if isinstance(event, MistakeEvent)]
    kinds = {mistake.index: mistake.kind for mistake in mistakes}
    steps = tuple(replace(step, mistake=kinds.get(index)) for index, step in enumerate(run.steps))
    return replace(run, steps=steps, missing=mistakes[-1].expected if None in kinds else ())


def _by_time(result: Judged, events: Sequence[Event]) -> Judged:
    """Credit each event to the labelled step that had last begun, whatever step was recognized."""
    starts = [step.start or 0.0 for step in result.run.steps]

    def row(event: Event) -> int | None:
        is_end = isinstance(event, MistakeEvent) and event.kind == "missing"
        return None if is_end or not starts else max(bisect_right(starts, event.at or 0.0) - 1, 0)

    scores = [0.0] * len(starts)
    for event in events:
        if isinstance(event, StepEvent | MistakeEvent) and (index := row(event)) is not None:
            scores[index] = max(scores[index], event.score)
    alarms = tuple(Alarm(row(event), event.at) for event in events if isinstance(event, MistakeEvent))
    return replace(result, alarms=alarms, step_scores=tuple(scores))
