"""The two networks that check parts: one finds the unit in a picture, and one reads its places in a crop."""

import copy
import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from prego_edge.vision.unit.spec import CELLS, CONTENTS, STRAYS, STRIDE
from prego_export.networks.layers import to_images
from prego_export.networks.resnet import Block, ResNet

CONTEXT_WIDTH = 64
EMBEDDING = 48
PICKINESS = 4.0  # how far a place's worst-matching points count above its average one

Maps = tuple[Tensor, Tensor, Tensor]  # of features, at strides of 4, 8 and 8


class Trunk(nn.Module):
    """The first block of each of a ResNet's first two stages, and dilated convolutions that see further."""

    def __init__(self, resnet: ResNet) -> None:
        super().__init__()
        stages: Any = copy.deepcopy(resnet.stages)
        self.stem: nn.Module = stages[0].requires_grad_(False)
        self.fine: Block = stages[1][0]
        self.coarse: Block = stages[2][0]
        self.context = nn.Sequential(_dilated(self.coarse.width, 2), _dilated(CONTEXT_WIDTH, 3))

    def forward(self, images: Tensor) -> Maps:
        fine = self.fine(self.stem(images))
        coarse = self.coarse(fine)
        return fine, coarse, self.context(coarse)

    def train(self, mode: bool = True) -> "Trunk":
        super().train(mode)
        self.stem.eval()
        return self


class Stateless(nn.Module):
    """Every backend carries a state from frame to frame. These networks have no use for theirs."""

    def initial_state(self) -> Tensor:
        return torch.zeros(1, 1)


class UnitFinder(Stateless):
    """For each cell: whether it lies on the unit, the way to the unit's middle, and its 2 x 2 pose."""

    outputs = (CELLS,)

    def __init__(self, resnet: ResNet) -> None:
        super().__init__()
        self.trunk = Trunk(resnet)
        self.head = _cell_head(7)

    def logits(self, images: Tensor) -> Tensor:
        return self.head(self.trunk(images)[2]).float()

    def forward(self, frame: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        return _with_probability(self.logits(to_images(frame))), -state


class PlaceReader(Stateless):
    """For each cell, whether it shows the unit and how far off it is. For each place, what it holds.

    A place is read at its own points alone, by their cosine with prototypes of empty and of done. What is
    like neither is something else, so that a wrong part need not resemble any that training made up.
    Points between the places are classified as bare, or as some place's part that has gone astray.
    """

    outputs = (CELLS, CONTENTS, STRAYS)
    points: Tensor
    free_points: Tensor

    def __init__(self, resnet: ResNet, points: Tensor, free_points: Tensor) -> None:
        """`points` is [places, points, 2] and `free_points` [1, points, 2], in the pixels of the crop."""
        super().__init__()
        self.trunk = Trunk(resnet)
        self.head = _cell_head(3)
        self.register_buffer("points", points)
        self.register_buffer("free_points", free_points)
        width = self.trunk.fine.width + self.trunk.coarse.width
        self.embed = nn.Sequential(nn.Conv2d(width, EMBEDDING, 1, bias=False), nn.BatchNorm2d(EMBEDDING))
        self.hiding = nn.Sequential(nn.Conv2d(width + CONTEXT_WIDTH, 32, 1), nn.ReLU(), nn.Conv2d(32, 1, 1))
        self.stray_features = nn.Conv2d(width, CONTEXT_WIDTH, 1)
        self.stray_offsets = nn.Parameter(torch.zeros(CONTEXT_WIDTH, *free_points.shape[:2]))
        self.stray_classes = nn.Conv2d(CONTEXT_WIDTH, 1 + len(points), 1)
        self.prototypes = nn.Parameter(torch.zeros(2, EMBEDDING, *points.shape[:2]))
        self.sharpness = nn.Parameter(torch.full((len(points),), math.log(10.0)))
        self.limits = nn.Parameter(torch.full((2, len(points)), 0.2))

    def embeddings(self, maps: Maps, points: Tensor) -> Tensor:
        return normalize(self.embed(_local(maps, points)).float())

    def logits(self, images: Tensor, points: Tensor, free_points: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        maps = self.trunk(images)
        every = _local(maps, torch.cat([points.flatten(1, 2), free_points[:, 0]], dim=1)[:, None])
        local, free = every.split([points.shape[1] * points.shape[2], free_points.shape[2]], dim=3)
        local = local.reshape(*local.shape[:2], *points.shape[1:3])
        strays = self.stray_classes((self.stray_features(free) + self.stray_offsets).relu())
        hiding = self.hiding(torch.cat([local, _sample(maps[2], points, STRIDE)], dim=1))[:, 0].float()
        contents = self._contents(normalize(self.embed(local).float()), hiding)
        return self.head(maps[2]).float(), contents, strays[:, :, 0].float()

    def forward(self, frame: Tensor, state: Tensor) -> tuple[Tensor, ...]:
        cells, contents, strays = self.logits(to_images(frame), self.points[None], self.free_points[None])
        parts = strays.softmax(dim=1)[:, 1:]
        votes = (parts * parts.sum(dim=1, keepdim=True)).sum(dim=2)
        # Together they are the probability of a stray part, shared among the parts that look like it.
        strays = parts.sum(dim=1).amax(dim=1, keepdim=True) * votes / (votes.sum(dim=1, keepdim=True) + 1e-6)
        return _with_probability(cells), contents.softmax(dim=2), strays, -state

    def _contents(self, embeddings: Tensor, hiding: Tensor) -> Tensor:
        cosines = (embeddings[:, None] * normalize(self.prototypes)).sum(dim=2)
        likeness = -(-PICKINESS * cosines).exp().mean(dim=3).log() / PICKINESS
        known = (likeness - self.limits) * self.sharpness.exp()
        contents = torch.cat([known, torch.zeros_like(known[:, :1])], dim=1).log_softmax(dim=1)
        hidden = (hiding.mean(dim=2) + hiding.amax(dim=2))[:, None]
        return torch.cat([contents, hidden], dim=1).transpose(1, 2)


def _dilated(inputs: int, dilation: int) -> nn.Module:
    convolution = nn.Conv2d(inputs, CONTEXT_WIDTH, 3, padding=dilation, dilation=dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(CONTEXT_WIDTH), nn.ReLU(inplace=True))


def _cell_head(outputs: int) -> nn.Module:
    hidden = nn.Conv2d(CONTEXT_WIDTH, CONTEXT_WIDTH, 3, padding=1)
    return nn.Sequential(hidden, nn.ReLU(inplace=True), nn.Conv2d(CONTEXT_WIDTH, outputs, 1))


def _local(maps: Maps, points: Tensor) -> Tensor:
    """The features that see little beyond each point."""
    return torch.cat([_sample(maps[0], points, STRIDE // 2), _sample(maps[1], points, STRIDE)], dim=1)


def _sample(maps: Tensor, points: Tensor, stride: int) -> Tensor:
    """[N, channels, places, points], interpolated. Cell i of a map is centred on pixel i * stride.

    Unlike `grid_sample` it fetches whole cells, and an export works out beforehand which they are.
    """
    count, width, rows, columns = maps.shape
    last = points.new_tensor([columns - 1, rows - 1])
    within = (points / stride).clamp(min=0).minimum(last)
    corner = within.floor().minimum(last - 1)
    right, down = (within - corner).unbind(dim=3)
    weights = torch.stack([(1 - right) * (1 - down), right * (1 - down), (1 - right) * down, right * down])
    first = torch.arange(count, device=maps.device).view(-1, 1, 1) * rows + corner[..., 1].long()
    first = first * columns + corner[..., 0].long()
    around = torch.stack([first, first + 1, first + columns, first + columns + 1])
    cells = maps.permute(0, 2, 3, 1).reshape(-1, width).float().index_select(0, around.flatten())
    return (cells.view(*around.shape, width) * weights[..., None]).sum(dim=0).permute(0, 3, 1, 2)


def _with_probability(cells: Tensor) -> Tensor:
    """Off the unit the other values are arbitrary. Weighted, they do not cloud a comparison of backends."""
    probability = cells[:, :1].sigmoid()
    return torch.cat([probability, probability * cells[:, 1:]], dim=1)
