"""`python -m benchmarks.camera_faults [absent] [stalls] [slow]`: live capture through its usual failures."""

import logging.handlers
import sys
import tempfile
import time
from pathlib import Path

import psutil

from benchmarks.harness import show_limit
from prego_edge.vision.camera import open_camera
from prego_edge.vision.camera.capture import CameraSettings
from prego_edge.vision.frames import Sampling
from tests.support.broker_fixtures import wait_until
from tests.support.mjpeg import FPS, MjpegCamera, number_in
from tests.support.stream_fixtures import RtspCamera

SAMPLING = Sampling(7.5, 160, 112)


def absent(server, camera):
    lines = logging.handlers.BufferingHandler(10_000)
    logging.getLogger().addHandler(lines)
    wait_until(lambda: camera.status().state == "down")
    before = _usage()["cpu"]
    time.sleep(30)
    show_limit("Waiting 30 s for an absent camera", [(_usage()["cpu"] - before) / 0.3], "% of a core", 5)
    show_limit("Log lines meanwhile", [len(lines.buffer)], "lines", 20)
    server.start()
    show_limit("In use after it appears", [_seconds_until(camera, "up")], "s", 10)


def stalls(server, camera):
    """Ever longer stalls, so that the camera returns at every point of a reconnection."""
    server.start()
    _seconds_until(camera, "up")
    first, noticed, resumed = _usage(), [], []
    for cycle in range(20):
        server.stall()
        noticed.append(_seconds_until(camera, "down"))
        time.sleep(0.6 * cycle)
        server.resume()
        resumed.append(_seconds_until(camera, "up"))
        time.sleep(1)
    show_limit("A stall shows in the status", noticed, "s", 10)
    show_limit("In use after a stall ends", resumed, "s", 10)
    print(f"Before 20 stalls: {first}\nAfter them:       {_usage()}")


def slow(server, camera):
    """The pictures carry their own number, from which their age follows."""
    source, ages = MjpegCamera(), []
    server.start(source.url)
    _seconds_until(camera, "up")
    first, end = _usage(), time.monotonic() + 60
    while time.monotonic() < end:
        frame = camera.read(10)
        ages.append((source.number - number_in(frame.image)) / FPS)
        time.sleep(0.2)
    show_limit("Age of the last 50 frames of a reader that takes 200 ms for each", ages[-50:], "s", 1)
    print(f"Dropped: {camera.status().dropped}\nBefore: {first}\nAfter:  {_usage()}")
    server.stop()
    source.close()


def _seconds_until(camera, state):
    began = time.monotonic()
    wait_until(lambda: camera.status().state == state, explain=camera.status)
    return time.monotonic() - began


def _usage():
    ours = psutil.Process()
    both = [ours, *(child for child in ours.children() if "python" in child.name())]
    return {
        "processes": len(both),
        "threads": sum(each.num_threads() for each in both),
        "descriptors": sum(each.num_fds() for each in both),
        "MiB": sum(each.memory_info().rss for each in both) >> 20,
        "cpu": round(sum(sum(each.cpu_times()[:2]) for each in both), 2),
    }


def main():
    trials = {trial.__name__: trial for trial in (absent, stalls, slow)}
    for name in sys.argv[1:] or trials:
        with tempfile.TemporaryDirectory() as folder:
            server = RtspCamera(Path(folder))
            camera = open_camera(CameraSettings(source=server.url), SAMPLING)
            try:
                trials[name](server, camera)
            finally:
                camera.close()
                server.stop()


if __name__ == "__main__":
    main()
