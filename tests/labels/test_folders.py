import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from prego_edge.bundle.runfile import read_runs, write_runs
from prego_edge.errors import PregoError
from prego_edge.player import Setup
from prego_export.checkpoints.inputs import sample_files
from prego_export.evaluation.inputs import evaluate
from prego_export.labels.folder import read_recordings, staged_mistakes
from prego_export.paper.sources.download import Download
from prego_export.synthetic.film import film
from prego_export.synthetic.script import IDLE, Shot
from tests.support.programs import replay


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return film(tmp_path_factory.mktemp("clip") / "clip.mp4", [Shot(IDLE, 8)], seed=0, rate=5)


@pytest.fixture
def add(clip, tmp_path):
    def add_run(name, *steps):
        video = tmp_path / name
        video.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(clip, video)
        rows = [f"{4 * index},{4 * index + 4},{step}\n" for index, step in enumerate(steps)]
        if steps:
            video.with_suffix(".csv").write_text("start,end,step\n" + "".join(rows))
        return video

    return add_run


def test_letter_case_and_a_macs_litter_change_nothing(add, tmp_path):
    add("a.MP4", "wheel", "lid")
    add("b.mp4", "Wheel", "lid")
    (tmp_path / "._a.MP4").write_bytes(b"\0\5")
    warnings = []
    recordings = read_recordings(tmp_path, warn=warnings.append)
    assert [each.run.names for each in recordings] == [("wheel", "lid")] * 2
    assert warnings == []


def test_subfolders_name_procedures_and_variants_and_mistakes_are_never_taught(add, tmp_path):
    add("cart/red/1.mp4", "wheel")
    add("crane/1.mp4", "wheel")
    staged = add("mistakes/1.mp4", "lid")
    runs = [each.run for each in read_recordings(tmp_path)]
    assert [(run.procedure, run.variant) for run in runs] == [("cart", "red"), ("crane", None)]
    assert staged_mistakes(tmp_path) == [staged]


def test_every_command_finds_the_same_files_in_a_folder(add, tmp_path, colour_bundle):
    runs = tmp_path / "runs"
    add("runs/cart/1.mp4", "wheel")
    add("elsewhere/1.mp4", "wheel").with_suffix(".csv").rename(tmp_path / "elsewhere/1.MP4.CSV")
    (runs / "crane").symlink_to(tmp_path / "elsewhere")
    (runs / "cart/again").symlink_to(runs)
    (runs / "cart/folder.mp4").mkdir()
    for litter in ("cart/._1.mp4", ".Trash/1.mp4", "__MACOSX/cart/1.mp4", "$RECYCLE.BIN/1.mp4"):
        add(f"runs/{litter}").write_bytes(b"\0\5")
    visible = [runs / "cart/1.mp4", runs / "crane/1.mp4"]
    assert [each.video for each in read_recordings(runs)] == visible
    assert sample_files(runs, features=False) == visible
    assert Download(runs).all("*.csv") == [runs / "cart/1.csv", runs / "crane/1.MP4.CSV"]
    figures = evaluate(colour_bundle, Setup(), [runs], [], left_out=False)["monitor"]
    assert figures["correct cycles alarmed"]["total"] == 2


def test_a_misspelt_and_a_rare_step_are_reported_with_their_row(add, tmp_path):
    add("a.mp4", "attach-wheel", "lid")
    add("b.mp4", "attach-wheel", "lid")
    add("c.mp4", "lid", "atach-wheel")
    warnings = []
    read_recordings(tmp_path, warn=warnings.append)
    assert len(warnings) == 2
    assert "c.csv:3: 'atach-wheel' is close to 'attach-wheel'" in warnings[0]
    assert "c.csv:3: too few examples of 'atach-wheel'" in warnings[1]


def test_names_that_differ_by_a_separator_are_refused(add, tmp_path):
    add("a.mp4", "attach-wheel")
    add("b.mp4", "attach wheel")
    with pytest.raises(PregoError, match=r"b.csv:2: 'attach wheel' is nearly 'attach-wheel' \(.*a.csv:2"):
        read_recordings(tmp_path)


def test_no_run_drops_out_unnoticed(add, tmp_path):
    add("a.mp4", "wheel")
    add("b.mp4", "wheel").unlink()
    with pytest.raises(PregoError, match=r"b.csv: its video is missing"):
        read_recordings(tmp_path)
    add("b.mp4")
    add("c.mp4")
    with pytest.raises(PregoError, match=r"c.mp4: its label file c.csv is missing"):
        read_recordings(tmp_path)


@pytest.mark.parametrize("address", ["/data/upload/3/0a1b2c3d-tür_1.mp4", "/data/?d=runs/t%C3%BCr%201.mp4"])
def test_a_projects_only_task_labels_its_own_video_and_no_other(add, tmp_path, address):
    region = {"ranges": [{"start": 1, "end": 20}], "timelinelabels": ["wheel"]}
    (tmp_path / "project-3-at-noon.json").write_text(json.dumps([{"video": address, "labels": [region]}]))
    add("tür 1.mp4")
    assert [each.run.names for each in read_recordings(tmp_path)] == [("wheel",)]
    add("unlabelled.mp4")
    with pytest.raises(PregoError, match=r"0 of its tasks are for unlabelled\.mp4"):
        read_recordings(tmp_path)


def test_a_folder_and_a_project_are_read_as_often_for_many_videos_as_for_few(add, tmp_path, monkeypatch):
    reads, iterdir, loads = [], Path.iterdir, json.loads
    monkeypatch.setattr(Path, "iterdir", lambda folder: reads.append(folder) or iterdir(folder))
    monkeypatch.setattr(json, "loads", lambda text: reads.append(text) or loads(text))

    def count_reads(videos):
        regions = (
            {"ranges": [{"start": 1, "end": 20}], "timelinelabels": [f"step-{n}"]} for n in range(videos)
        )
        tasks = [{"video": str(add(f"{n:02}.mp4")), "labels": [each]} for n, each in enumerate(regions)]
        (tmp_path / "project-1.json").write_text(json.dumps(tasks))
        reads.clear()
        recordings = read_recordings(tmp_path, warn=lambda _: None)
        assert [each.run.names for each in recordings] == [(f"step-{n}",) for n in range(videos)]
        return len(reads)

    assert count_reads(2) == count_reads(12)


def test_a_damaged_staged_mistake_is_found_with_the_labels(add, tmp_path):
    add("a.mp4", "wheel")
    add("mistakes/cut.mp4").write_bytes(b"")
    with pytest.raises(PregoError, match=r"cut\.mp4: damaged"):
        read_recordings(tmp_path)


def test_features_are_read_as_the_station_reads_them(tmp_path):
    (tmp_path / "a.csv").write_text("start,end,step\n0,4,wheel\n")
    (tmp_path / "mistakes").mkdir()
    for name in ("a.npy", "mistakes/b.npy"):
        np.save(tmp_path / name, np.zeros((20, 3), np.float32))
    assert [each.duration for each in read_recordings(tmp_path, 4)] == [5]
    assert staged_mistakes(tmp_path) == [tmp_path / "mistakes/b.npy"]
    np.save(tmp_path / "a.npy", np.zeros(20, np.float32))
    with pytest.raises(PregoError, match=r"a\.npy: has shape \[20\]"):
        read_recordings(tmp_path, 4)


def test_each_step_has_its_box_whatever_the_order_of_the_rows(add, tmp_path):
    rows = "start,end,step,x,y,width,height\n5,8,lid,,,,\n4,5,idle,0,0,1,1\n0,4,wheel,0.1,0.2,0.3,0.4\n"
    add("a.mp4").with_suffix(".csv").write_text(rows)
    [recording] = read_recordings(tmp_path)
    assert (recording.run.names, recording.boxes) == (("wheel", "lid"), ((0.1, 0.2, 0.3, 0.4), None))


@pytest.mark.parametrize("litter", ["@eaDir/1.mp4/SYNOPHOTO_FILM_M.mp4", "#recycle/1.mp4", "@Recycle/1.mp4"])
def test_what_file_servers_and_cameras_leave_is_no_run(add, tmp_path, litter):
    add("cart/1.mp4", "wheel").with_suffix(".csv").rename(tmp_path / "cart/1.txt")
    add(f"cart/{litter}")
    for name in ("1.LRV", "1.THM", "1.SRT", "~$1.csv", "1.mp4:Zone.Identifier"):
        (tmp_path / "cart" / name).write_bytes(b"\xff")
    (tmp_path / "cart/1.mp4.json").write_text('{"title": "1.mp4"}')
    assert [each.run.names for each in read_recordings(tmp_path)] == [("wheel",)]


def test_names_in_another_encoding_or_from_a_mac_are_read(add, tmp_path, colour_bundle):
    japanese = add(os.fsdecode("作業.mp4".encode("shift_jis")), "wheel")
    add("tu\u0308r.mp4", "wheel").with_suffix(".csv").rename(tmp_path / "t\u00fcr.csv")
    runs = [each.run for each in read_recordings(tmp_path)]
    write_runs(tmp_path / "runs.jsonl", runs)
    assert [run.run for run in read_runs(tmp_path / "runs.jsonl")] == ["t\u00fcr", r"\x8d\xec\x8b\xc6"]
    assert replay(colour_bundle, japanese)[-1]["cycle"] == runs[1].run


@pytest.mark.parametrize("rows", ["0,0.00002,a\n0.00003,0.00009,b", "0,0.03,a\n0.04,0.08,b"])
def test_parts_of_a_day_and_minutes_with_a_point_are_not_taken_for_seconds(add, tmp_path, rows):
    add("a.mp4").with_suffix(".csv").write_text(f"start,end,step\n{rows}")
    with pytest.raises(PregoError, match=r"a\.csv:3: the labels cover almost none of the video"):
        read_recordings(tmp_path)
