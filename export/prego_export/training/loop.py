"""What both stages of a fit share: the device, the draw of examples, and their targets."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate, one_hot

from prego_export.networks.layers import to_images
from prego_export.networks.recognizer import Network
from prego_export.training.footage import Stretch

# Soft targets keep the probabilities honest, and the segmenter weighs each frame by them.
SMOOTHING = 0.1


def repeatable_device() -> torch.device:
    """The GPU where there is one, with the convolutions that give the same sums every time."""
    torch.backends.cudnn.deterministic = True
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def as_input(rows: np.ndarray, network: Network, scale: float = 1) -> Tensor:
    """Stored frames as the network's encoder takes them. `scale` shrinks pictures."""
    tensor = torch.from_numpy(rows).to(network.centres.device)
    if not network.takes_pictures:
        return tensor
    images = to_images(tensor)
    return images if scale == 1 else interpolate(images, scale_factor=scale, mode="bilinear")


def encode(encoder: nn.Module, inputs: Tensor) -> Tensor:
    """Pictures, or rows of features."""
    if inputs.ndim == 2:
        return encoder(inputs)
    with mixed_precision(inputs.device):
        return encoder(inputs.contiguous(memory_format=torch.channels_last)).float()


def mixed_precision(device: torch.device) -> torch.autocast:
    """Bfloat16 where the hardware has it. Emulated, it is far slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(device.type, torch.bfloat16, enabled=native)


def draw(stretches: Sequence[Stretch], count: int, random: np.random.Generator) -> list[Stretch]:
    """Every class is drawn equally often, and every run that shows it. So a short step is learned too."""
    frames: Counter[tuple[int, int]] = Counter()
    for stretch in stretches:
        frames[stretch.label, stretch.run] += len(stretch.indexes)
    # A sliver between two labels is a slip of the labeller's hand, and gets no full share.
    shares = {key: min(1.0, length / 8) for key, length in frames.items()}
    totals: defaultdict[int, float] = defaultdict(float)
    for (label, _), share in shares.items():
        totals[label] += share
    per_frame = {key: shares[key] / totals[key[0]] / frames[key] for key in frames}
    weights = np.array([len(each.indexes) * per_frame[each.label, each.run] for each in stretches])
    return [stretches[index] for index in random.choice(len(stretches), count, p=weights / weights.sum())]


def soft_targets(stretches: Sequence[Stretch], classes: int) -> Tensor:
    """Row c is the target for class c. A class that no run shows is never a possibility."""
    shown = one_hot(torch.tensor([stretch.label for stretch in stretches]), classes).amax(dim=0)
    return (1 - SMOOTHING) * torch.eye(classes) + SMOOTHING * shown / shown.sum()
