import itertools
import json
import os
import shutil
import subprocess
import sys

import pytest

from prego_edge.bundle import Bundle, writing_bundle
from prego_edge.errors import PregoError
from prego_edge.system.files import replacing
from tests.support.programs import export, refusal


@pytest.fixture
def folder(tmp_path):
    with writing_bundle(tmp_path / "bundle") as draft:
        (draft / "procedure.yaml").write_text("steps: {}")
        (draft / "model.bin").write_bytes(b"weights")
    return tmp_path / "bundle"


def everything_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("failure", [KeyboardInterrupt, OSError])
def test_a_failed_export_leaves_the_old_output(folder, tmp_path, failure):
    before = everything_in(tmp_path)
    with pytest.raises(failure), writing_bundle(folder) as draft:
        (draft / "model.bin").write_bytes(b"half")
        raise failure
    with pytest.raises(failure), replacing(folder / "model.bin") as draft:
        draft.write_bytes(b"half")
        raise failure
    assert everything_in(tmp_path) == before


def test_writing_again_drops_the_old_files_and_keeps_the_users(folder):
    old = Bundle.open(folder)
    (folder / "sign-off.txt").write_text("approved")
    with writing_bundle(folder) as draft:
        (draft / "procedure.yaml").write_text("steps: {}")
    new = Bundle.open(folder)
    assert sorted(path.name for path in folder.iterdir()) == [
        "manifest.json",
        "procedure.yaml",
        "sign-off.txt",
    ]
    assert new.hash != old.hash
    assert not new.has("sign-off.txt")


def test_a_folder_that_is_no_bundle_is_never_replaced(tmp_path):
    (tmp_path / "run.mp4").write_bytes(b"video")
    with pytest.raises(PregoError, match="exists and is not a bundle"), writing_bundle(tmp_path):
        pass


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("model.bin", "other", "model.bin: damaged"),
        ("procedure.yaml", "steps: []", "run: prego-export check"),
        ("manifest.json", "\0\0\0", "manifest.json: Invalid JSON"),
        ("manifest.json", json.dumps({"format": 2}), "bundle format 2"),
        ("manifest.json", json.dumps({"format": 1, "files": {"gone": ""}}), "gone: missing"),
        ("manifest.json", json.dumps({"format": 1, "files": {"../x": ""}}), "outside the bundle"),
    ],
)
def test_a_changed_bundle_is_refused(folder, name, content, message):
    (folder / name).write_text(content)
    with pytest.raises(PregoError, match=message):
        Bundle.open(folder)


def test_only_the_bundles_own_files_change(folder):
    (folder / ".git/refs").mkdir(parents=True)
    (folder / "drawing").symlink_to("../drawings/12.pdf")
    (folder / "sign-off.txt").touch(0o600)
    (folder / "model.bin").chmod(0o640)
    kept = [folder, *(folder / name for name in (".git/refs", "drawing", "sign-off.txt", "procedure.yaml"))]
    before = [(path.lstat().st_ino, path.lstat().st_mode) for path in kept]
    with writing_bundle(folder, based_on=Bundle.open(folder)) as draft:
        (draft / "model.bin").write_bytes(b"better weights")
    assert [(path.lstat().st_ino, path.lstat().st_mode) for path in kept] == before
    assert Bundle.open(folder).file("model.bin").read_bytes() == b"better weights"
    assert (folder / "model.bin").stat().st_mode & 0o777 == 0o640


def test_rules_that_are_kept_elsewhere_are_written_through_their_link(folder, tmp_path):
    (folder / "procedure.yaml").rename(tmp_path / "rules.yaml")
    (folder / "procedure.yaml").symlink_to("../rules.yaml")
    with writing_bundle(folder) as draft:
        (draft / "procedure.yaml").write_text("steps: []")
    assert Bundle.open(folder).file("procedure.yaml").is_symlink()
    assert (tmp_path / "rules.yaml").read_text() == "steps: []"


def test_a_file_of_the_users_is_not_overwritten(folder):
    (folder / "report.html").write_text("mine")
    before = everything_in(folder)
    with (
        pytest.raises(PregoError, match=r"report\.html: the bundle needs this name"),
        writing_bundle(folder) as draft,
    ):
        (draft / "report.html").write_text("the bundle's")
    assert everything_in(folder) == before


def test_commands_work_from_inside_a_bundle_and_spare_their_input(tmp_path):
    run = json.dumps({"run": "1", "steps": [{"step": "a"}, {"step": "b"}], "shift": "late"}) + "\n"
    (tmp_path / "runs.jsonl").write_text(run)
    (bundle := tmp_path / "bundle").mkdir()
    (bundle / ".git").mkdir()
    inode = bundle.stat().st_ino
    export("procedure", "../runs.jsonl", "-o", ".", cwd=bundle)
    export("check", ".", cwd=bundle)
    assert bundle.stat().st_ino == inode
    (bundle / "runs.jsonl").write_text(run)
    assert "this input would be overwritten" in refusal(
        export, "procedure", bundle / "runs.jsonl", "-o", bundle
    )
    assert (bundle / "runs.jsonl").read_text() == run


KILLED_WRITER = """
import os, sys
from pathlib import Path
from prego_edge.bundle import writing_bundle
left = int(sys.argv[2])
def count(event, _):
    global left
    if event in ("os.rename", "os.remove", "os.rmdir") and (left := left - 1) < 0:
        os.kill(os.getpid(), 9)
sys.addaudithook(count)
with writing_bundle(Path(sys.argv[1])) as draft:
    for name in ("procedure.yaml", "other.bin"):
        (draft / name).write_text("new")
"""


def test_a_kill_at_any_point_leaves_one_whole_bundle_and_the_next_export_clears_up(folder):
    old, outcomes = shutil.copytree(folder, folder.with_name("old")), set()
    for changes in itertools.count():
        done = subprocess.run([sys.executable, "-c", KILLED_WRITER, folder, str(changes)])
        outcomes.add(tuple(Bundle.open(folder).checksums))
        for draft in folder.glob(".*"):
            os.utime(draft, (0, 0))
        with writing_bundle(folder, based_on=Bundle.open(old)):
            pass
        assert sorted(path.name for path in folder.iterdir()) == sorted(path.name for path in old.iterdir())
        if done.returncode == 0:
            break
    assert outcomes == {("model.bin", "procedure.yaml"), ("other.bin", "procedure.yaml")}


def test_the_draft_of_a_new_bundle_is_cleared_after_a_kill_but_one_in_use_is_not(tmp_path):
    subprocess.run([sys.executable, "-c", KILLED_WRITER, tmp_path / "bundle", "0"])
    assert len(list(tmp_path.iterdir())) == 1
    with replacing(tmp_path / "first") as first:
        first.write_text("1")
        with replacing(tmp_path / "second") as second:
            second.write_text("2")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["first", "second"]
