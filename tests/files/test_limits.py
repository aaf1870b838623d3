"""Each stated limit, just past its value, in a process that has little memory and time."""

import json
import resource
import subprocess
import sys
import zipfile

import pytest

from prego_edge.system.files import MIB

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
}


@pytest.mark.parametrize("limit", PROCEDURES)
def test_a_procedure(tmp_path, limit):
    (tmp_path / "procedure.yaml").write_text(PROCEDURES[limit]())
    assert limit.strip() in refusal("-m", "prego_export", "check", ".", cwd=tmp_path)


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
