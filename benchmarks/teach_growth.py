"""How `teach` grows with the picture, the footage, the steps and the runs.

python -m benchmarks.teach_growth [CASE...] [--effort=FACTOR]

The larger cases repeat their videos, so they say nothing of accuracy.
"""

import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np

from benchmarks.harness import cost, data_folder, machine
from benchmarks.speed_replay import HD, UHD
from prego_export.labels import read_recordings
from tests.support.clips import encoded, ffmpeg

CLIP_SECONDS, CLIPS_A_STEP = 3, 8


def handwash(folder, copies):
    for file in sorted(data_folder("handwash/runs").iterdir()):
        for copy in range(copies if file.stem != "run_002" else 0):
            (folder / f"{copy}-{file.name}").symlink_to(file)


def enlarged(folder, encoding):
    """As long as four hand-wash runs. A short clip of each step is encoded, and repeated."""
    recording = read_recordings(data_folder("handwash/runs"))[0]
    parts = folder.parent / "parts.txt"
    for step in recording.run.steps:
        clip = folder.parent / f"{step.step}.mp4"
        ffmpeg("-ss", step.start + 2, "-i", recording.video, "-t", CLIP_SECONDS, *encoding.split(), clip)
    parts.write_text("".join(f"file '{name}.mp4'\n" * CLIPS_A_STEP for name in recording.run.names))
    ffmpeg("-f", "concat", "-i", parts, "-c", "copy", video := folder.parent / "run.mp4")
    repeat(folder, video, recording.run.names, CLIP_SECONDS * CLIPS_A_STEP, runs=4)


def patterns(folder, steps, seconds, runs):
    """Each step is a pattern of its own, which drifts."""
    chance, rate = np.random.default_rng(0), 15
    looks = [cv2.resize(chance.integers(0, 256, (6, 8, 3), np.uint8), (160, 120)) for _ in range(steps)]
    images = [np.roll(look, frame % rate, axis=1) for look in looks for frame in range(seconds * rate)]
    video = encoded(folder.parent / "run.mp4", images, rate=rate)
    repeat(folder, video, [f"step-{number}" for number in range(steps)], seconds, runs)


def repeat(folder, video, steps, seconds, runs):
    rows = [f"{place * seconds},{(place + 1) * seconds},{step}\n" for place, step in enumerate(steps)]
    for run in range(runs):
        (folder / f"run-{run}.mp4").symlink_to(video)
        (folder / f"run-{run}.csv").write_text("start,end,step\n" + "".join(rows))


CASES = {
    "small": lambda folder: handwash(folder, copies=1),
    "1080p": lambda folder: enlarged(folder, f"{HD} -bf 0 -g 60 -b:v 12M"),
    "4k": lambda folder: enlarged(folder, f"{UHD} -bf 0 -g 60 -b:v 45M"),
    "hour": lambda folder: handwash(folder, copies=7),
    "200-steps": lambda folder: patterns(folder, steps=200, seconds=3, runs=6),
    "1000-runs": lambda folder: patterns(folder, steps=4, seconds=1, runs=1000),
}


def measure(case, options):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "runs"
        folder.mkdir()
        CASES[case](folder)
        print(f"\n== {case}", flush=True)
        print(cost("prego_export", "teach", folder, "-o", folder.parent / "bundle", *options, shown=True))


if __name__ == "__main__":
    print(machine())
    options = [argument for argument in sys.argv[1:] if argument.startswith("-")]
    for case in [argument for argument in sys.argv[1:] if argument not in options] or CASES:
        measure(case, options)
