"""Try a recognizer on runs that it was not trained on, through the station's own path."""

import math
import random
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from prego_edge.core.events import Event, MistakeEvent, StepEvent, VerdictEvent
from prego_edge.core.graph.rules import Rules
from prego_edge.core.graph.stated import UNNAMED
from prego_edge.core.judge.monitor import Monitor
from prego_edge.core.places import PartCheck
from prego_edge.core.runs import Run, RunStep
from prego_edge.player import replay_frames, replay_run
from prego_edge.system.files import name_as_text
from prego_edge.vision.features import feature_frames, holds_features
from prego_edge.vision.frames import Frame, Sampling
from prego_edge.vision.perception import Perception
from prego_edge.vision.unit.locate import Sighting
from prego_edge.vision.unit.settle import sure_contents
from prego_edge.vision.unit.spec import EMPTY, UnitSpec
from prego_edge.vision.video import read_frames
from prego_export.labels import Recording
from prego_export.parts.evidence import Readings
from prego_export.parts.examples import Examples
from prego_export.parts.removal import without_part
from prego_export.procedure.as_filmed import as_filmed
from prego_export.progress import track
from prego_export.splice import Clip, Joined, Splice, join, splices

# Splices are cut short and few, so that the report's cost does not grow with the square of a build.
CLIP_SECONDS = 5.0
PAUSE_SECONDS = 1.5
SPLICED_SECONDS = 500.0
LEAST_SPLICES = 3
REMOVED_PARTS, LEAD_SECONDS = 4, 4.0


@dataclass(frozen=True)
class TriedUnit:
    spec: UnitSpec
    examples: Examples
    checks: dict[str, PartCheck]
    readings: Mapping[str, Readings]  # of held-out runs


@dataclass(frozen=True)
class Trial:
    fit: str  # one sentence that names the fit that `perception` runs
    perception: Perception
    held_out: Mapping[Recording, Sequence[Frame]]
    trained_on: Sequence[Recording]
    staged: Sequence[Path] = ()
    units: Sequence[TriedUnit] = ()

    @property
    def sampling(self) -> Sampling:
        return self.perception.sampling

    @property
    def part_steps(self) -> set[str]:
        return {step for unit in self.units for step in unit.checks}


@dataclass(frozen=True)
class Watched:
    name: str
    events: Sequence[Event]

    @property
    def steps(self) -> list[StepEvent]:
        return [event for event in self.events if isinstance(event, StepEvent)]

    @property
    def mistakes(self) -> list[MistakeEvent]:
        return [event for event in self.events if isinstance(event, MistakeEvent)]

    @property
    def result(self) -> str:
        return next(event.result for event in self.events if isinstance(event, VerdictEvent))


@dataclass(frozen=True)
class HeldOut(Watched):
    recording: Recording
    # For each sampled frame: its time, its labelled step and the step that the station showed.
    frames: Sequence[tuple[float, str | None, str | None]]
    sightings: Mapping[float, Sighting]  # of the unit, by the frame's time


@dataclass(frozen=True)
class Spliced:
    kind: str
    change: str
    forbidden: bool  # the rules object to it when they are told the true steps
    alarm: MistakeEvent | None
    delay: float | None


@dataclass(frozen=True)
class Removed:
    step: str
    alarm: MistakeEvent | None
    result: str | None  # the verdict, where no alarm came before it


@dataclass(frozen=True)
class Outcome:
    held_out: Sequence[HeldOut]
    spliced: Sequence[Spliced]
    removed: Sequence[Removed]
    staged: Sequence[Watched]


def run_trial(trial: Trial, rules: Rules) -> Outcome:
    rules = as_filmed(rules)
    if trial.held_out:
        rules = rules.learned_from(recording.run for recording in trial.trained_on)
    monitor, rate = Monitor(rules), trial.sampling.rate
    held_out = watch_held_out(trial, rules)
    clips = {each.recording: _clips(each) for each in held_out}
    spliced = []
    for recording, splice in track(_choose(clips, rate, trial.part_steps), "Trying mistakes"):
        video = join(trial.held_out[recording], [clips[recording][place] for place in splice.order], rate)
        spliced.append(try_splice(rules, trial.perception, recording.run, splice, video))
    on_features = any(holds_features(each.video) for each in (*trial.trained_on, *trial.held_out))
    staged = [
        Watched(
            name := name_as_text(video.stem),
            list(replay_frames(monitor, trial.perception, name, _frames(video, trial))),
        )
        for video in trial.staged
        if holds_features(video) == on_features
    ]
    return Outcome(held_out, spliced, list(_remove_parts(trial, rules, held_out)), staged)


def watch_held_out(trial: Trial, rules: Rules) -> list[HeldOut]:
    runs = track(trial.held_out.items(), "Watching the held-out runs")
    return [_watch(Monitor(rules), trial.perception, *pair) for pair in runs]


def _watch(
    monitor: Monitor, perception: Perception, recording: Recording, frames: Iterable[Frame]
) -> HeldOut:
    steps, noted, sightings = recording.run.steps, [], {}

    def note(frame: Frame) -> None:
        index = _last_begun(steps, frame.at)
        is_working = index >= 0 and frame.at < (steps[index].end or 0)
        noted.append((frame.at, steps[index].step if is_working else None, perception.showing))
        if perception.unit:
            sightings[frame.at] = perception.unit

    events = list(replay_frames(monitor, perception, recording.run.run, frames, note))
    return HeldOut(recording.run.run, events, recording, noted, sightings)


def _remove_parts(trial: Trial, rules: Rules, held_out: Sequence[HeldOut]) -> Iterator[Removed]:
    """A few parts of each unit, spread over its steps."""
    runs = {each.recording.run.procedure or UNNAMED: each for each in held_out}
    for unit in (each for each in trial.units if each.spec.procedure in runs):
        run = runs[unit.spec.procedure]
        sightings = {at: each for at, each in run.sightings.items() if each.unit is unit.spec}
        seen = [sure_contents(each.contents) for each in sightings.values()]
        places = [
            (number, each.place.step)
            for number, each in enumerate(unit.spec.places)
            if each.place.step in unit.checks.keys() & run.recording.run.names
            if any(contents[number] == EMPTY for contents in seen)
        ]
        for number, step in track(
            places[:: max(1, math.ceil(len(places) / REMOVED_PARTS))], "Trying missing parts"
        ):
            # Until then it is the run as it was. The parts that are on by then are seen at the first look.
            start = max(at for at, contents in zip(sightings, seen, strict=True) if contents[number] == EMPTY)
            video = trial.held_out[run.recording]
            first = bisect_right([at for at, *_ in run.frames], start - LEAD_SECONDS)
            frames = without_part(
                map(video.__getitem__, range(first, len(video))), sightings, unit.examples, number
            )
            yield _first_sign(step, replay_frames(Monitor(rules), trial.perception, run.name, frames))


def _first_sign(step: str, events: Iterable[Event]) -> Removed:
    for event in events:
        if isinstance(event, MistakeEvent) and step in (event.step, *event.expected):
            return Removed(step, event, None)
        if isinstance(event, VerdictEvent):
            return Removed(step, None, event.result)
    raise AssertionError("a replay ends with a verdict")


def _clips(watched: HeldOut) -> Sequence[Clip]:
    """For each step, the frames of its start and of the start of the pause after it."""
    steps = watched.recording.run.steps
    clips: list[list[int]] = [[] for _ in steps]
    for number, (at, label, _) in enumerate(watched.frames):
        if (place := _last_begun(steps, at)) >= 0:
            began, length = (steps[place].start, CLIP_SECONDS) if label else (steps[place].end, PAUSE_SECONDS)
            if at - (began or 0) < length:
                clips[place].append(number)
    return clips


def _last_begun(steps: Sequence[RunStep], at: float) -> int:
    return bisect_right(steps, at, key=lambda step: step.start or 0) - 1


def _choose(
    clips: Mapping[Recording, Sequence[Clip]], rate: float, part_steps: set[str]
) -> list[tuple[Recording, Splice]]:
    """A seeded sample of the splices that change the list of steps, dealt out among the runs."""
    frames = sum(len(clip) for run in clips.values() for clip in run)
    wanted = max(LEAST_SPLICES, round(SPLICED_SECONDS * rate * len(clips) / max(1, frames)))
    chance, chosen = random.Random(0), []
    for number, recording in enumerate(list(clips)[:wanted]):
        names = recording.run.names
        distinct = {tuple(names[place] for place in each.order): each for each in splices(len(names))}
        every = [
            splice
            for steps, splice in distinct.items()
            if steps != names and part_steps.isdisjoint(names[place] for place in splice.disturbed)
        ]
        share = min(len(every), len(range(number, wanted, len(clips))))
        chosen += [(recording, every[index]) for index in sorted(chance.sample(range(len(every)), share))]
    return chosen


def try_splice(rules: Rules, perception: Perception, run: Run, splice: Splice, video: Joined) -> Spliced:
    """Watch a spliced video for the alarm that the rules raise when they are told its true steps."""
    names = run.names
    # An objection to the run as it was built is none to the splice.
    own = {(each.kind, each.step, each.expected) for each in _objections(rules, run, names)}
    every = _objections(rules, run, [names[place] for place in splice.order])
    objections = [each for each in every if (each.kind, each.step, each.expected) not in own]
    change = _describe(splice, names)
    if not objections:
        return Spliced(splice.kind, change, forbidden=False, alarm=None, delay=None)

    frames, starts = video
    seen = Watched(run.run, list(replay_frames(Monitor(rules), perception, run.run, frames)))
    due = objections[0]
    began = starts[-1 if due.index is None else due.index]
    # Only the alarm for this very mistake counts: a false alarm elsewhere catches nothing.
    alarm = next((each for each in seen.mistakes if each.step == due.step and (each.at or 0) >= began), None)
    delay = (alarm.at or 0) - began if alarm and due.index is not None else None
    return Spliced(splice.kind, change, forbidden=True, alarm=alarm, delay=delay)


def _objections(rules: Rules, run: Run, names: Sequence[str]) -> list[MistakeEvent]:
    told = replace(run, steps=tuple(map(RunStep, names)))
    return Watched(run.run, list(replay_run(Monitor(rules), told))).mistakes


def _describe(splice: Splice, names: Sequence[str]) -> str:
    place = splice.first_wrong
    if splice.kind == "skip":
        return f"{names[place]} left out"
    if splice.kind == "swap":
        return f"{names[place + 1]} before {names[place]}"
    return f"{names[splice.order[place]]} again after {names[place - 1]}"


def _frames(path: Path, trial: Trial) -> Iterator[Frame]:
    if holds_features(path):
        return feature_frames(path, trial.sampling.rate)
    return read_frames(path, trial.sampling)
