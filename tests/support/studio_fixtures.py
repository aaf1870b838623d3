"""A product in a running console, and short videos to fill it with."""

import http.client
import json
import os
import time
from urllib.parse import urlencode

import pytest

from tests.support.colour_fixtures import STEPS, write_colour_clip

STEP_SECONDS, REST_SECONDS = 1.4, 1.0
SWAPPED = ("base", "cover", "wheel", "label")
BRIEF_TEACHING = """
import sys

if "teach" in sys.argv:
    from prego_export.onnx import export

    export.COMPARED_FRAMES = export.FEW_FRAMES = 50
    sys.argv += ["--effort", "0.2"]
"""


def scenes_of(order):
    rest = ("idle", REST_SECONDS)
    return [rest, *(scene for step in order for scene in ((step, STEP_SECONDS), rest))]


def show(camera, order):
    for scene, seconds in scenes_of(order):
        camera.scene = scene
        time.sleep(seconds)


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
        write_colour_clip(folder / f"IMG_{at}.MP4", scenes_of(order), fps=10 + at): order
        for at, order in enumerate(orders)
    }


@pytest.fixture
def brief_teaching(tmp_path, monkeypatch):
    """Where a console starts `teach`, that trains and compares for no longer than colours need."""
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "sitecustomize.py").write_text(BRIEF_TEACHING)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"), prepend=os.pathsep)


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
        files = (file for file in self.folder.rglob("*") if file.is_file() and not file.is_symlink())
        named = {file.relative_to(self.folder).as_posix(): file for file in files}
        return {name: file.read_bytes() for name, file in named.items() if not name.startswith(".")}


def answer_to(connection):
    answer = connection.getresponse()
    return _read(answer.status, answer.read().decode())


def _read(status, body):
    content = json.loads(body) if body[:1] in ("{", "[") else body
    return status, content["detail"] if status >= 400 and isinstance(content, dict) else content


@pytest.fixture
def product(console):
    return OpenProduct(console().start())
