"""Mirroring, for the steps that it does not turn into other steps.

Without it, a network tells two similar steps apart by where the hands happened to be. With it, a left wheel
is a right one. So training starts without, and the network is then asked what it sees in the mirror.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from prego_export.networks.recognizer import Network
from prego_export.training.footage import Footage, Stretch
from prego_export.training.loop import as_input, encode

FRAMES = 32  # of each class
SWAPPED = 0.65  # two classes that each pass for the other this often in the mirror differ by side
CONFUSED = 0.3  # two that are not yet told apart may


class Mirror:
    def __init__(self, safe: set[int] | None = None) -> None:
        """`safe` has the classes to mirror, if an earlier fit has decided that."""
        self.is_decided, self.safe = safe is not None, safe or set()

    def decide(self, network: Network, footage: Footage, stretches: Sequence[Stretch], scale: float) -> None:
        plain, mirrored = np.zeros((2, footage.classes, footage.classes))
        network.eval()
        for label in {stretch.label for stretch in stretches}:
            indexes = np.concatenate([each.indexes for each in stretches if each.label == label])
            images = as_input(
                footage.take(indexes[np.arange(FRAMES) * len(indexes) // FRAMES]), network, scale
            )
            plain[label], mirrored[label] = _votes(network, images), _votes(network, images.flip(3))
        network.train()
        self.safe, self.is_decided = mirror_safe(plain, mirrored), True

    def flip_some(self, images: Tensor, labels: Sequence[int], random: np.random.Generator) -> Tensor:
        """Half of the safe images, mirrored. One label stands for a whole clip."""
        flips = torch.tensor([label in self.safe and random.random() < 0.5 for label in labels])
        return torch.where(flips.to(images.device).view(-1, 1, 1, 1), images.flip(3), images)


def mirror_safe(plain: np.ndarray, mirrored: np.ndarray) -> set[int]:
    """The classes to mirror. Each argument holds the share of a row's frames that pass for each column."""
    at_risk = (np.minimum(mirrored, mirrored.T) >= SWAPPED) | (np.maximum(plain, plain.T) >= CONFUSED)
    np.fill_diagonal(at_risk, False)
    return set(np.flatnonzero(~at_risk.any(axis=1)).tolist())


@torch.no_grad()
def _votes(network: Network, images: Tensor) -> np.ndarray:
    logits = network.frame_classifier(encode(network.encode, images))[:, :-1]
    return np.bincount(logits.argmax(dim=1).cpu(), minlength=logits.shape[1]) / len(images)
