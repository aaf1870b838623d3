"""Training the unit finder and the place reader."""

from collections.abc import Callable, Sequence
from functools import partial

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, normalize, smooth_l1_loss

from prego_edge.vision.unit.spec import EMPTY
from prego_export.networks.layers import to_images
from prego_export.networks.unit import PlaceReader, UnitFinder
from prego_export.parts.batches import FinderSamples, reader_sample
from prego_export.parts.compare import grown
from prego_export.parts.examples import Examples
from prego_export.parts.paint import Random
from prego_export.parts.places import FoundPlace
from prego_export.parts.scenes import Scenes
from prego_export.parts.views import PADDING
from prego_export.training.loop import mixed_precision, repeatable_device
from prego_export.training.optimize import Objective, optimize

BATCH = 16
POINTS = 16  # at which a place is read
FREE_SPACING = 6  # pixels
LEANING = 7  # pixels by which a tall part may reach out of its place, seen from another side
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


def free_points(examples: Examples) -> Tensor:
    """A grid over the unit between its places. Where the first part is the unit, the rest is only bench."""
    canvas, places = examples.canvas, examples.places
    is_first_part = not any(each.contents[0] == EMPTY for each in examples.of_unit)
    solid = places[0].mask if is_first_part else canvas.inside
    taken = np.any([each.mask for each in places[is_first_part:]], axis=0)
    free = ~grown(~solid, 4) & ~grown(taken, LEANING)
    grid = np.argwhere(free[::FREE_SPACING, ::FREE_SPACING])[:, ::-1] * FREE_SPACING
    # With no room between the places, one point outside the unit keeps the network's shape.
    return (
        torch.tensor(np.array(grid if len(grid) else [[PADDING, PADDING]]), dtype=torch.float32)[None]
        - PADDING
    )


def fit_reader(reader: PlaceReader, scenes: Scenes, updates: int, pace: float, random: Random) -> None:
    sample = partial(
        reader_sample, scenes, reader.points.cpu().numpy(), reader.free_points.cpu().numpy(), random
    )
    _prepare(reader)
    if not reader.prototypes.any(dim=(0, 1, 3)).all():
        _start_prototypes(reader, *_batch(sample, 6 * BATCH)[:3])
    objective = Objective(reader, _rates(reader, pace), lambda _: _batch(sample), _reader_loss)
    optimize(objective, updates, "Learning to read the places")


def fit_finder(finder: UnitFinder, scenes: Scenes, updates: int, pace: float, random: Random) -> None:
    sample = FinderSamples(scenes, random)
    _prepare(finder)
    objective = Objective(finder, _rates(finder, pace), lambda _: _batch(sample), _finder_loss)
    optimize(objective, updates, "Learning to find the unit")


def _reader_loss(reader: PlaceReader, *samples: Tensor) -> Tensor:
    frames, placed, readings, on_unit, offsets, placed_free, true_strays = samples
    with mixed_precision(frames.device):
        cells, contents, strays = reader.logits(_images(frames), placed, placed_free)
    right = (contents.softmax(dim=2) * readings).sum(dim=2)
    errors = smooth_l1_loss(cells[:, 1:], offsets, reduction="none", beta=0.05).sum(dim=1)
    return (
        -2 * (right + DOUBT).log().mean()
        + _stray_loss(strays, true_strays)
        + 0.5 * binary_cross_entropy_with_logits(cells[:, 0], on_unit)
        + 2 * (errors * on_unit).sum() / (on_unit.sum() + 1)
    )


def _finder_loss(finder: UnitFinder, frames: Tensor, on_unit: Tensor, poses: Tensor) -> Tensor:
    with mixed_precision(frames.device):
        cells = finder.logits(_images(frames))
    wrong = binary_cross_entropy_with_logits(cells[:, 0], on_unit.nan_to_num(), reduction="none")
    errors = smooth_l1_loss(cells[:, 1:], poses, reduction="none", beta=0.05).sum(dim=1)
    positive = on_unit == 1
    return (0.5 * wrong[~on_unit.isnan()].sum() + errors[positive].sum()) / (positive.sum() + len(frames) / 4)


def _stray_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """Whether a part lies there matters more than which, and one bare point in a hundred must not say so."""
    shares = logits.log_softmax(dim=1)
    is_part, is_bare = labels > 0, labels == 0
    named = shares.gather(1, labels.clamp(min=0)[:, None].long())[:, 0]
    found = (shares[:, 1:].logsumexp(dim=1) + 0.3 * named)[is_part].sum() / (is_part.sum() + len(labels) / 2)
    return -0.3 * found - 10 * (shares[:, 0] * is_bare).mean()


@torch.no_grad()
def _start_prototypes(reader: PlaceReader, frames: Tensor, placed: Tensor, readings: Tensor) -> None:
    """A new place's, at the mean of what each point shows when it is plainly empty, or plainly done."""
    with mixed_precision(frames.device):
        embeddings = reader.embeddings(reader.trunk(_images(frames)), placed)
    plain = (readings & (readings.sum(dim=2, keepdim=True) == 1))[..., :2].float()
    means = torch.einsum("ncpk,nps->scpk", embeddings, plain)
    is_new = ~reader.prototypes.any(dim=(0, 1, 3))
    reader.prototypes[:, :, is_new] = normalize(means + 0.01 * torch.randn_like(means))[:, :, is_new]


def _prepare(network: nn.Module) -> None:
    network.to(repeatable_device(), memory_format=torch.channels_last).train()  # type: ignore[call-overload]


def _rates(network: nn.Module, pace: float) -> dict[float, list[Tensor]]:
    rates: dict[float, list[Tensor]] = {}
    for name, parameter in network.named_parameters():
        is_pretrained = name.startswith(("trunk.fine", "trunk.coarse"))
        rate = pace * (TRUNK_RATE if is_pretrained else HEAD_RATE if "." in name else PROTOTYPE_RATE)
        rates.setdefault(rate, []).extend([parameter] * parameter.requires_grad)
    return rates


def _batch(sample: Callable[[], tuple[np.ndarray, ...]], count: int = BATCH) -> list[Tensor]:
    """Each field as one tensor."""
    fields = zip(*(sample() for _ in range(count)), strict=True)
    return [torch.from_numpy(np.stack(field)).to(repeatable_device()) for field in fields]


def _images(frames: Tensor) -> Tensor:
    return to_images(frames).contiguous(memory_format=torch.channels_last)
