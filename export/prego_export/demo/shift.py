"""An endless shift at two stations, one live and one in shadow mode, with the console open."""

import json
import subprocess
import tempfile
import threading
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from itertools import count, islice, takewhile
from pathlib import Path

import yaml

from prego_edge.bundle import PROCEDURE, Bundle, writing_bundle
from prego_edge.errors import PregoError
from prego_edge.system.subprocesses import python_child
from prego_edge.vision.frames import Frame, Preview
from prego_edge.vision.video import read_frames
from prego_export.demo.broker import HOST, embedded_broker, free_port, subscription
from prego_export.demo.camera import LoopbackCamera
from prego_export.demo.show import UNSEEN_BENCH, out, taught_bundle
from prego_export.synthetic.film import SIZE, film
from prego_export.synthetic.script import COVERED, IDLE, WIPE, Shot, correct_order, paced

STATIONS = {"bench-1": "live", "bench-2": "shadow"}
WORDING = {
    "place-base": ("Base plate", "Lay a base plate in the middle of the mat."),
    "red-wire": ("Red wire", "Press the red wire into its channel."),
    "blue-wire": ("Blue wire", "Press the blue wire in beside the red one."),
    "left-wheel": ("Left wheel", "Push the wheel on until it clicks."),
    "right-wheel": ("Right wheel", "Push the wheel on until it clicks."),
    "screw": ("Four screws", "Drive a screw into each corner."),
    WIPE: ("Wipe clean", "Wipe the dust off the plate."),
    "close-lid": ("Lid", "Close the lid over the wires."),
}
# The units that come round in turn, each with the step that goes wrong, and how.
UNITS = [
    ("", ""),
    ("blue-wire", "mimed"),
    ("", ""),
    ("left-wheel", "wrong"),
    ("", ""),
    ("close-lid", "hidden"),
    ("", ""),
]
RATE = 7.5
VERDICT_SECONDS = 4.0  # for which a finished unit stays


def play_shift(folder: Path) -> None:
    bundle, steps = _with_wording(taught_bundle(folder), folder / "shift-bundle")
    out.print("\nFilm the units of a shift (synthetic video)", style="bold")
    videos = [_filmed(folder, steps, number) for number in range(len(UNITS))]
    with ExitStack() as stack:
        broker, port = stack.enter_context(embedded_broker()), free_port()
        state = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        mqtt = {"url": f"mqtt://{HOST}:{broker}", "protocol": "3.1.1"}  # all that amqtt speaks
        benches, programs = [], []
        for number, (name, mode) in enumerate(STATIONS.items()):
            benches.append(stack.enter_context(closing(_Bench(name, broker, videos, first=3 * number))))
            station = {"station": name, "mode": mode, "bundle": str(bundle.resolve()), "state_dir": name}
            station_config = {
                **station,
                "camera": {"source": benches[-1].camera.url},
                "mqtt": mqtt,
                "pictures": {},
            }
            (config := state / f"{name}.yaml").write_text(yaml.safe_dump(station_config))
            programs.append(stack.enter_context(_running("prego_edge", "run", "--config", config)))
        options = "--broker", config, "--port", port, "--sample", 0.5
        programs.append(stack.enter_context(_running("prego_console", state / "console", *options)))
        out.print("\nThe shift goes on until Ctrl-C. Its first verdicts come within a minute.", style="bold")
        while all(program.poll() is None for program in programs):
            time.sleep(0.5)
        raise PregoError("the demo stopped because one of its programs did")


class _Bench:
    """Scans a unit, plays its video to the station's camera, says that it is finished, and takes the next."""

    def __init__(self, station: str, broker: int, videos: list[Path], first: int) -> None:
        self.camera = LoopbackCamera()
        self._station = station
        self._is_watched, self._closing = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._work, args=(broker, videos, first), daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        self._thread.join()
        self.camera.close()

    def _work(self, broker: int, videos: list[Path], first: int) -> None:
        def hear(_: str, status: dict[str, object]) -> None:
            if status.get("checking"):
                self._is_watched.set()

        def command(name: str, **fields: str) -> None:
            content = {"id": uuid.uuid4().hex, "command": name, **fields}
            client.publish(f"prego/{self._station}/command", json.dumps(content), qos=1)

        with subscription(broker, f"prego/{self._station}/status", hear) as client:
            while not self._is_watched.is_set() and not self._closing.is_set():
                self._play(islice(_frames(videos[first]), int(RATE)))
            for number in takewhile(lambda _: not self._closing.is_set(), count(first)):
                frames, afterwards = list(_frames(videos[number % len(videos)])), int(VERDICT_SECONDS * RATE)
                command("start", serial=f"CART-{self._station[-1]}{number + 1:04}")
                self._play(frames[:-afterwards])
                command("end")
                self._play(frames[-afterwards:])

    def _play(self, frames: Iterable[Frame]) -> None:
        began = time.monotonic()
        for number, frame in enumerate(frames, 1):
            if self._closing.wait(began + number / RATE - time.monotonic()):
                return
            self.camera.show(frame.image)


def _frames(video: Path) -> Iterator[Frame]:
    return read_frames(video, Preview(RATE, *SIZE))


def _with_wording(taught: Path, target: Path) -> tuple[Path, list[str]]:
    """A copy of the bundle with titles and instructions, and its steps."""
    with writing_bundle(target, based_on=Bundle.open(taught)) as draft:
        stated = yaml.safe_load((draft / PROCEDURE).read_text())
        steps = stated["procedures"]["default"]["steps"]
        for step, rules in steps.items():
            steps[step] = (rules or {}) | dict(zip(("title", "instruction"), WORDING[step], strict=True))
        (draft / PROCEDURE).write_text(yaml.safe_dump(stated, sort_keys=False))
    return target, list(steps)


def _filmed(folder: Path, steps: list[str], number: int) -> Path:
    *first, lid = correct_order(number)
    faulty, fault = UNITS[number]
    shots = paced([*first, *([WIPE] if WIPE in steps else []), lid], number, glances=0)
    shots.append(Shot(IDLE, 1 + VERDICT_SECONDS))
    if faulty:
        at = [shot.action for shot in shots].index(faulty)
        if fault == "hidden":
            shots[at:] = [Shot(COVERED, 4 + VERDICT_SECONDS)]
        else:
            shots[at] = replace(shots[at], fault="mimed" if fault == "mimed" else "wrong")
    return film(folder / f"unit-{number}.mp4", shots, UNSEEN_BENCH, RATE)


@contextmanager
def _running(module: str, *arguments: object) -> Iterator["subprocess.Popen[bytes]"]:
    with subprocess.Popen(**python_child(module, *map(str, arguments))) as program:
        try:
            yield program
        finally:
            program.terminate()
