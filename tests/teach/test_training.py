"""Teaching itself, on features in .npy files, which need no backbone and so only seconds."""

import json

import numpy as np
import pytest
import torch

from prego_edge.core.runs import Run, RunStep
from prego_edge.errors import PregoError
from prego_export.networks.backbones import make_backbone
from prego_export.networks.heads import KINDS
from prego_export.onnx.compare import BRIEFLY
from prego_export.teach import Options, teach
from prego_export.training.augment import occlude, vary
from prego_export.training.footage import Stretch
from prego_export.training.head import Clip, fit_on_clips, shuffled_sequence
from prego_export.training.loop import draw, encode
from prego_export.training.mirror import mirror_safe
from prego_export.training.plan import choose_held_out, count_updates, design
from tests.support.programs import export, of_type, replay

RATE = 6
# "push" and "pull" pass through the same three poses, in opposite directions.
POSES = {"idle": [0], "lift": [1], "push": [2, 3, 4], "pull": [4, 3, 2], "drop": [5]}
ORDER = ["lift", "push", "pull", "drop"]


def record(path, order, seed):
    poses, rows = [], ["start,end,step"]
    for step in order:
        poses += POSES["idle"] * 12
        rows.append(f"{len(poses) / RATE},{len(poses) / RATE + 5},{step}")
        poses += np.resize(POSES[step], 5 * RATE).tolist()
    looks = np.random.default_rng(0).normal(size=(6, 32))
    np.save(path, looks[poses] + 0.3 * np.random.default_rng(seed).normal(size=(len(poses), 32)))
    path.with_suffix(".csv").write_text("\n".join(rows))
    return path


@pytest.fixture
def runs(tmp_path):
    (tmp_path / "runs").mkdir()
    for seed in (1, 2, 3):
        record(tmp_path / "runs" / f"run-{seed}.npy", ORDER, seed)
    return tmp_path / "runs"


def test_a_head_taught_on_one_order_reads_motion_and_reports_the_opposite_order(runs, tmp_path):
    export("teach", runs, "-o", tmp_path / "bundle", "--feature-rate", RATE)
    right, wrong = record(tmp_path / "right.npy", ORDER, 4), record(tmp_path / "wrong.npy", ORDER[::-1], 5)
    events = replay(tmp_path / "bundle", right, wrong)
    assert [event["step"] for event in of_type(events, "step")] == ORDER + ORDER[::-1]
    assert [event["result"] for event in of_type(events, "verdict")] == ["pass", "fail"]


def test_one_run_without_idle_time_is_taught_with_a_warning(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("prego_export.teach.UNTIL_SURE", BRIEFLY)
    run = record(tmp_path / "run.npy", ORDER[:1], 1)
    run.with_suffix(".csv").write_text("start,end,step\n0,2,wait\n2,7,lift\n")
    teach(tmp_path, tmp_path / "bundle", Options(feature_rate=RATE, head="oadtr", effort=0.1))
    assert "no idle time" in capsys.readouterr().err
    assert "so nothing was measured" in (tmp_path / "bundle" / "report.html").read_text()
    assert json.loads((tmp_path / "bundle" / "recognizer.json").read_text())["steps"] == ["wait", "lift"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"head": "lstm"}, "no head named 'lstm'"),
        ({"effort": 0}, "--effort 0"),
        ({"effort": float("nan")}, "--effort nan"),
        ({"alarm_budget": 5}, "--alarm-budget 5"),
    ],
)
def test_a_bad_option_is_refused_and_writes_nothing(runs, options, cause):
    with pytest.raises(PregoError, match=cause):
        teach(runs, runs.parent / "bundle", Options(feature_rate=RATE, **options))
    assert [path.name for path in runs.parent.iterdir()] == ["runs"]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [(lambda rows: rows * np.nan, "row 0 holds NaN"), (lambda rows: rows[:, :7], "7 features a frame")],
)
def test_bad_features_are_refused_by_file(runs, damage, cause):
    np.save(runs / "run-2.npy", damage(np.load(runs / "run-2.npy")))
    with pytest.raises(PregoError, match=rf"run-2\.npy: .*{cause}"):
        teach(runs, runs.parent / "bundle", Options(feature_rate=RATE))


def test_a_step_too_short_for_any_frame_is_refused(runs):
    with (runs / "run-1.csv").open("a") as labels:
        labels.write("\n0.01,0.1,blink")
    with pytest.raises(PregoError, match=r"run-1\.npy: no frame shows 'blink'"):
        teach(runs, runs.parent / "bundle", Options(feature_rate=RATE))


@pytest.mark.parametrize("head", KINDS)
def test_every_head_learns_and_the_same_seed_gives_the_same_weights(runs, head):
    clips = [Clip(np.eye(32, dtype=np.float32)[[label] * 16], label) for label in range(3)]

    def fitted():
        network, _ = design(["a", "b"], runs / "run-1.npy", Options(head=head, feature_rate=RATE))
        fit_on_clips(network, clips, torch.eye(3), 12, np.random.default_rng(0))
        return network.head(torch.from_numpy(np.stack([clip.features for clip in clips])))[:, -1]

    logits = fitted()
    assert logits.argmax(dim=1).tolist() == [0, 1, 2]
    assert torch.equal(logits, fitted())


def test_a_backbone_that_is_not_fine_tuned_keeps_its_weights_and_gets_its_own_size(good_clip):
    network, spec = design(["a"], good_clip, Options(backbone="dinov2-small"))
    assert not any(parameter.requires_grad for parameter in network.encode.parameters())
    images = torch.rand(1, 3, spec.sampling.height, spec.sampling.width)
    assert encode(network.encode.eval(), images).shape == (1, make_backbone("dinov2-small").width)


def test_the_heads_sequences_hold_no_order():
    groups = [[Clip(np.full((16, 1), label, np.float32), label)] for label in range(4)]
    random, changes = np.random.default_rng(0), np.zeros((4, 4))
    for _ in range(600):
        _, labels = shuffled_sequence(groups, random)
        np.add.at(changes, (labels[:-1], labels[1:]), 1)
    between = changes[~np.eye(4, dtype=bool)]
    assert between.min() > 0.6 * between.max()


def test_augmentation_keeps_colours_and_sides():
    torch.manual_seed(0)
    images = torch.full((200, 3, 28, 40), 0.2)
    images[:, 0, :, :20] = images[:, 2, :, 20:] = 0.8  # red on the left, blue on the right
    varied = occlude(vary(images, 40 / 28), spared=torch.zeros(200, dtype=torch.bool))
    redness = (varied[:, 0] - varied[:, 2]).mean(dim=1)
    assert (redness[:, :20].mean(dim=1) > redness[:, 20:].mean(dim=1)).all()
    assert varied.mean(dim=(1, 2, 3)).std() > 0.05


def test_steps_are_not_mirrored_if_they_swap_in_the_mirror_or_are_not_yet_told_apart():
    same = np.eye(4)
    assert mirror_safe(plain=same, mirrored=same) == {0, 1, 2, 3}
    assert mirror_safe(plain=same, mirrored=same[[0, 2, 1, 3]]) == {0, 3}
    assert mirror_safe(plain=same[[0, 1, 1, 3]], mirrored=same[[0, 1, 1, 3]]) == {0, 3}


def test_a_short_step_is_drawn_as_often_as_a_long_one():
    stretches = [Stretch(0, 1, range(1000)), Stretch(0, 2, range(1000, 1010))]
    labels = [stretch.label for stretch in draw(stretches, 2000, np.random.default_rng(0))]
    assert labels.count(2) == pytest.approx(1000, abs=100)


def test_no_run_is_held_out_that_alone_shows_a_step():
    def held_out(*orders):
        return choose_held_out([Run("run", tuple(map(RunStep, order))) for order in orders])

    assert held_out("ab", "ab", "abc") == {1}
    assert held_out("ab") == held_out("a", "b") == set()
    assert held_out(*["ab"] * 10) == {8, 9}


def test_every_procedure_with_a_run_to_spare_is_tried():
    runs = [Run("run", (RunStep("a"), RunStep("b")), procedure) for procedure in "xxxxyyyyz"]
    assert choose_held_out(runs) == {3, 7}


@pytest.mark.parametrize("seconds", [10, 100, 1000, 10_000])
def test_training_grows_no_faster_than_the_footage(seconds):
    assert count_updates(seconds, 1) < count_updates(10 * seconds, 1) <= 10 * count_updates(seconds, 1)
