"""A tiny recognizer that is really trained and exported, and a GPU for it."""

import sys
from types import SimpleNamespace

import pytest

STEPS = ("base", "wheel", "cover")


def tinted_frames(count, size=(32, 24)):
    """Noisy frames in stretches of ten, and the class that each one's tint stands for."""
    import numpy as np

    random = np.random.default_rng(0)
    labels = np.repeat(random.integers(0, len(STEPS) + 1, count // 10), 10)
    tints = np.vstack([np.zeros(3), 90 * np.eye(3)])[labels]
    return (random.integers(20, 150, (count, size[1], size[0], 3)) + tints[:, None, None]).astype(
        "u1"
    ), labels


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    import torch

    from prego_edge.bundle import Bundle, writing_bundle
    from prego_edge.vision.frames import Sampling
    from prego_edge.vision.inference.recognizer import RecognizerSpec
    from prego_export.networks.heads import make_head
    from prego_export.networks.imported import ImportedNetwork
    from prego_export.networks.layers import to_images
    from prego_export.networks.resnet import ResNet
    from prego_export.onnx.compare import Samples
    from prego_export.onnx.export import export_recognizer

    torch.manual_seed(0)
    frames, labels = tinted_frames(200)
    network = ImportedNetwork(ResNet([1, 1], bottleneck=False), make_head("miniroad", 128, len(STEPS) + 1))
    optimizer = torch.optim.Adam(network.parameters(), 2e-3)
    for _ in range(40):
        chosen = torch.randint(len(frames), (32,)).numpy()
        features = network.backbone(to_images(torch.from_numpy(frames[chosen])))
        logits = network.head(features.view(4, 8, -1)).flatten(0, 1)
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(logits, torch.from_numpy(labels[chosen])).backward()
        optimizer.step()
    folder = tmp_path_factory.mktemp("tiny") / "bundle"
    with writing_bundle(folder) as draft:
        spec = RecognizerSpec(steps=STEPS, sampling=Sampling(10, 32, 24))
        spec = export_recognizer(network, draft, spec, Samples(frames, labels))
    return SimpleNamespace(
        bundle=Bundle.open(folder), spec=spec, network=network.eval(), frames=frames, labels=labels
    )


@pytest.fixture
def tensorrt(monkeypatch):
    """The stand-in for TensorRT, on the real CUDA runtime where there is a GPU. Nothing may leak."""
    from tests.support.cuda_stand_in import Spy, best_runtime
    from tests.support.tensorrt_stand_in import TensorRt

    stand_in = TensorRt(Spy(best_runtime()))
    monkeypatch.setitem(sys.modules, "tensorrt", stand_in)
    monkeypatch.setitem(sys.modules, "cuda.bindings", SimpleNamespace(runtime=stand_in.cuda))
    yield stand_in
    assert not stand_in.cuda.leaks()


def pytorch_probabilities(network, frames):
    from prego_edge.vision.inference.backend import run_sequence
    from prego_export.onnx.trace import TorchSession

    return run_sequence(TorchSession(network, frames[0]), frames)["probabilities"]


def probabilities(recognizer, frames):
    import numpy as np

    return np.stack([recognizer.recognize(frame).probabilities for frame in frames])


def altered(bundle, folder, files=None, **changes):
    """A sealed copy of `bundle` with other content in `files`, or with `changes` to its recognizer's spec."""
    from prego_edge.bundle import Bundle, writing_bundle
    from prego_edge.vision.inference.spec import SPEC, RecognizerSpec

    with writing_bundle(folder, based_on=bundle) as draft:
        (draft / SPEC).write_text(
            bundle.read(SPEC, RecognizerSpec).model_copy(update=changes).model_dump_json()
        )
        for name, content in (files or {}).items():
            (draft / name).write_bytes(content)
    return Bundle.open(folder)


def own_backbone(path, signature="(float[N,3,H,W] x) => (float[N,8,h,w] y)", last="Relu", opset=13):
    """An ONNX backbone as a user might bring it."""
    import numpy as np
    import onnx

    model = onnx.parser.parse_model(f"""
        <ir_version: 7, opset_import: ["" : {opset}]>
        own {signature} {{
            a = Conv<strides = [2, 2]>(x, first, bias)
            b = Relu(a)
            c = Conv(b, second)
            y = {last}(c)
        }}""")
    random = np.random.default_rng(0)
    for name, shape in (("first", (8, 3, 3, 3)), ("bias", (8,)), ("second", (8, 8, 1, 1))):
        model.graph.initializer.append(
            onnx.numpy_helper.from_array(random.normal(size=shape).astype("f4"), name)
        )
    onnx.save(model, path)
    return str(path)
