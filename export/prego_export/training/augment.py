"""The same work on another day, bench and head. Images are float [N, 3, H, W], RGB, 0 to 1.

Nothing here turns a hue, which would make a red wire a blue one. Mirroring has a module of its own.
"""

import math

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, grid_sample, interpolate

ROLL = math.radians(30)
OCCLUDED = 0.6
SIDE_BARS, TOP_BARS = 0.12, 0.06  # shares of the images
SHIFT = 0.3  # of half the picture
ZOOM = (-0.45, 0.35)  # this and the ranges of light are logarithms


def vary(images: Tensor, aspect: float, *, turns: Tensor | None = None, as_clip: bool = False) -> Tensor:
    """Another viewpoint, light, blur and shape for each image, or one for them all.

    `aspect` is the camera's, before the images were squeezed. `turns` gives each one's quarter turns.
    """
    uniform = _Uniform(1 if as_clip else len(images), images.device)
    moved = _move(images, aspect, turns, uniform)
    return _add_bars(_blur(_relight(moved, uniform), uniform).clamp_(0, 1), uniform)


def occlude(images: Tensor, spared: Tensor) -> Tensor:
    """A tool or a sleeve hides a part of some images, but of none that is `spared`."""
    uniform = _Uniform(len(images), images.device)
    columns, rows = (
        (axis - uniform.sample(-1, 1)).abs() < uniform.sample(0.1, 0.35) for axis in _axes(images)
    )
    is_occluded = (uniform.sample(0, 1) < OCCLUDED) & ~spared.view(-1, 1, 1, 1)
    patch = _clutter(images[:1]) * uniform.sample(0.3, 1.5, channels=3)
    return torch.where(is_occluded & columns & rows, patch.clamp_(max=1), images)


def graft(images: Tensor, others: Tensor) -> Tensor:
    """One side of each image with the opposite side of another: hands at the work, in no known step."""
    bearing = _Uniform(len(images), images.device).sample(0, 2 * math.pi)
    across, down = _axes(images)
    return torch.lerp(images, others, torch.sigmoid(12 * (across * bearing.cos() + down * bearing.sin())))


def elsewhere(images: Tensor, aspect: float) -> Tensor:
    """As many pictures without the work in them: made-up clutter, and close-ups of the real ones' rims."""
    half = len(images) // 2
    uniform = _Uniform(len(images) - half, images.device)
    bearing = uniform.sample(0, 2 * math.pi)
    reach = 0.8 / torch.maximum(bearing.cos().abs(), bearing.sin().abs())
    centre = (reach * bearing.cos(), reach * bearing.sin())
    zoom = uniform.sample(0.12, 0.25)
    rims = _warp(images[half:], aspect, uniform.sample(0, 2 * math.pi), (zoom, zoom), centre)
    return torch.cat([_clutter(images[:half]), rims])


class _Uniform:
    """Random numbers that broadcast over images."""

    def __init__(self, count: int, device: torch.device) -> None:
        self._count = count
        self._device = device

    def sample(self, low: float, high: float, channels: int = 1, cells: int = 1) -> Tensor:
        return torch.empty(self._count, channels, cells, cells, device=self._device).uniform_(low, high)

    def field(self, like: Tensor, cells: int, channels: int = 1, mode: str = "bilinear") -> Tensor:
        """Values between -1 and 1 that vary over the picture, in about `cells` patches each way."""
        return interpolate(self.sample(-1, 1, channels, cells), like.shape[2:], mode=mode)


def _axes(images: Tensor) -> tuple[Tensor, Tensor]:
    """Each column's and each row's position, from -1 to 1."""
    across, down = (torch.linspace(-1, 1, images.shape[axis], device=images.device) for axis in (3, 2))
    return across.view(1, 1, 1, -1), down.view(1, 1, -1, 1)


def _move(images: Tensor, aspect: float, turns: Tensor | None, uniform: _Uniform) -> Tensor:
    zoom, stretch = uniform.sample(*ZOOM).exp(), uniform.sample(-0.12, 0.12).exp()
    centre = (uniform.sample(-SHIFT, SHIFT), uniform.sample(-SHIFT, SHIFT))
    roll = uniform.sample(-ROLL, ROLL)
    if turns is not None:
        roll += turns.to(roll).view_as(roll) * math.pi / 2
    return _warp(images, aspect, roll, (zoom * stretch, zoom / stretch), centre)


def _warp(
    images: Tensor, aspect: float, roll: Tensor, span: tuple[Tensor, Tensor], centre: tuple[Tensor, Tensor]
) -> Tensor:
    """The view around `centre` that covers `span` of the picture's width and height."""
    across, down = (axis * share for axis, share in zip(_axes(images), span, strict=True))
    columns = across * roll.cos() + (centre[0] - down * roll.sin() / aspect)
    rows = across * roll.sin() * aspect + (centre[1] + down * roll.cos())
    grid = torch.stack([columns[:, 0], rows[:, 0]], dim=3).expand(len(images), -1, -1, -1)
    return grid_sample(images, grid, padding_mode="border", align_corners=True)


def _relight(images: Tensor, uniform: _Uniform) -> Tensor:
    grey = images.mean(dim=1, keepdim=True)
    images = torch.lerp(grey, images, uniform.sample(-0.6, 0.5).exp()).clamp_(1e-3, 1)
    images = images.log_().mul_(uniform.sample(-0.6, 0.6).exp())  # gamma
    exposure, white_balance = uniform.sample(-0.35, 0.35), uniform.sample(-0.15, 0.15, channels=3)
    images = images.add_(exposure + white_balance).add_(0.35 * uniform.field(images, cells=4)).exp_()
    return torch.lerp(images.mean(dim=(1, 2, 3), keepdim=True), images, uniform.sample(-0.35, 0.3).exp())


def _blur(images: Tensor, uniform: _Uniform) -> Tensor:
    """A turning or nodding head blurs some of the images, and the sensor adds its noise."""
    for share, streak in ((0.15, (1, 5)), (0.1, (5, 1))):
        blurred = torch.rand(len(images)).lt(share).nonzero().flatten().to(images.device)
        padding = (streak[0] // 2, streak[1] // 2)
        images[blurred] = avg_pool2d(images[blurred], streak, 1, padding, count_include_pad=False)
    return images.addcmul_(torch.randn_like(images[:1]), uniform.sample(0, 0.03))


def _add_bars(images: Tensor, uniform: _Uniform) -> Tensor:
    """The plain bars that a station puts beside a picture of another shape."""
    (across, down), chance = _axes(images), uniform.sample(0, 1)
    beside = (chance < SIDE_BARS) & (across.abs() > uniform.sample(0.35, 0.9))
    above = (chance > 1 - TOP_BARS) & (down.abs() > uniform.sample(0.7, 0.95))
    return torch.where(beside | above, images.mean(dim=(2, 3), keepdim=True), images)


def _clutter(like: Tensor) -> Tensor:
    uniform = _Uniform(len(like), like.device)
    images = uniform.sample(0, 0.5, channels=3) + uniform.sample(0, 0.5)
    for cells in (3, 4, 7, 11, 24, 60):
        mode = "nearest" if cells in (4, 11) else "bilinear"
        pattern = uniform.field(like, cells, 1, mode) + uniform.sample(0, 1) * uniform.field(
            like, cells, 3, mode
        )
        images = images + 0.4 * uniform.sample(0, 1) ** 3 * pattern
    return images.clamp(0, 1)
