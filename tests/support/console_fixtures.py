"""The real console as a child process, Chromium to look at it, PostgreSQL, and events to store."""

import base64
import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import urllib.error
import urllib.parse
import urllib.request
import uuid
from datetime import datetime, timezone
from pathlib import Path

import numpy as np
import pytest

from prego_export.demo.camera import LoopbackCamera
from tests.support.broker_fixtures import free_port, wait_until
from tests.support.colour_fixtures import COLOURS, with_texture

TABLET = {"width": 1180, "height": 820}


class ConsoleProcess:
    def __init__(self, folder, broker_url, *options):
        self.folder, self.port = folder / "console", free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self._log, self.process = folder / "console.log", None
        self._options = ["--broker", broker_url, "--port", self.port, *options]

    def command(self, *options):
        return list(map(str, [sys.executable, "-m", "prego_console", self.folder, *options]))

    def start(self):
        with self._log.open("w") as log:
            self.process = subprocess.Popen(self.command(*self._options), stdout=log, stderr=log)
        wait_until(lambda: self.process.poll() is not None or "The console is at" in self.log())
        assert self.process.poll() is None, self.log()
        return self

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def log(self):
        return self._log.read_text()

    def request(self, path, content=None, method=None, login=None, **headers):
        """The status and the body."""
        body = None if content is None else json.dumps(content).encode()
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        if login:
            headers["Authorization"] = "Basic " + base64.b64encode(":".join(login).encode()).decode()
        asked = urllib.request.Request(
            self.url + path, body, {"Content-Type": "application/json", **headers}, method=method
        )
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(asked) as answer:
                return answer.status, answer.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()

    def get(self, path):
        """The JSON, or None for a 404."""
        status, body = self.request(path)
        assert status in (200, 404), body
        return json.loads(body) if status == 200 else None

    def wait_connected(self, login=None):
        wait_until(
            lambda: "prego_console_faults 0" in self.request("/metrics", login=login)[1], explain=self.log
        )
        return self

    def wait_for_unit(self, serial, result):
        def found():
            unit = self.get(f"/api/units/{urllib.parse.quote(serial, safe='')}")
            return unit if unit and unit["result"] == result else None

        return wait_until(found, explain=self.log)


@pytest.fixture
def console(tmp_path, mosquitto):
    """Makes a `ConsoleProcess`, not yet started, from its options."""
    made = []

    def make(*options):
        made.append(ConsoleProcess(tmp_path, mosquitto.url, *options))
        return made[-1]

    yield make
    for each in made:
        each.kill()
        if each.process:
            print(each.log())


@pytest.fixture(scope="module")
def chromium():
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--no-proxy-server"])


@pytest.fixture
def tab(chromium):
    """A page at a tablet's size. An error in its scripts fails the test."""
    page, errors = chromium.new_page(viewport=TABLET), []
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    page.close()
    assert not errors


@pytest.fixture(scope="module")
def postgresql():
    """Debian's server on loopback. Yields a function that makes a database and returns its URL."""
    import psycopg

    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    user, port = "postgres" if os.geteuid() == 0 else None, free_port()  # it refuses to run as root

    def run(program, *arguments):
        subprocess.run([programs / program, "-D", folder, *arguments], user=user, cwd="/", check=True)

    def create():
        name = f"test_{uuid.uuid4().hex}"
        with psycopg.connect(f"postgresql://prego@127.0.0.1:{port}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"postgresql://prego@127.0.0.1:{port}/{name}"

    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)
        run("initdb", "--username=prego", "--auth=trust", "--encoding=UTF8", "--no-sync")
        run("pg_ctl", "start", "-l", f"{folder}/log", "-o", f"-h 127.0.0.1 -p {port} -k {folder} -F")
        try:
            yield create
        finally:
            run("pg_ctl", "stop", "-m", "immediate")


class ColourCamera(LoopbackCamera):
    """Shows its `scene`, one of the colour bundle's."""

    def __init__(self):
        super().__init__()
        self.scene, self._closing = "idle", threading.Event()
        threading.Thread(target=self._film, daemon=True).start()

    def close(self):
        self._closing.set()
        super().close()

    def _film(self):
        stripes = np.where(np.arange(160) // 40 % 2, 35, -35)[:, None]
        while not self._closing.wait(0.1):
            stripes = np.roll(stripes, 3, axis=0)
            scene = self.scene
            self.show(with_texture(scene, np.tile((COLOURS[scene] + stripes).astype(np.uint8), (120, 1, 1))))


class Line:
    """The payloads that a station would send, made by the classes that write them."""

    def __init__(self, station="st1", mode="live"):
        from prego_edge.transport.envelope import Stamper

        self._stamper = Stamper(station, mode=mode, bundle="2166432bc73d5bf1", revision="9f7b8f3a")
        self.time = None

    def unit(self, serial, result="pass", *, alarm=None, seconds=(4, 8), procedure="cart", replaces=None):
        """With an `alarm`, that step was skipped; the unit passes only by rework."""
        from prego_edge.core import events

        shared, at = {"cycle": f"c{self._stamper.seq}", "at": 0.0}, 0
        named = {"serial": serial, **shared}
        made = [events.StartedEvent(procedure=procedure, variant=None, commanded=True, **named)]
        steps, mistakes = [], ()
        for index, length in enumerate(seconds):
            steps.append(events.StepRecord(index, f"step-{index}", "motion", at, at := at + length))
            made.append(events.StepEvent(index=index, step=steps[-1].step, score=0, scores={}, **named))
        if alarm:
            fault = {"kind": "skipped", "step": "lid", "expected": (alarm,), "message": f"Skipped '{alarm}'."}
            mistakes = (events.Mistake(mistake=f"{shared['cycle']}/1", **fault),)
            made.append(events.MistakeEvent(mistake=mistakes[0].mistake, index=1, score=9, **fault, **named))
        reason = {"pass": "complete", "fail": "open_mistake", "unverified": "unseen"}[result]
        outcome = {"result": result, "reason": reason, "open" if result == "fail" else "resolved": mistakes}
        made.append(
            events.VerdictEvent(steps=steps, procedure=procedure, replaces=replaces, **outcome, **named)
        )
        time = (self.time or datetime.now(timezone.utc)).isoformat()
        return [self._stamper.stamp(event) | {"time": time} for event in made]


def store(recorder, payloads):
    from prego_console.messages import Event

    texts = list(map(json.dumps, payloads))
    recorder.store([(Event.model_validate_json(text), text) for text in texts])
