"""A product in a running console, and short videos to fill it with."""

import http.client
import json
import os
import time
from urllib.parse import urlencode

import pytest

from prego_export.folders import visible_files
from tests.support.colour_fixtures import STEPS, with_texture, write_colour_clip

STEP_SECONDS, REST_SECONDS = 1.4, 1.0
SWAPPED = ("base", "cover", "wheel", "label")
BRIEF_TEACHING = """
import os, sys, time

if "teach" in sys.argv:
    while os.path.exists({gate!r}):
        time.sleep(0.05)
    from prego_export.onnx import compare

    compare.UNTIL_SURE = compare.BRIEFLY = compare.Extent(50, 50)
    sys.argv += ["--effort", "0.3"]
"""


def scenes_of(order):
    rest = ("idle", REST_SECONDS)
    return [rest, *(scene for step in order for scene in ((step, STEP_SECONDS), rest))]


def show(camera, order, mes):
    """At the pace of the builds, or more slowly if the station is slow to see a step."""
    for scene, seconds in scenes_of(order):
        camera.scene, heard = scene, len(mes.hears.messages)
        time.sleep(seconds)
        if scene != "idle":
            mes.hears.wait_for("step", step=scene, after=heard)


def marks_of(order):
    starts = [REST_SECONDS + at * (STEP_SECONDS + REST_SECONDS) for at in range(len(order))]
    return [
        {"step": step, "start": start, "end": start + STEP_SECONDS}
        for step, start in zip(order, starts, strict=True)
    ]


@pytest.fixture(scope="session")
def builds(tmp_path_factory):
    """Five videos without labels, each with the order of its steps."""
    folder = tmp_path_factory.mktemp("builds")
    orders = (STEPS, STEPS, SWAPPED, STEPS, SWAPPED)
    return {
        write_colour_clip(folder / f"IMG_{at}.MP4", scenes_of(order), fps=10 + at, finish=with_texture): order
        for at, order in enumerate(orders)
    }


@pytest.fixture
def teaching_gate(tmp_path, monkeypatch):
    """A file. Where a console starts `teach`, that waits while it exists, and trains only as colours need."""
    (site := tmp_path / "site").mkdir()
    (site / "sitecustomize.py").write_text(BRIEF_TEACHING.format(gate=str(site / "gate")))
    monkeypatch.setenv("PYTHONPATH", str(site), prepend=os.pathsep)
    yield site / "gate"
    (site / "gate").unlink(missing_ok=True)


class OpenProduct:
    def __init__(self, console, name="Cart 2"):
        self.console, self.folder = console, console.folder / "products" / name
        self.path = f"/products/{name.replace(' ', '%20')}"
        self.url = console.url + self.path
        assert console.request("/api/products", {"name": name})[0] == 200

    def ask(self, method, path, content=None, **query):
        """The status, and the JSON or the reason for a refusal."""
        return _read(*self.console.request(f"/api{self.path}/{path}?{urlencode(query)}", content, method))

    def begin_upload(self, name, size, **headers):
        connection = http.client.HTTPConnection("127.0.0.1", self.console.port)
        address = f"/api{self.path}/upload?{urlencode({'file': name})}"
        connection.request("PUT", address, headers={"Content-Length": size, **headers})
        return connection

    def upload(self, name, content):
        connection = self.begin_upload(name, len(content))
        connection.send(content)
        return answer_to(connection)

    def add_marked(self, builds):
        for video, order in builds.items():
            rows = "".join(f"{each['start']},{each['end']},{each['step']}\n" for each in marks_of(order))
            assert self.upload(video.name, video.read_bytes())[0] == 200
            assert self.upload(f"{video.stem}.csv", f"start,end,step\n{rows}".encode())[0] == 200

    def files(self):
        """All that a person put there, with its content."""
        files = (file for file in visible_files(self.folder) if not file.is_symlink())
        return {file.relative_to(self.folder).as_posix(): file.read_bytes() for file in files}


def answer_to(connection):
    answer = connection.getresponse()
    return _read(answer.status, answer.read().decode())


def _read(status, body):
    content = json.loads(body) if body[:1] in ("{", "[") else body
    return status, content["detail"] if status >= 400 and isinstance(content, dict) else content


@pytest.fixture
def product(console):
    return OpenProduct(console().start())
