"""`replay` beside only decoding the same file. `python -m benchmarks.speed_replay`: how it grows."""

import tempfile
from functools import partial
from pathlib import Path

from benchmarks.harness import THREADS, cost, data_folder, race, show_ratio
from benchmarks.models import handwash_bundle
from prego_edge.vision.video import video_duration
from tests.support.clips import ffmpeg

# The hand-wash video is smooth when enlarged, and needs a sensor's noise to reach a camera's bit rate.
HD = "-vf scale=1920:1080,noise=alls=4:allf=t -c:v libx264 -preset veryfast"
UHD = "-vf scale=3840:2160,noise=alls=4:allf=t -c:v libx264 -preset veryfast"
FILES = {
    "1080p at 12 Mbit/s without B-frames, as a camera writes it": (f"{HD} -bf 0 -g 60 -b:v 12M -t 4", 60),
    "1080p as x264 compresses it by itself": (f"{HD} -t 8", 60),
    "4K at 45 Mbit/s without B-frames": (f"{UHD} -bf 0 -g 60 -b:v 45M -t 2", 10),
}
LIMIT = 1.5


def measure():
    replay = partial(cost, "prego_edge", "replay", handwash_bundle())
    for label, (encoding, seconds) in FILES.items():
        with tempfile.TemporaryDirectory() as folder:
            video = _repeated(Path(folder), encoding, seconds)
            contenders = {
                "replay": partial(replay, video),
                "decode": lambda video=video: ffmpeg("-threads", THREADS + 1, "-i", video, "-f", "null", "-"),
            }
            times = race(contenders, rounds=3, warm_up=False)
        work = f"replay against ffmpeg's decoding alone: {seconds} s of {label}"
        show_ratio(work, times["replay"], times["decode"], 1 / LIMIT)


def growth():
    replay = partial(cost, "prego_edge", "replay", handwash_bundle())
    for minutes in (2, 10, 60):
        with tempfile.TemporaryDirectory() as folder:
            video = _repeated(Path(folder), "-c copy", 60 * minutes)
            print(f"{video_duration(video) / 60:.0f} minutes: {replay(video)}", flush=True)


def _repeated(folder, encoding, seconds):
    ffmpeg("-i", data_folder("handwash/runs") / "run_002.mp4", *encoding.split(), folder / "part.mp4")
    ffmpeg("-stream_loop", -1, "-i", folder / "part.mp4", "-c", "copy", "-t", seconds, folder / "whole.mp4")
    return folder / "whole.mp4"


if __name__ == "__main__":
    growth()
