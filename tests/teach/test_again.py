"""Teaching again into a bundle, on features in .npy files, which need only seconds."""

import shutil

import numpy as np
import pytest

from prego_edge.bundle import Bundle
from prego_edge.player import Player
from prego_export.labels import read_recordings
from prego_export.labels.clips import STEP_CLIPS
from prego_export.reteaching.material import Material
from prego_export.reteaching.memory import FILE, Memory
from prego_export.teach import Options, teach
from tests.teach.test_training import RATE, record

OPTIONS = Options(feature_rate=RATE)
ORDER = ["lift", "push"]


@pytest.fixture(scope="module")
def taught(tmp_path_factory):
    folder = tmp_path_factory.mktemp("again")
    (folder / "runs").mkdir()
    for seed in (1, 2, 3):
        record(folder / "runs" / f"run-{seed}.npy", ORDER, seed)
    teach(folder / "runs", folder / "bundle", OPTIONS)
    return folder


@pytest.fixture
def folder(taught, tmp_path):
    return shutil.copytree(taught, tmp_path / "copy")


def remembered(folder, options=OPTIONS):
    return Memory(folder / "bundle", Material(read_recordings(folder / "runs", RATE)), options)


def test_a_step_from_clips_is_required_and_the_old_runs_still_serve(folder, capsys):
    (folder / "runs" / STEP_CLIPS).mkdir()
    for seed in (4, 5, 6):
        record(folder / "runs" / STEP_CLIPS / f"drop-{seed}.npy", ["drop"], seed)
    teach(folder / "runs", folder / "bundle", OPTIONS)
    said = capsys.readouterr().err
    assert "Going on from the last teaching" in said and "when 'drop' is due" in said
    assert "did not pass" not in said
    builds = [[*ORDER, "drop"], ["lift", "drop", "push"], ORDER]
    with Player(folder / "bundle") as player:
        results = [[*player.play(record(folder / "build.npy", order, 7))][-1].result for order in builds]
        assert [run.run for run in player.rules.runs] == ["run-1", "run-2", "run-3"]
    assert results == ["pass", "pass", "fail"]


def test_what_was_learned_is_outside_the_seal(taught):
    assert (taught / "bundle" / FILE).is_file()
    assert not any(name.startswith(".") for name in Bundle.open(taught / "bundle").checksums)


def test_a_run_that_was_trained_on_is_never_held_out_later(folder):
    for file in (folder / "runs").glob("run-3.*"):
        file.rename(file.with_stem("a"))
    record(folder / "runs" / "z.npy", ORDER, 4)
    memory = remembered(folder)
    assert memory.earlier
    assert [memory.material.runs[each].run.run for each in memory.held_out] == ["a"]


def test_a_video_that_is_taken_out_or_changed_is_forgotten(folder, capsys):
    np.save(folder / "runs" / "run-1.npy", np.load(folder / "runs" / "run-1.npy") + 1)
    assert not remembered(folder).earlier
    assert "a video that was taught is gone" in capsys.readouterr().err


@pytest.mark.parametrize("change", [{"fresh": True}, {"seed": 1}, {"effort": 2}])
def test_other_options_start_anew(folder, change):
    assert not remembered(folder, Options(feature_rate=RATE, **change)).earlier


def test_a_damaged_memory_costs_only_time(folder, capsys):
    (folder / "bundle" / FILE).write_bytes((folder / "bundle" / FILE).read_bytes()[:1000])
    assert not remembered(folder).earlier
    assert "teaching starts anew" in capsys.readouterr().err
