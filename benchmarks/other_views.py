"""A hand-wash bundle on pictures that it was not taught: other shapes, turned, aimed elsewhere, other work.

`benchmarks.handwash` runs this for each run that it leaves out.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass

import cv2
import numpy as np

from benchmarks.harness import data_folder
from prego_edge.vision.frames import Frame, Preview
from prego_edge.vision.video import read_frames
from prego_export.splice import join

# Each maps a picture of 480 x 320 to what another camera would show.
VIEWS = {
    "half the resolution": lambda image: cv2.resize(image, (240, 160), interpolation=cv2.INTER_AREA),
    "cropped to 16:9": lambda image: image[25:295],
    "cropped to a square": lambda image: image[:, 80:400],
    "cropped to 9:16": lambda image: image[:, 150:330],
    "extended to 9:16": lambda image: np.pad(image[:, 80:400], [(124, 124), (0, 0), (0, 0)]),
    "upside down": lambda image: np.rot90(image, 2),
    "turned left": np.rot90,
    "turned right": lambda image: np.rot90(image, -1),
    "turned left, and cropped to 3:2": lambda image: np.rot90(image[:, 133:346]),
    "aimed at a corner": lambda image: image[:130, :195],
    "aimed at the tap": lambda image: image[:120, 150:330],
    "aimed beside the hands": lambda image: image[50:270, :200],
    "aimed at the fingertips": lambda image: image[:170, 110:365],
}
OTHER_WORK = {"kitchen work": "other-work", "LEGO assembly": "lego"}


@dataclass(frozen=True)
class Outcome:
    view: str
    result: str
    alarms: int
    status: str  # `picture`, at the end


def try_views(station, recording, clips):
    """`clips` are the frames of each step to play."""
    sampling = Preview(station.spec.sampling.rate, 640, 640)
    frames = list(join(list(read_frames(recording.video, sampling)), clips, sampling.rate)[0])

    def seen_through(change, start=0):
        changed = (Frame(np.ascontiguousarray(change(each.image)), each.at) for each in frames[start:])
        return [*frames[:start], *changed]

    for view, change in VIEWS.items():
        yield _watch(station, view, seen_through(change))
    for view in ("upside down", "aimed at the tap"):
        yield _watch(station, f"{view} from halfway", seen_through(VIEWS[view], len(frames) // 2))
    for view, folder in OTHER_WORK.items():
        for video in sorted(data_folder(folder).glob("*.mp4")):
            yield _watch(station, view, read_frames(video, station.perception.sampling))


def _watch(station, view, frames):
    events, _ = station.watch(frames)
    alarms = sum(event.type == "mistake" for event in events)
    return Outcome(view, events[-1].result, alarms, station.perception.fault or "ok")


def show_views(outcomes):
    by_view = defaultdict(list)
    for outcome in outcomes:
        by_view[outcome.view].append(outcome)
    print("\nOther views of each run left out, and other work")
    for view, each in by_view.items():
        results, statuses = Counter(one.result for one in each), Counter(one.status for one in each)
        alarmed = sum(one.alarms > 0 for one in each)
        print(f"  {view}: {dict(results)}, {alarmed} with an alarm, status {dict(statuses)}")
