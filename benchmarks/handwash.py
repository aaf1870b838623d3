"""Recognition on the hand-wash video: each run left out in turn, and run 009 from the other sink.

Teaches five bundles with the real command and its defaults, and watches with their INT8 export.
"""

import argparse
import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.harness import data_folder
from benchmarks.other_views import Outcome, show_views, try_views
from prego_edge.bundle import Bundle
from prego_edge.bundle.rules import load_rules
from prego_edge.core.judge.monitor import Monitor
from prego_edge.player import replay_frames
from prego_edge.vision.inference.recognizer import InferenceSettings, load_recognizer
from prego_edge.vision.perception import load_perception
from prego_edge.vision.video import read_frames
from prego_export.labels import read_recordings
from prego_export.report.trial import try_splice
from prego_export.splice import join, splices
from prego_export.training.footage import labels_at
from tests.support.programs import export

CLIP_SECONDS = 8  # of each step in a splice, and of the foreign action


@dataclass
class Result:
    name: str
    recognized: float  # the share of frames whose most likely class is right
    frames_right: float  # and on which the station shows the right step, hold times included
    is_exact: bool
    alarms: list[str]
    delays: list[float] = field(default_factory=list)
    caught: list[bool] = field(default_factory=list)
    foreign: list[str | None] = field(default_factory=list)  # the kind of the first alarm on each
    views: list[Outcome] = field(default_factory=list)


class Station:
    def __init__(self, path):
        bundle = Bundle.open(path)
        recognizer = load_recognizer(bundle, InferenceSettings(backend="cpu", precision="int8"))
        self.recognizer = recognizer
        self.spec = recognizer.spec
        self.rules = load_rules(bundle)
        self.perception = load_perception(bundle, recognizer, self.rules)

    def watch(self, frames):
        """The events, and the step on display after each frame."""
        shown = []

        def noting():
            for frame in frames:
                yield frame
                shown.append(self.perception.showing)

        return list(replay_frames(Monitor(self.rules), self.perception, "run", noting())), shown


def mistakes(events):
    return [event for event in events if event.type == "mistake"]


def measure(station, recording, *, with_views=False):
    spec, names = station.spec, recording.run.names
    frames = list(read_frames(recording.video, spec.sampling))
    labels = labels_at(np.array([frame.at for frame in frames]), recording, spec.steps)
    true = [(None, *spec.steps)[label] for label in labels]
    events, shown = station.watch(frames)
    station.recognizer.reset()
    likeliest = [station.recognizer.recognize(frame.image).probabilities.argmax() for frame in frames]
    result = Result(
        name=recording.run.run,
        recognized=np.mean(likeliest == labels),
        frames_right=np.mean([ours == theirs for ours, theirs in zip(shown, true, strict=True)]),
        is_exact=tuple(event.step for event in events if event.type == "step") == names,
        alarms=[f"{each.kind} {', '.join(each.expected)} at {each.at:.1f} s" for each in mistakes(events)],
    )
    length = round(CLIP_SECONDS * spec.sampling.rate)
    clips = [[place for place, step in enumerate(true) if step == name][:length] for name in names]
    wrists = recording.video.parents[1] / "foreign" / recording.video.name.replace("run", "wrists")
    foreign = list(read_frames(wrists, spec.sampling))[:length]
    _try_mistakes(station, recording.run, frames, clips, result)
    _try_foreign(station, frames + foreign, clips, range(len(frames), len(frames) + len(foreign)), result)
    if with_views:
        result.views = list(try_views(station, recording, clips))
    return result


def _try_mistakes(station, run, frames, clips, result):
    for splice in splices(len(run.steps)):
        # Run 009 lacks its first step, so whatever it begins with draws an alarm. That one is no catch.
        if splice.first_wrong == 0 and run.names[0] != station.spec.steps[0]:
            continue
        video = join(frames, [clips[place] for place in splice.order], station.spec.sampling.rate)
        tried = try_splice(station.rules, station.perception, run, splice, video)
        result.caught.append(tried.alarm is not None)
        if tried.delay is not None:
            result.delays.append(tried.delay)


def _try_foreign(station, frames, clips, foreign, result):
    """The foreign action after each step. Only an alarm while it lasts counts."""
    for place in range(1, len(clips) + 1):
        video, starts = join(frames, [*clips[:place], foreign], station.spec.sampling.rate)
        during = [each for each in mistakes(station.watch(video)[0]) if each.at >= starts[-1]]
        result.foreign.append(next((each.kind for each in during if each.kind != "missing"), None))


def leave_out(recording, bundles, options):
    bundle = bundles / recording.video.stem
    if not bundle.exists():
        with tempfile.TemporaryDirectory() as folder:
            for file in recording.video.parent.iterdir():
                if file.stem != recording.video.stem:
                    Path(folder, file.name).symlink_to(file.resolve())
            export("teach", folder, "-o", bundle, *options)
    station = Station(bundle)
    [other_sink] = read_recordings(recording.video.parents[1] / "incomplete", warn=lambda _: None)
    return measure(station, recording, with_views=True), measure(station, other_sink)


def show(title, results):
    print(f"\n{title}")
    for each in results:
        exact = "exact" if each.is_exact else "WRONG SEQUENCE"
        frames = f"{each.recognized:.1%} of frames recognized, {each.frames_right:.1%} shown"
        print(f"  {each.name}: {frames}, {exact}, alarms: {each.alarms or 'none'}")
    caught, delays, foreign = ([x for each in results for x in vars(each)[key]] for key in KEYS)
    print(f"  frames recognized: {np.mean([each.recognized for each in results]):.1%}")
    print(f"  frames shown: {np.mean([each.frames_right for each in results]):.1%}")
    print(f"  skips, swaps and returns caught: {sum(caught)} of {len(caught)}")
    print(f"  delay: median {np.median(delays):.2f} s, 95th percentile {np.percentile(delays, 95):.2f} s")
    print(f"  foreign actions caught: {sum(map(bool, foreign))} of {len(foreign)}", end=", ")
    print(f"{foreign.count('unknown_action')} of them as unknown_action")


KEYS = ("caught", "delays", "foreign")


def main():
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to `teach`.")
    parser.add_argument("--jobs", type=int, default=1, help="bundles to teach at once")
    parser.add_argument("--bundles", type=Path, help="keep the bundles here, and reuse those that exist")
    arguments, options = parser.parse_known_args()
    if arguments.jobs > 1:
        os.environ.setdefault("OMP_NUM_THREADS", "1")
    recordings = read_recordings(data_folder("handwash/runs"))
    with tempfile.TemporaryDirectory() as scratch, ProcessPoolExecutor(arguments.jobs) as pool:
        fold = partial(leave_out, bundles=arguments.bundles or Path(scratch), options=options)
        left_out, other_sink = zip(*pool.map(fold, recordings), strict=True)
    show("Each run left out", left_out)
    show("Run 009 at the other sink, watched by each of those bundles", other_sink)
    show_views(view for each in left_out for view in each.views)


if __name__ == "__main__":
    main()
