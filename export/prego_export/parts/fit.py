"""Training the unit finder and the place reader."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, normalize, smooth_l1_loss

from prego_export.networks.layers import to_images
from prego_export.networks.unit import PlaceReader, UnitFinder
from prego_export.parts.batches import FinderSamples, reader_sample
from prego_export.parts.paint import Random
from prego_export.parts.places import FoundPlace
from prego_export.parts.scenes import Scenes
from prego_export.parts.views import PADDING
from prego_export.training.loop import mixed_precision, optimize, repeatable_device

BATCH = 16
POINTS = 16  # at which a place is read
TRUNK_RATE, HEAD_RATE, PROTOTYPE_RATE = 2e-3, 4e-3, 1e-2
DOUBT = 0.01  # that a label is right: some are derived from pixels


def spread_points(places: Sequence[FoundPlace]) -> Tensor:
    """Points that cover each place evenly, in the pixels of the reader's crop."""
    cv2.setRNGSeed(0)
    until, points = (cv2.TERM_CRITERIA_MAX_ITER, 20, 0), []
    for found in places:
        pixels = np.argwhere(found.mask)[:, ::-1].astype(np.float32)
        pixels = np.resize(pixels, (max(POINTS, len(pixels)), 2))
        points.append(cv2.kmeans(pixels, POINTS, np.empty(0, np.int32), until, 1, cv2.KMEANS_PP_CENTERS)[2])
    return torch.from_numpy(np.array(points)) - PADDING


def fit_reader(reader: PlaceReader, scenes: Scenes, updates: int, random: Random) -> None:
    points = reader.points.cpu().numpy()

    def batch(count: int) -> list[Tensor]:
        return _stacked([reader_sample(scenes, points, random) for _ in range(count)])

    def loss(_: int) -> Tensor:
        images, placed, readings, on_unit, offsets = batch(BATCH)
        with mixed_precision(images.device):
            cells, contents = reader.logits(images, placed)
        right = (contents.softmax(dim=2) * readings).sum(dim=2)
        errors = smooth_l1_loss(cells[:, 1:], offsets, reduction="none", beta=0.05).sum(dim=1)
        return (
            -2 * (right + DOUBT).log().mean()
            + 0.5 * binary_cross_entropy_with_logits(cells[:, 0], on_unit)
            + 2 * (errors * on_unit).sum() / (on_unit.sum() + 1)
        )

    _prepare(reader)
    if not reader.prototypes.any():
        _start_prototypes(reader, *batch(6 * BATCH)[:3])
    _fit(reader, loss, updates, "Learning to read the places")


def fit_finder(finder: UnitFinder, scenes: Scenes, updates: int, random: Random) -> None:
    sample = FinderSamples(scenes, random)

    def loss(_: int) -> Tensor:
        images, on_unit, poses = _stacked([sample() for _ in range(BATCH)])
        with mixed_precision(images.device):
            cells = finder.logits(images)
        wrong = binary_cross_entropy_with_logits(cells[:, 0], on_unit.nan_to_num(), reduction="none")
        errors = smooth_l1_loss(cells[:, 1:], poses, reduction="none", beta=0.05).sum(dim=1)
        positive = on_unit == 1
        return (0.5 * wrong[~on_unit.isnan()].sum() + errors[positive].sum()) / (positive.sum() + 4)

    _prepare(finder)
    _fit(finder, loss, updates, "Learning to find the unit")


@torch.no_grad()
def _start_prototypes(reader: PlaceReader, images: Tensor, placed: Tensor, readings: Tensor) -> None:
    """At the mean of what each point shows when its place is plainly empty, or plainly done."""
    embeddings = reader.describe(images, placed)[1]
    plain = (readings & (readings.sum(dim=2, keepdim=True) == 1))[..., :2].float()
    means = torch.einsum("ncpk,nps->scpk", embeddings, plain)
    reader.prototypes.copy_(normalize(means + 0.01 * torch.randn_like(means)))


def _prepare(network: nn.Module) -> None:
    network.to(repeatable_device(), memory_format=torch.channels_last).train()  # type: ignore[call-overload]


def _fit(network: nn.Module, loss: Callable[[int], Tensor], updates: int, label: str) -> None:
    groups: dict[float, list[Tensor]] = {}
    for name, parameter in network.named_parameters():
        is_pretrained = name.startswith(("trunk.fine", "trunk.coarse"))
        rate = TRUNK_RATE if is_pretrained else HEAD_RATE if "." in name else PROTOTYPE_RATE
        groups.setdefault(rate, []).extend([parameter] * parameter.requires_grad)
    optimize([{"params": own, "lr": rate} for rate, own in groups.items()], loss, updates, label)
    network.eval()


def _stacked(samples: Sequence[tuple[np.ndarray, ...]]) -> list[Tensor]:
    """Each field as one tensor. The first is the picture."""
    frames, *rest = (
        torch.from_numpy(np.stack(field)).to(repeatable_device()) for field in zip(*samples, strict=True)
    )
    return [to_images(frames).contiguous(memory_format=torch.channels_last), *rest]
