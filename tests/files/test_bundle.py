import json

import pytest

from prego_edge.bundle import Bundle, writing_bundle
from prego_edge.errors import PregoError
from prego_edge.system.files import replacing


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
