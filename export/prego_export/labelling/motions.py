"""What the moving things in each frame look like, by a pretrained ResNet. Mostly those are the hands."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from scipy.ndimage import gaussian_filter1d
from torch import Tensor
from torch.nn.functional import normalize

from prego_edge.errors import PregoError
from prego_edge.vision.frames import ROUNDING, Preview
from prego_edge.vision.video import read_frames
from prego_export.networks.backbones import make_backbone, with_kind
from prego_export.networks.layers import to_images
from prego_export.networks.resnet import ResNet
from prego_export.training.loop import mixed_precision

SIDE = 240
STAGES = 4  # the stem and three more: the last knows ImageNet's objects more than hands
BATCH = 32
COMPARED = 500  # frames
STEADY = 2.0  # frames over which movement is averaged
FOCUS = 4  # the power of its movement by which a cell counts
CHANGE = 0.6  # the weight of how the features change, beside what they are


class Motions(NamedTuple):
    """Unit vectors, one for each 1 / rate seconds."""

    features: np.ndarray  # centred on the video's mean, which removes its bench
    looks: np.ndarray  # as they are

    def is_like(self, labelled: "Motions") -> bool:
        """Whether the nearest labelled frame is as near as two labelled frames usually are."""
        own, known = (each.looks[:: 1 + len(each.looks) // COMPARED] for each in (self, labelled))
        return bool(np.median((own @ known.T).max(axis=1)) >= np.median(known @ known.T))


class MotionEncoder:
    def __init__(self, backbone: str, rate: float) -> None:
        resnet = make_backbone(with_kind(backbone))
        if not isinstance(resnet, ResNet):
            raise PregoError(f"--backbone {backbone}: labels are proposed with a ResNet; name one")
        self.rate, self._stages = rate, resnet.eval().stages[:STAGES]

    def encode(self, video: Path) -> Motions:
        times: list[float] = []
        pooled = [_pool(cells) for cells in self._cells(video, times)]
        looks, changes = (np.concatenate(each) for each in zip(*pooled, strict=True))
        features = _unit_length(np.hstack([_standardized(looks), CHANGE * _standardized(changes)]))
        # A hole in the video is filled with the frame before it.
        slots = (np.arange(int(times[-1] * self.rate + ROUNDING) + 1) + 1 - ROUNDING) / self.rate
        rows = (np.searchsorted(times, slots) - 1).clip(0)
        return Motions(features[rows], _unit_length(looks[rows]))

    def _cells(self, video: Path, times: list[float]) -> Iterator[Tensor]:
        """[frames, cells, channels], led by the last frame of the batch before."""
        frames, last = read_frames(video, Preview(self.rate, SIDE, SIDE)), None
        while batch := list(islice(frames, BATCH)):
            times += [frame.at for frame in batch]
            images = to_images(torch.from_numpy(np.stack([frame.image for frame in batch])))
            with torch.no_grad(), mixed_precision(images.device):
                maps = self._stages(images.contiguous(memory_format=torch.channels_last))
            cells = normalize(maps.float().flatten(2).transpose(1, 2), dim=2)
            yield torch.cat([cells[:2][-1:] if last is None else last, cells])
            last = cells[-1:]


def _pool(cells: Tensor) -> tuple[np.ndarray, np.ndarray]:
    changes = cells.diff(dim=0).abs().numpy()
    weights = gaussian_filter1d(np.linalg.norm(changes, axis=2), STEADY, axis=0) ** FOCUS + 1e-12
    weights /= weights.sum(axis=1, keepdims=True)
    return np.einsum("fc,fck->fk", weights, cells[1:].numpy()), changes.mean(axis=1)


def _standardized(features: np.ndarray) -> np.ndarray:
    spread = features.std(axis=0)
    scaled = (features - features.mean(axis=0)) / (spread + 0.3 * spread.mean() + 1e-9)
    return _unit_length(gaussian_filter1d(scaled, 1, axis=0))


def _unit_length(rows: np.ndarray) -> np.ndarray:
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-9)
