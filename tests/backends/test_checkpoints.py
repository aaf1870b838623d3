"""Each published layout is generated here, and computed with PyTorch's layers as its authors define it."""

import os
from argparse import Namespace
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

from prego_edge.bundle import Bundle
from prego_edge.bundle.runfile import write_runs
from prego_edge.core.runs import Run, RunStep
from prego_edge.errors import PregoError
from prego_edge.vision.features import read_features
from prego_edge.vision.frames import Sampling
from prego_edge.vision.inference.recognizer import InferenceSettings, RecognizerSpec, load_recognizer
from prego_export.checkpoints.bundle import Origin, import_checkpoint
from prego_export.checkpoints.inputs import read_classes, read_samples
from prego_export.checkpoints.layouts import read_head
from prego_export.networks.layers import to_images
from prego_export.networks.resnet import ResNet
from prego_export.onnx import export as onnx_export
from prego_export.onnx.compare import BRIEFLY
from tests.support import programs
from tests.support.recognizer_fixtures import STEPS, probabilities, tinted_frames

WIDTH, WINDOW, HEADS, DECODER_HEADS = 16, 5, 4, 2


class PublishedMiniRoad(nn.Module):
    def __init__(self, features):
        super().__init__()
        self.layer1 = nn.Sequential(nn.Linear(2 * features, 24), nn.LayerNorm(24), nn.ReLU())
        self.gru = nn.GRU(24, WIDTH, batch_first=True)
        self.f_classification = nn.Sequential(nn.Linear(WIDTH, 4))

    def forward(self, rgb):
        with_flow = torch.cat([rgb, torch.zeros_like(rgb)], dim=-1)
        return self.f_classification(self.gru(self.layer1(with_flow))[0].relu())


class PublishedOadTr:
    """It makes up each weight at its first use, so the keys are those that the computation needs."""

    def __init__(self, has_decoder):
        self.has_decoder = has_decoder
        self.weights = {"position_encoding.position_ids": torch.arange(WINDOW + 1)[None]}

    def __call__(self, window):
        tokens = torch.cat([self.linear("linear_encoding", window), self.get("cls_token", 1, 1, WIDTH)[0]])
        tokens = tokens + self.get("position_encoding.pe.weight", WINDOW + 1, WIDTH)
        for attention, forward in (
            ("encoder.net.0.fn", "encoder.net.1.fn"),
            ("encoder.net.2.fn", "encoder.net.3.fn"),
        ):
            fused = (
                self.norm(f"{attention}.norm", tokens)
                @ self.get(f"{attention}.fn.qkv.weight", 3 * WIDTH, WIDTH).T
            )
            tokens = tokens + self.linear(f"{attention}.fn.proj", self.attend(*fused.chunk(3, dim=1), HEADS))
            hidden = self.linear(f"{forward}.fn.net.0", self.norm(f"{forward}.norm", tokens), 20)
            tokens = tokens + self.linear(f"{forward}.fn.net.3", functional.gelu(hidden))
        tokens = self.norm("pre_head_ln", tokens)
        read = torch.cat([tokens[-1], self.decode(tokens).mean(dim=0)]) if self.has_decoder else tokens[0]
        return self.linear("mlp_head", read, 4)

    def decode(self, past):
        future = self.get("decoder_cls_token", 1, 3, WIDTH)[0]
        self.get("decoder_position_encoding.pe.weight", 3, WIDTH)
        for layer in ("decoder.layers.0", "decoder.layers.1"):
            for name, norm in (("self_attention", "norm1"), ("cross_attention", "norm2")):
                context = future if name == "self_attention" else past
                sources = {"query": future, "key": context, "value": context}
                parts = [self.linear(f"{layer}.{name}.{role}_projection", x) for role, x in sources.items()]
                mixed = self.attend(*parts, DECODER_HEADS, is_causal=context is future)
                future = self.norm(
                    f"{layer}.{norm}", future + self.linear(f"{layer}.{name}.out_projection", mixed)
                )
            hidden = functional.gelu(self.linear(f"{layer}.conv1", future, 12, 1))
            future = self.norm(f"{layer}.norm3", future + self.linear(f"{layer}.conv2", hidden, WIDTH, 1))
        future = self.norm("decoder.norm", future)
        self.linear("classifier", future, 4)
        return future

    def get(self, name, *shape):
        return self.weights.setdefault(name, 0.4 * torch.randn(shape))

    def linear(self, name, inputs, outputs=WIDTH, *kernel):
        weight = self.get(f"{name}.weight", outputs, inputs.shape[-1], *kernel).flatten(1)
        return functional.linear(inputs, weight, self.get(f"{name}.bias", outputs))

    def norm(self, name, inputs):
        return functional.layer_norm(
            inputs, [WIDTH], self.get(f"{name}.weight", WIDTH), self.get(f"{name}.bias", WIDTH)
        )

    def attend(self, queries, keys, values, heads, **options):
        split = (each.unflatten(1, (heads, -1)).transpose(0, 1) for each in (queries, keys, values))
        return functional.scaled_dot_product_attention(*split, **options).transpose(0, 1).flatten(1)


@pytest.fixture
def files(tmp_path):
    """A MiniROAD that reads which of the first four features is lit, and what else the command needs."""
    torch.manual_seed(0)
    model, labels = PublishedMiniRoad(8), torch.randint(4, (16, 6))
    optimizer = torch.optim.Adam(model.parameters(), 0.03)
    for _ in range(60):
        optimizer.zero_grad()
        functional.cross_entropy(model(torch.eye(8)[labels]).transpose(1, 2), labels).backward()
        optimizer.step()
    torch.save(model.state_dict(), tmp_path / "best.pth")
    (tmp_path / "classes.txt").write_text("\n".join(["background", *STEPS]))
    write_runs(tmp_path / "runs.jsonl", [Run(f"run-{n}", tuple(map(RunStep, STEPS))) for n in range(5)])
    for name, classes in (("good", [0, 1, 2, 3]), ("skip", [0, 1, 3])):
        np.save(tmp_path / f"{name}.npy", np.eye(8)[np.repeat(classes, 20)])
    origin = Origin(tmp_path / "best.pth", "features", tmp_path / "classes.txt", rate=5)
    return Namespace(folder=tmp_path, model=model, origin=origin, runs=tmp_path / "runs.jsonl")


@pytest.fixture
def load(files, monkeypatch):
    briefly = partial(onnx_export.export_recognizer, compared=BRIEFLY)
    monkeypatch.setattr("prego_export.checkpoints.bundle.export_recognizer", briefly)

    def imported(samples=files.folder / "good.npy", procedure=files.runs, **changes):
        import_checkpoint(replace(files.origin, **changes), procedure, samples, files.folder / "bundle")
        return load_recognizer(
            Bundle.open(files.folder / "bundle"), InferenceSettings(backend="cpu", precision="fp32")
        )

    return imported


def test_the_command_makes_a_bundle_that_judges_features(files):
    arguments = (
        "recognizer best.pth -o bundle --backbone features --procedure runs.jsonl --classes classes.txt"
    )
    done = programs.export(*arguments.split(), "--samples", ".", "--rate", 5, cwd=files.folder)
    assert "of 2,000 frames" in done.stderr
    events = programs.replay(*(files.folder / name for name in ("bundle", "good.npy", "skip.npy")))
    assert [event["result"] for event in programs.of_type(events, "verdict")] == ["pass", "fail"]
    assert [event["expected"] for event in programs.of_type(events, "mistake")] == [["wheel"]]


def test_a_backbone_and_a_head_without_its_flow_half_answer_as_they_were_trained(files, load, good_clip):
    backbone, head = ResNet([1], bottleneck=False).eval(), PublishedMiniRoad(64)
    torch.save(backbone.state_dict(), files.folder / "backbone.pth")
    torch.save(head.state_dict(), files.folder / "best.pth")
    recognizer = load(good_clip, backbone=str(files.folder / "backbone.pth"), size=(32, 24))
    frames = tinted_frames(30)[0]
    expected = head(backbone(to_images(torch.from_numpy(frames)))[None])[0].softmax(dim=1)
    assert np.allclose(probabilities(recognizer, frames), expected.detach(), atol=1e-5)
    with pytest.raises(PregoError, match="reads video, not features"):
        read_features(files.folder / "good.npy", recognizer.spec)


@pytest.mark.parametrize(
    ("names", "winners"), [("cover SIL base wheel", [1, 0, 2, 3]), ("tape base wheel cover", [1, 2, 3, 4])]
)
def test_idle_may_stand_anywhere_or_nowhere(files, load, names, winners):
    files.origin.classes.write_text(names.replace(" ", "\n"))
    recognizer = load()
    assert recognizer.spec.steps == tuple(name for name in names.split() if name != "SIL")
    assert probabilities(recognizer, np.eye(8, dtype=np.float32)[:4]).argmax(axis=1).tolist() == winners


@pytest.mark.parametrize("has_decoder", [False, True])
def test_an_oadtr_answers_as_it_was_trained(tmp_path, has_decoder):
    torch.manual_seed(0)
    published, clip = PublishedOadTr(has_decoder), torch.randn(12, 8)
    padded = functional.pad(clip, (0, 0, WINDOW - 1, 0))
    expected = torch.stack([published(padded[start : start + WINDOW]) for start in range(len(clip))])
    torch.save({"model": published.weights, "args": Namespace(lr=1e-4), "epoch": 3}, tmp_path / "oadtr.pth")
    head = read_head(tmp_path / "oadtr.pth", HEADS, DECODER_HEADS)
    assert torch.allclose(head(clip[None])[0], expected, atol=1e-5)
    with pytest.raises(PregoError, match="give --heads as it was trained"):
        read_head(tmp_path / "oadtr.pth", None, DECODER_HEADS)
    with pytest.raises(PregoError, match="--heads 3 does not divide"):
        read_head(tmp_path / "oadtr.pth", 3, DECODER_HEADS)


def test_pickled_code_is_never_run(tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    for saved in ({"gru.weight_hh_l0": MakesFolder()}, nn.Linear(2, 2)):
        torch.save(saved, tmp_path / "code.pth")
        with pytest.raises(PregoError, match=r"code\.pth: holds pickled code"):
            read_head(tmp_path / "code.pth", None, None)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"gru.bias_hh_l0": None}, "the weights lack gru.bias_hh_l0"),
        ({"layer1.0.weight": None}, "the weights lack layer1.0.weight"),
        ({"gru.weight_hh_l0": None}, "neither a MiniROAD nor an OadTR"),
        ({"gru.weight_ih_l1": torch.ones(3)}, "gru.weight_ih_l1 belongs to no layer"),
        ({"layer1.1.bias": torch.ones(3)}, r"layer1.1.bias has shape \[3\], where \[24\]"),
        ({"layer1.0.weight": torch.ones(3)}, "do not have the shapes"),
        ({"layer1.1.bias": torch.full([24], torch.nan)}, "NaN or infinity"),
        ({"layer1.1.bias": "text"}, "holds no state_dict"),
    ],
)
def test_a_foreign_checkpoint_is_refused(tmp_path, change, cause):
    weights = PublishedMiniRoad(8).state_dict() | change
    torch.save({name: value for name, value in weights.items() if value is not None}, tmp_path / "odd.pth")
    with pytest.raises(PregoError, match=f"odd.pth: .*{cause}"):
        read_head(tmp_path / "odd.pth", None, None)


@pytest.mark.parametrize("suffix", [".pth", ".safetensors"])
@pytest.mark.parametrize("kept", [0, 1, 100, -30])
def test_a_cut_checkpoint_is_refused(tmp_path, suffix, kept):
    torch.save(PublishedMiniRoad(8).state_dict(), tmp_path / "whole")
    (tmp_path / f"cut{suffix}").write_bytes((tmp_path / "whole").read_bytes()[:kept])
    with pytest.raises(PregoError, match="or cut short"):
        read_head(tmp_path / f"cut{suffix}", None, None)


def test_a_failed_import_leaves_the_bundle_as_it_was(files, load):
    load()
    before = Bundle.open(files.folder / "bundle").hash
    np.save(files.folder / "wide.npy", np.ones((9, 5)))
    np.save(files.folder / "nan.npy", np.full((9, 8), np.nan))
    write_runs(files.folder / "other.jsonl", [Run("run", (RunStep("roof"),))])
    for changes, cause in [
        ({"samples": files.folder / "wide.npy"}, "takes 16 features a frame, but the samples have 5"),
        ({"samples": files.folder / "nan.npy"}, "nan.npy: row 0 holds NaN"),
        ({"samples": files.runs}, "expected samples that end in .npy"),
        ({"procedure": files.folder / "other.jsonl"}, "its step 'roof' is none of the classes"),
    ]:
        with pytest.raises(PregoError, match=cause):
            load(**changes)
    assert Bundle.open(files.folder / "bundle").hash == before


@pytest.mark.parametrize(
    "text",
    [
        "idle\nbase\nfit 2 wheels\n",
        "\ufeffBackground \r\n\r\nbase\r\nfit 2 wheels\r\n\r\n",
        "base\nfit 2 wheels",
        "0 SIL\n1 base\n2 fit 2 wheels",
        "2,fit 2 wheels\n1,base",
    ],
)
def test_class_names_as_people_list_them(tmp_path, text):
    (tmp_path / "classes.txt").write_bytes(text.encode())
    assert read_classes(tmp_path / "classes.txt", 3) == [None, "base", "fit 2 wheels"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("base", "names 1 classes, but the checkpoint has 3"),
        ("idle\nbase\nbase", "2 classes are 'base'"),
        ("idle\nbase", "2 classes are idle"),
        ("0 base\n1 wheel", "its numbers must end at 2"),
    ],
)
def test_class_names_that_do_not_fit_are_refused(tmp_path, text, cause):
    (tmp_path / "classes.txt").write_text(text)
    with pytest.raises(PregoError, match=f"classes.txt: {cause}"):
        read_classes(tmp_path / "classes.txt", 3)


def test_long_samples_are_thinned_evenly_and_keep_their_labels(tmp_path):
    np.save(tmp_path / "hour.npy", np.arange(18_000, dtype=np.float32)[:, None])
    (tmp_path / "hour.csv").write_text("start,end,step\n1800,3600,wheel\n")
    samples = read_samples(
        tmp_path, RecognizerSpec(steps=STEPS, sampling=Sampling(5, 1, 1), input="features")
    )
    rows = np.concatenate(samples.inputs)
    assert 2000 <= len(rows) <= 2100
    assert rows.max() > 17_500
    assert samples.labels == [2 * (row >= 9000) for row in rows]


def test_class_names_are_spelt_as_in_a_run_file(tmp_path):
    (tmp_path / "classes.txt").write_text("tu\u0308r\nfit\u00a0lid", encoding="utf-8")
    assert read_classes(tmp_path / "classes.txt", 3) == [None, "t\u00fcr", "fit lid"]
