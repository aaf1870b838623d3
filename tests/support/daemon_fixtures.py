"""The real daemon as a child process, with the colour bundle and a config that a test can change."""

import json
import os
import signal
import subprocess
import sys

import pytest

from tests.support.broker_fixtures import free_port
from tests.support.colour_fixtures import STEPS, write_colour_clip

STATION = "st1"


class DaemonProcess:
    """Without a `source` its camera is a closed port, and steps come from tool commands."""

    def __init__(self, folder, bundle, broker_url, source=None, **settings):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.state, self.config = folder, folder / "state", folder / "edge.yaml"
        self.process = None
        self.settings = {
            "station": STATION,
            "bundle": bundle,
            "state_dir": self.state,
            "cache_dir": folder / "cache",
            "camera": {"source": source or f"rtsp://127.0.0.1:{free_port()}/none"},
            **settings,
            "mqtt": {"url": broker_url, **settings.get("mqtt", {})},
        }

    def start(self, before="", env=None):
        """`before` is Python to run in the daemon's process first, to inject a fault."""
        self.config.write_text(json.dumps(self.settings, default=str, indent=1))
        program = f"{before}\nfrom prego_edge.cli import main\nmain()"
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-c", program, "run", "--config", self.config],
                stdout=log,
                stderr=log,
                env=os.environ | (env or {}),
            )
        return self

    def wait(self):
        assert self.process.wait(120) == 0, self.log()

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        self.wait()

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def log(self):
        return (self.folder / "log").read_text()


@pytest.fixture
def daemon(tmp_path, colour_bundle, mosquitto):
    """Makes a `DaemonProcess`, not yet started, from a source and config keys."""
    made = []

    def make(source=None, **settings):
        bundle = settings.pop("bundle", colour_bundle)
        made.append(
            DaemonProcess(tmp_path / f"daemon-{len(made)}", bundle, mosquitto.url, source, **settings)
        )
        return made[-1]

    yield make
    for each in made:
        each.kill()
        if each.process:
            print(each.log())


@pytest.fixture(scope="session")
def idle_clip(tmp_path_factory):
    return write_colour_clip(tmp_path_factory.mktemp("clips") / "idle.mp4", [("idle", 300)], 10, (64, 48))


class Mes:
    """Commands one station, and hears all that it says."""

    def __init__(self, subscriber, station=STATION):
        self.hears, self._station = subscriber, station

    def ask(self, name, **fields):
        return self.hears.command(self._station, name, **fields)

    def do(self, name, **fields):
        response = self.ask(name, **fields)
        assert response["ok"], response
        return response

    def steps(self, *steps):
        for step in steps:
            self.do("step", step=step)

    def build(self, serial, steps=STEPS):
        """A whole unit, reported by a tool. Returns its cycle's name."""
        cycle = self.do("start", serial=serial)["cycle"]
        self.steps(*steps)
        self.do("end")
        return cycle

    def wait_ready(self):
        """Until a status from now on shows the station running. A last will names its bundle too."""
        return self.hears.next(
            "status", lambda status: status.get("bundle"), station=self._station, state="online"
        )


@pytest.fixture
def mes(mosquitto):
    return Mes(mosquitto.subscribe())


@pytest.fixture
def listen(tmp_path):
    """Starts a program, and returns a function that reads its output so far."""
    started = []

    def start(*command, **environment):
        output = tmp_path / f"output-{len(started)}"
        with output.open("w") as file:
            options = {"stdout": file, "stderr": file, "env": os.environ | environment}
            started.append(subprocess.Popen(list(map(str, command)), **options))
        return output.read_text

    yield start
    for process in started:
        process.kill()
        process.wait()
