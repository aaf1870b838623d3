"""Each stated limit, just past its value, in a process that has little memory and time."""

import json
import os
import resource
import subprocess
import sys
import zipfile
from contextlib import closing

import av
import numpy as np
import pytest

from prego_edge.errors import PregoError
from prego_edge.system.files import MIB
from prego_edge.system.store import Store
from prego_edge.transport import commands
from prego_edge.transport.archive import Archive
from prego_edge.transport.outbox import Outbox
from prego_edge.transport.settings import MqttSettings
from prego_export.labels.clips import ALARMS, read_alarms
from tests.support.clips import ffmpeg

MEMORY, CPU_SECONDS = 1024 * MIB, 20


def refusal(*arguments, cwd, piped=None):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
        resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))

    with subprocess.Popen(piped or ["true"], stdout=subprocess.PIPE, cwd=cwd) as source:
        options = {"stdin": source.stdout, "capture_output": True, "text": True, "preexec_fn": cap}
        done = subprocess.run([sys.executable, *map(str, arguments)], cwd=cwd, **options)
    assert (done.returncode in (1, 78), len(done.stderr.splitlines())) == (True, 1), done.stderr[-500:]
    return done.stderr


def run(steps, **fields):
    return json.dumps({"run": "1", "steps": [{"step": step} for step in steps], **fields}) + "\n"


def numbered(count):
    return [f"s{number}" for number in range(count)]


STEP_LISTS = {
    "64 MiB": lambda: run("ab").ljust(64 * MIB + 1),
    "100,000": lambda: run("a" * 100_001),
    "limit of 100,000": lambda: run("aa").replace("}, {", "}, " + '{"step": "a"}, ' * 3_999_998 + "{"),
    "20,000 runs": lambda: run("ab") * 20_001,
    "limit of 20,000 runs": lambda: run("a") * 1_600_000,
    "1,000 steps": lambda: run(numbered(1001)),
    "20,000,000": lambda: "".join(run(numbered(200), variant=str(number)) for number in range(501)),
    "500 characters": lambda: run(["a" * 501]),
    "recursion limit": lambda: '{"run": "1", "note": ' + "[" * 100_000,
}


@pytest.mark.parametrize("route", ["file", "pipe"])
@pytest.mark.parametrize("limit", STEP_LISTS)
def test_a_step_list(tmp_path, limit, route):
    (tmp_path / "runs.jsonl").write_text(STEP_LISTS[limit]())
    name, piped = ("runs.jsonl", None) if route == "file" else ("/dev/stdin", ["cat", "runs.jsonl"])
    assert limit in refusal("-m", "prego_export", "procedure", name, "-o", "out", cwd=tmp_path, piped=piped)
    (tmp_path / "runs.jsonl").unlink()


@pytest.mark.parametrize(
    ("command", "limit"),
    [("prego_export procedure /dev/stdin -o out", "64 MiB"), ("prego_edge run --config /dev/stdin", "8 MiB")],
)
def test_a_pipe_without_end(tmp_path, command, limit):
    assert limit in refusal("-m", *command.split(), cwd=tmp_path, piped=["yes"])


def stated(steps, **fields):
    return json.dumps({"format": 1, "procedures": {"cart": {"steps": steps, **fields}}})


PROCEDURES = {
    "8 MiB": lambda: stated({"a": None}).ljust(8 * MIB + 1),
    "32 levels": lambda: "procedures: " + "[" * 32 + "]" * 32,
    "500,000 values": lambda: "procedures: [" + "a," * 500_001 + "]",
    "limit of 500,000 values": lambda: "procedures: [" + "a," * 4_000_000 + "]",
    "levels or 500,000": lambda: "".join(
        f"k{n}: &k{n} [{f'*k{n - 1},' * 9 if n else 'a'}]\n" for n in range(12)
    ),
    "1,000": lambda: stated(dict.fromkeys(numbered(1001))),
    "1,000 ": lambda: stated({step: {"count": 200} for step in numbered(5)} | {"last": None}),
    "20,000,000": lambda: stated(dict.fromkeys(numbered(200)), variants=numbered(501)),
    "200": lambda: stated({"a": {"count": 201}}),
    "500 characters": lambda: stated({"a" * 501: None}),
    "200 characters": lambda: stated({"a": {"title": "a" * 201}}),
    "2000 characters": lambda: stated({"a": {"instruction": "a" * 2001}}),
}


@pytest.mark.parametrize("limit", PROCEDURES)
def test_a_procedure(tmp_path, limit):
    (tmp_path / "procedure.yaml").write_text(PROCEDURES[limit]())
    assert limit.strip() in refusal("-m", "prego_export", "check", ".", cwd=tmp_path)


def configured(station="st1", **mqtt):
    parts = {"bundle": "bundle", "camera": {"source": "0"}, "mqtt": {"url": "mqtt://127.0.0.1", **mqtt}}
    return json.dumps({"station": station, **parts})


CONFIGS = {
    "8 MiB": lambda: configured().ljust(8 * MIB + 1),
    "32 levels": lambda: "station: " + "[" * 32 + "]" * 32,
    "64 letters": lambda: configured("a" * 65),
    "outbox_limit": lambda: configured(outbox_limit=1_000_001),
    "archive_limit": lambda: configured(archive_limit=1_000_001),
}


@pytest.mark.parametrize("limit", CONFIGS)
def test_a_config(tmp_path, limit):
    (tmp_path / "edge.yaml").write_text(CONFIGS[limit]())
    assert limit in refusal("-m", "prego_edge", "run", "--config", "edge.yaml", cwd=tmp_path)


READ_LABELS = """
import sys
from pathlib import Path
from prego_edge.errors import PregoError
from prego_export.labels.checks import tidy
from prego_export.labels.folder import read_labels
try:
    tidy(read_labels(Path(sys.argv[1]), Path("run.npy"), 10), 10)
except PregoError as error:
    sys.exit(str(error))
"""
LABELS = {
    "64 MiB": lambda: "start,end,step\n0,9,a\n".ljust(64 * MIB + 1),
    "100,000 rows": lambda: "start,end,step\n" + "0,9,a\n" * 100_001,
    "limit of 100,000 rows": lambda: "start,end,step\n" + "0,9,a\n" * 10_000_000,
    "500 characters": lambda: f"start,end,step\n0,9,{'a' * 501}",
    "not a supported label file": lambda: "title\n" * 51 + "start,end,step\n0,9,a",
}


@pytest.mark.parametrize("limit", LABELS)
def test_a_label_file(tmp_path, limit):
    (tmp_path / "run.csv").write_text(LABELS[limit]())
    assert limit in refusal("-c", READ_LABELS, "run.csv", cwd=tmp_path)
    (tmp_path / "run.csv").unlink()


def test_a_workbook_counts_as_unpacked(tmp_path):
    with zipfile.ZipFile(tmp_path / "run.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book:
        book.writestr("xl/sharedStrings.xml", bytes(64 * MIB + 1))
    assert "64 MiB" in refusal("-c", READ_LABELS, "run.xlsx", cwd=tmp_path)


def lasting(path, seconds):
    """Three frames, of which the last ends then."""
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", rate=1, width=32, height=32, options={"bf": "0"})
        for stamp in (0, 1, seconds - 1):
            frame = av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8))
            frame.pts = stamp
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


VIDEOS = {
    "8K": lambda path: ffmpeg("-f", "lavfi", "-i", "color=s=8192x4322:d=0.04", "-c:v", "mjpeg", path),
    "24 hours": lambda path: lasting(path, 24 * 3600 + 1),
    "not a regular file": os.mkfifo,
}


@pytest.mark.parametrize("limit", VIDEOS)
def test_a_video(tmp_path, colour_bundle, limit):
    VIDEOS[limit](tmp_path / "run.mkv")
    assert limit in refusal("-m", "prego_edge", "replay", colour_bundle, "run.mkv", cwd=tmp_path)


def test_a_video_to_label(tmp_path):
    for name, seconds in (("first", 10), ("second", 11)):
        lasting(tmp_path / f"{name}.mkv", seconds)
        (tmp_path / f"{name}.csv").write_text("start,end,step\n0,4,a\n5,9,b\n")
    lasting(tmp_path / "long.mkv", 30 * 60 + 1)
    assert "31 minutes, and the limit is 30" in refusal("-m", "prego_export", "label", ".", cwd=tmp_path)


def test_an_alarms_clip(tmp_path):
    (tmp_path / ALARMS).mkdir()
    lasting(tmp_path / ALARMS / "a.mkv", 31)
    mistake = dict.fromkeys(["cycle", "at", "index", "step"]) | {"mistake": "1", "message": ""}
    review = {"mark": "false", "mistake": mistake | {"score": 1, "kind": "skipped", "expected": []}}
    (tmp_path / ALARMS / "a.json").write_text(json.dumps(review))
    with pytest.raises(PregoError, match="30 s at most"):
        read_alarms(tmp_path)


# The source sends zeros that take no memory, and the disk has `free` bytes.
DOWNLOAD = """
import mmap, shutil, sys, types
from pathlib import Path
from prego_edge.bundle import Bundle
from prego_edge.bundle.download import download
from prego_edge.errors import PregoError
bundle, padded, size, free = Bundle.open(Path(sys.argv[1])), sys.argv[2], *map(int, sys.argv[3:])
shutil.disk_usage = lambda _: types.SimpleNamespace(free=free)
def blocks(name):
    yield (content := (bundle.path / name).read_bytes())
    if name == padded:
        yield mmap.mmap(-1, size - len(content), mmap.MAP_PRIVATE, mmap.PROT_READ)
try:
    download(bundle.hash, blocks, Path("arrived"))
except PregoError as error:
    sys.exit(str(error))
"""


@pytest.mark.parametrize(
    ("name", "size", "free", "limit"),
    [
        ("runs.jsonl", 4096 * MIB + 1, 256 * MIB, "limit of 4096 MiB"),
        ("manifest.json", 4 * MIB + 1, 256 * MIB, "limit of 4 MiB"),
        ("manifest.json", MIB, 256 * MIB - 1, "less than 256 MiB free"),
    ],
)
def test_a_download(tmp_path, colour_bundle, name, size, free, limit):
    assert limit in refusal("-c", DOWNLOAD, colour_bundle, name, size, free, cwd=tmp_path)
    assert not (tmp_path / "arrived" / name).exists()


def test_a_benchmarks_file(tmp_path):
    (tmp_path / "error_annotations.json").write_text("{}".ljust(16 * MIB + 1))
    assert "16 MiB" in refusal("-m", "prego_export", "import-benchmark", ".", "-o", "out", cwd=tmp_path)


def test_a_benchmarks_folder(tmp_path):
    (tmp_path / ".thousand").mkdir()
    for name in numbered(1000):
        (tmp_path / ".thousand" / name).touch()
    for name in numbered(200):
        (tmp_path / name).symlink_to(".thousand")
    (tmp_path / "one more").touch()
    assert "200,000" in refusal("-m", "prego_export", "import-benchmark", ".", "-o", "out", cwd=tmp_path)


def test_the_rate_of_an_imported_recognizer(tmp_path):
    command = "recognizer a -o b --backbone c --procedure d --classes e --samples f --rate 120.01"
    assert "up to 120" in refusal("-m", "prego_export", *command.split(), cwd=tmp_path)


COMMANDS = {
    128: lambda size: json.dumps({"id": "a" * size, "command": "end"}),
    200: lambda size: json.dumps({"id": 1, "command": "start", "serial": "a" * size}),
    1000: lambda size: json.dumps({"id": 1, "command": "dismiss", "mistake": "1", "reason": "a" * size}),
    4096: lambda size: json.dumps({"id": 1, "command": "end"}).ljust(size),
}


@pytest.mark.parametrize("limit", COMMANDS)
def test_a_command(limit):
    def parse(size):
        return commands.parse(commands.Request(COMMANDS[limit](size).encode(), retained=False, received=0))

    assert parse(limit)
    with pytest.raises(PregoError, match=str(limit)):
        parse(limit + 1)


def test_a_resend(tmp_path):
    with closing(Archive(tmp_path, 20_000)) as archive:
        archive.add((seq, 'prego/st1/step {"type": "step"}') for seq in range(1, 10_002))
    settings = MqttSettings(url="mqtt://127.0.0.1")
    with closing(Store(tmp_path)) as store, closing(Outbox(store, settings)) as outbox:
        with pytest.raises(PregoError, match="limit of 10,000 events; ask for up to 10000 first"):
            outbox.resend(1, 10_001)
        assert outbox.resend(1, 10_000) == 10_000
