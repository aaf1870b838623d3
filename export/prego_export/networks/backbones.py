"""Pretrained backbones, by name or from a file. Each maps images [N, 3, H, W] (RGB, 0 to 1) to [N, width]."""

from collections.abc import Mapping
from pathlib import Path

from torch import Tensor

from prego_edge.errors import PregoError
from prego_export.networks import dinov2
from prego_export.networks.dinov2 import DinoV2
from prego_export.networks.onnx_backbone import OnnxBackbone
from prego_export.networks.resnet import ResNet
from prego_export.networks.weights import fill, read_weights

Backbone = ResNet | DinoV2 | OnnxBackbone

HUB_MODELS = {
    "resnet18": "timm/resnet18.a1_in1k",
    "resnet18-lite": "timm/resnet18.a1_in1k",
    "resnet50": "timm/resnet50.a1_in1k",
    "dinov2-small": "facebook/dinov2-small",
}
HUB_FILE = "model.safetensors"


def make_backbone(name: str) -> Backbone:
    """`name` is one of HUB_MODELS, a file or folder of such weights, both as NAME=FILE, or an ONNX file."""
    name, path = _locate(name)
    if not path.exists():
        raise PregoError(f"{path}: no such backbone; name a file, or one of {', '.join(HUB_MODELS)}")
    if path.suffix.lower() == ".onnx":
        return OnnxBackbone(path)
    weights = read_weights(path)
    if name == "resnet18-lite":
        # The last stage holds three quarters of the weights, and knows ImageNet's objects more than hands.
        weights = {key: tensor for key, tensor in weights.items() if not key.startswith("layer4.")}
    if "embeddings.cls_token" in weights:
        return _dinov2(weights, path)
    if "layer1.0.conv1.weight" in weights:
        return _resnet(weights, path)
    raise PregoError(f"{path}: neither a ResNet (torchvision, timm) nor a DINOv2; export it to ONNX instead")


def with_kind(name: str) -> str:
    """For `teach`: a bare file of ResNet-18's weights stands for the default network, cut from it."""
    if name.partition("=")[0] in HUB_MODELS:
        return name
    network = make_backbone(name)
    blocks = {key.rpartition(".conv2.")[0] for key in network.state_dict() if ".conv2." in key}
    return (
        f"resnet18-lite={name}"
        if isinstance(network, ResNet) and (network.width, len(blocks)) == (512, 8)
        else name
    )


def _locate(name: str) -> tuple[str, Path]:
    kind, _, file = name.partition("=")
    path = Path(name) if kind not in HUB_MODELS else Path(file) if file else _download(kind)
    return kind, path / HUB_FILE if path.is_dir() else path


def _resnet(weights: Mapping[str, Tensor], path: Path) -> ResNet:
    depths = [
        sum(name.startswith(f"layer{stage}.") and name.endswith(".conv1.weight") for name in weights)
        for stage in range(1, 5)
    ]
    network = ResNet([depth for depth in depths if depth], bottleneck="layer1.0.conv3.weight" in weights)
    fill(network, weights, path)
    return network


def _dinov2(weights: Mapping[str, Tensor], path: Path) -> DinoV2:
    try:
        weights = dinov2.from_hugging_face(weights)
    except KeyError as missing:
        raise PregoError(f"{path}: not a DINOv2: the weights lack {missing.args[0]}") from None
    _, positions, width = weights["positions"].shape
    network = DinoV2(width, sum(name.endswith("qkv.weight") for name in weights), positions)
    fill(network, weights, path)
    return network


def _download(name: str) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    repository = HUB_MODELS[name]
    # Published weights do not change, so a cached copy spares the network: a plant may have none.
    cached = try_to_load_from_cache(repository, HUB_FILE)
    try:
        return Path(cached if isinstance(cached, str) else hf_hub_download(repository, HUB_FILE))
    except Exception as error:  # The hub's client raises its HTTP library's errors as well as its own.
        raise PregoError(
            f"{repository}: cannot download the backbone ({type(error).__name__}); "
            f"fetch its {HUB_FILE} elsewhere, and pass --backbone {name}=FILE"
        ) from None
