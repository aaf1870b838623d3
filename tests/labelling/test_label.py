"""`prego-export label` on synthetic builds of the cart. Every step leaves a part, but for wiping."""

import csv
import json
import shutil
from dataclasses import replace

import pytest

from prego_export.labelling.proposal import Proposal, ProposedStep, proposal_file
from prego_export.labels import read_recordings
from prego_export.labels.folder import read_partly_labelled
from prego_export.synthetic.film import film
from prego_export.synthetic.script import AWAY, WIPE, Shot, paced
from tests.support.programs import export, refusal

ORDER = ["place-base", "red-wire", "left-wheel", "right-wheel", "screw", "screw", WIPE, "close-lid"]
OTHER_ORDER = ["place-base", "right-wheel", "red-wire", "left-wheel", WIPE, "screw", "screw", "close-lid"]


def unlabelled(video, shots, seed):
    """Film a build, and take its true labels away."""
    rows = film(video, shots, seed, 10).with_suffix(".csv").read_text().splitlines()[1:]
    video.with_suffix(".csv").unlink()
    return [(row.split(",")[2], float(row.split(",")[1])) for row in rows]


@pytest.fixture(scope="module")
def accepted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("label")
    own = film(folder / "a.mp4", paced(ORDER, 0), 0, 10).with_suffix(".csv").read_bytes()
    # With the seed of the labelled run the screws go into the same holes. The pace and the order differ.
    lacking = paced([step for step in ORDER if step not in ("left-wheel", WIPE)], 2)
    truths = {
        "other order": unlabelled(folder / "other order.mp4", paced(OTHER_ORDER, 1), 0),
        "lacking": unlabelled(
            folder / "lacking.mp4",
            [replace(shot, fault="mimed") if shot.action == "red-wire" else shot for shot in lacking],
            0,
        ),
    }
    unlabelled(folder / "shelves.mp4", [Shot(AWAY, 4)], 3)
    (folder / "lacking.json").write_text('{"camera": "its own notes"}')
    return folder, own, truths, export("label", folder, "--accept").stdout


def saved(folder, name):
    (recording,) = (each for each in read_partly_labelled(folder)[0] if each.run.run == name)
    return recording


def test_a_run_in_another_order_gets_its_steps_times_and_boxes(accepted):
    folder, _, truths, _ = accepted
    recording = saved(folder, "other order")
    assert list(recording.run.names) == OTHER_ORDER
    ends = [each.end for each in recording.run.steps]
    assert ends == pytest.approx([end for _, end in truths["other order"]], abs=1.5)
    box = recording.boxes[-1]
    assert (box.x + box.width / 2, box.y + box.height / 2) == pytest.approx((0.5, 0.5), abs=0.12)


def test_a_step_that_is_skipped_or_only_mimed_is_not_forced_onto_a_run(accepted):
    folder, _, _, printed = accepted
    rows = csv.DictReader((folder / "lacking.csv").read_text().splitlines())
    assert [row["step"] for row in rows] == ["place-base", "right-wheel", "screw", "screw", "close-lid"]
    assert "Not found: red-wire, left-wheel, wipe." in printed


def test_a_video_of_something_else_gets_no_labels_and_says_why(accepted):
    folder = accepted[0]
    assert not (folder / "shelves.csv").exists()
    proposal = json.loads(proposal_file(folder / "shelves.mp4").read_text())
    assert proposal["steps"] == [] and "not found" in proposal["doubts"][0]


def test_a_persons_labels_stay_as_they_were(accepted):
    folder, own, *_ = accepted
    assert (folder / "a.csv").read_bytes() == own
    assert not proposal_file(folder / "a.mp4").exists()


@pytest.fixture
def folder(accepted, tmp_path):
    for name in ("a.mp4", "a.csv"):
        shutil.copy(accepted[0] / name, tmp_path)
    return tmp_path


def test_with_nothing_to_label_it_says_so(folder):
    assert "has labels already" in export("label", folder).stdout


def test_without_one_labelled_run_it_asks_for_one(folder):
    (folder / "a.csv").unlink()
    assert "label one first" in refusal(export, "label", folder)


def test_a_label_file_that_cannot_be_read_is_reported_and_never_replaced(folder):
    shutil.copy(folder / "a.mp4", folder / "b.mp4")
    (folder / "B.CSV").write_text("start,end,step\n")
    assert "B.CSV" in refusal(export, "label", folder, "--accept")
    assert sorted(each.name for each in folder.iterdir()) == ["B.CSV", "a.csv", "a.mp4", "b.mp4"]


def test_a_video_that_a_label_studio_project_leaves_out_has_no_labels(folder):
    (folder / "project-1.json").write_text(json.dumps([{"id": 1, "data": {"video": "/upload/1/a.mp4"}}]))
    shutil.copy(folder / "a.mp4", folder / "b.mp4")
    assert read_partly_labelled(folder)[1] == [folder / "b.mp4"]


def test_an_accepted_run_that_lacks_a_step_teaches_nothing_until_a_person_has_looked(folder):
    def accept(name, steps, *missing):
        shutil.copy(folder / "a.mp4", folder / f"{name}.mp4")
        rows = [ProposedStep(step=step, start=3 * n, end=3 * n + 2.5) for n, step in enumerate(steps)]
        (folder / f"{name}.csv").write_text(Proposal(steps=rows, missing=missing).as_csv())

    accept("b", ORDER[1:], ORDER[0])
    accept("mended", ORDER, ORDER[0])
    accept("GX010001", ORDER[:3], *ORDER[3:])
    accept("GX020001", ORDER[3:], *ORDER[:3])
    warnings = []
    names = [each.run.run for each in read_recordings(folder, warn=warnings.append)]
    assert names == ["GX010001", "GX020001", "a", "mended"]
    assert f"b.csv:{len(ORDER)}: this run is left out, since it lacks {ORDER[0]};" in warnings[0]
    accept("b", ORDER[1:])
    assert len(read_recordings(folder)) == 5


def test_accepted_labels_read_back_whatever_the_steps_are_named(folder):
    names = ['Schraube "M4", lösen', "a;b", "取り付け"]
    steps = [
        ProposedStep(step=name, start=4 * n, end=4 * n + 3.5, box=(0, 0.5, 1, 0.25), doubt="Like 'a, b'.")
        for n, name in enumerate(names)
    ]
    (folder / "a.csv").write_text(Proposal(steps=steps).as_csv())
    (recording,) = read_recordings(folder)
    assert list(recording.run.names) == names
    assert recording.boxes[0] == (0, 0.5, 1, 0.25)
