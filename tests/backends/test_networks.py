import onnx
import pytest
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file, save_file

from prego_edge.errors import PregoError
from prego_edge.vision.inference.backend import relative_error, run_sequence
from prego_edge.vision.inference.cpu import CpuSession
from prego_export.networks.backbones import make_backbone
from prego_export.networks.heads import KINDS, make_head
from prego_export.networks.imported import ImportedNetwork
from prego_export.networks.layers import ImageNetScale, to_images
from prego_export.networks.resnet import ResNet
from prego_export.onnx.export import RECIPES
from prego_export.onnx.trace import TorchSession, trace
from prego_export.training.plan import Options, design
from tests.support.recognizer_fixtures import own_backbone, tinted_frames
from tests.support.tensorrt_rtx import build_with_tensorrt


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("kind", KINDS)
def test_frame_by_frame_equals_the_whole_clip(kind):
    head, clip = make_head(kind, 24, 5).eval(), torch.randn(1, 30, 24)
    state, stepped = head.initial_state(), []
    for features in clip[0]:
        logits, state = head.step(features[None], state)
        stepped.append(logits)
    assert torch.allclose(torch.stack(stepped, dim=1), head(clip), atol=1e-5)


@pytest.mark.parametrize("kind", KINDS)
def test_each_head_learns_what_only_the_past_can_tell(kind):
    head = make_head(kind, 4, 4)
    optimizer = torch.optim.Adam(head.parameters(), 3e-3)
    for _ in range(80):
        shown = torch.randint(4, (16, 4))
        logits = head(torch.nn.functional.one_hot(shown, 4).float() * 4)[:, 1:].flatten(0, 1)
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(logits, shown[:, :-1].flatten()).backward()
        optimizer.step()
    assert (logits.argmax(dim=1) == shown[:, :-1].flatten()).float().mean() > 0.9


@pytest.mark.parametrize(("kind", "millions"), [("miniroad", 18), ("oadtr", 23), ("oadtr-decoder", 76)])
def test_the_papers_sizes(kind, millions):
    with torch.device("meta"):
        head = make_head(kind, 4096, 86, "paper")
    assert round(sum(parameter.numel() for parameter in head.parameters()) / 1e6) == millions


def test_frames_become_rgb_images():
    blue = torch.tensor([255, 0, 0], dtype=torch.uint8).expand(1, 2, 5, 3)
    assert to_images(blue).shape == (1, 3, 2, 5)
    assert to_images(blue)[0, :, 0, 0].tolist() == [0, 0, 1]


@pytest.mark.parametrize("bottleneck", [False, True])
def test_resnets_equal_those_of_transformers(bottleneck):
    from transformers import ResNetConfig, ResNetModel

    ours = ResNet([2, 1], bottleneck).eval()
    widths, kind = ([256, 512], "bottleneck") if bottleneck else ([64, 128], "basic")
    theirs = ResNetModel(ResNetConfig(hidden_sizes=widths, depths=[2, 1], layer_type=kind)).eval()
    # Both list their layers in the order of use, but for the shortcuts.
    names = [
        sorted(model.state_dict(), key=lambda name: "downsample" in name or "shortcut" in name)
        for model in (ours, theirs)
    ]
    ours.load_state_dict({name: theirs.state_dict()[other] for name, other in zip(*names, strict=True)})
    images = torch.rand(2, 3, 50, 70)
    assert torch.allclose(ours(images), theirs(ImageNetScale()(images)).pooler_output.flatten(1), atol=1e-4)


def test_dinov2_equals_that_of_transformers():
    from transformers import Dinov2Model

    ours, images = make_backbone("dinov2-small").eval(), torch.rand(2, 3, 56, 90)
    theirs = Dinov2Model.from_pretrained("facebook/dinov2-small")(ImageNetScale()(images)).pooler_output
    assert ours.width == 384
    assert torch.allclose(ours(images), theirs, atol=2e-3)


def test_a_backbone_loads_by_name_or_from_a_file(tmp_path):
    published = load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))
    torch.save(
        {"state_dict": {f"module.{name}": tensor for name, tensor in published.items()}}, tmp_path / "own.pth"
    )
    by_name, from_file, lite = map(make_backbone, ("resnet18", str(tmp_path / "own.pth"), "resnet18-lite"))
    assert (by_name.width, from_file.width, lite.width) == (512, 512, 256)
    for backbone in (by_name, from_file, lite):
        assert torch.equal(backbone.layer3[1].bn2.running_var, published["layer3.1.bn2.running_var"])


@pytest.mark.parametrize(
    ("options", "size"),
    [({}, None), ({"signature": "(float[1,3,24,32] x) => (float[1,8,11,15] y)", "opset": 20}, (32, 24))],
)
def test_a_users_onnx_backbone_goes_into_the_export(tmp_path, options, size):
    backbone, frames = make_backbone(own_backbone(tmp_path / "own.onnx", **options)), tinted_frames(30)[0]
    assert (backbone.width, backbone.size) == (8, size)
    pytorch = TorchSession(ImportedNetwork(backbone, make_head("miniroad", 8, 4)), frames[0])
    model, expected = trace(pytorch, frames[0]), run_sequence(pytorch, frames)
    for recipe in RECIPES:
        converted = recipe.convert(model, frames)
        found = run_sequence(CpuSession(converted.SerializeToString(), 1, recipe.settings), frames)
        assert relative_error(found, expected) < (1e-5 if recipe.precision == "fp32" else 0.02)
        if "tensorrt" in recipe.backends:
            onnx.save(converted, tmp_path / "model.onnx")
            assert build_with_tensorrt(tmp_path / "model.onnx")


def test_bad_backbones_are_refused_by_name(tmp_path, capfd):
    own_backbone(tmp_path / "good.onnx")
    (tmp_path / "cut.onnx").write_bytes((tmp_path / "good.onnx").read_bytes()[:300])
    (tmp_path / "empty.onnx").touch()
    own_backbone(tmp_path / "batch.onnx", "(float[4,3,24,32] x) => (float[4,8,11,15] y)")
    own_backbone(tmp_path / "classes.onnx", "(float[1,3,24,32] x) => (int64[1,8,11,15] y)", "ArgMax")
    save_file({"weight": torch.ones(2)}, tmp_path / "other.safetensors")
    partial = {name: tensor for name, tensor in ResNet([1], False).state_dict().items() if name != "bn1.bias"}
    save_file(partial, tmp_path / "partial.safetensors")
    for name, cause in {
        "cut.onnx": "not a usable ONNX model",
        "empty.onnx": "not a usable ONNX model",
        "batch.onnx": "must take one float32 picture",
        "classes.onnx": "must be float32 features",
        "other.safetensors": "neither a ResNet",
        "partial.safetensors": "the weights lack bn1.bias",
        "resnet19": "no such backbone",
    }.items():
        with pytest.raises(PregoError, match=f"{name}: .*{cause}"):
            make_backbone(str(tmp_path / name))
    assert capfd.readouterr().err == ""


def test_the_downloaded_file_teaches_the_default_network(tmp_path, good_clip):
    torch.save(ResNet([2, 2, 2, 2], bottleneck=False).state_dict(), file := tmp_path / "resnet18.pth")
    designs = [design(["a"], good_clip, Options(name)) for name in (str(file), f"resnet18={file}")]
    assert [network.centres.shape[-1] for network, _ in designs] == [256, 512]
    assert designs[0][1] == design(["a"], good_clip, Options(f"resnet18-lite={file}"))[1]
