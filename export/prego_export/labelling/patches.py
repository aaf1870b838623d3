"""How far a patch of the unit is from known looks of it, apart from the light and a few pixels of shift."""

from itertools import product

import numpy as np

from prego_export.parts.compare import AXES, gains, grown
from prego_export.parts.views import Canvas

TINT = 0.4  # the share of a patch's mean difference that is put down to the light
SHIFTS = 7  # at most, each way
BENCH = 8  # pixels within the unit's outline that may still be bench
OFFSET = 30  # the constant beside the features, of about their spread
MISFIT = 15.0  # in levels of 255: a pixel that is this far off counts a quarter

Pixels = tuple[np.ndarray, np.ndarray]  # rows and columns


def distances(pictures: np.ndarray, pixels: Pixels, looks: np.ndarray, reach: float) -> np.ndarray:
    """[shifts, pictures, looks]: the root mean square. `looks` is [looks, pixels, channels]."""
    known, squares = comparable(looks), []
    words = pictures.view(np.uint32).reshape(len(pictures), -1)  # gathers the four channels at once
    for down, across in shifts(reach):
        gathered = words.take((pixels[0] + down) * pictures.shape[2] + pixels[1] + across, axis=1)
        seen = comparable(gathered[..., None].view(np.uint8))
        squares.append(np.einsum("ij,ij->i", seen, seen)[:, None] - 2 * seen @ known.T)
    return np.sqrt((np.array(squares) + (known**2).sum(axis=1)).clip(0) / len(pixels[0]))


def shifts(reach: float) -> list[tuple[int, ...]]:
    return list(product(np.unique(np.linspace(-reach, reach, SHIFTS).round().astype(int)).tolist(), repeat=2))


def comparable(patches: np.ndarray) -> np.ndarray:
    colours = AXES.astype(np.float32) @ patches.astype(np.float32).swapaxes(1, 2)
    return (colours - TINT * colours.mean(axis=2, keepdims=True)).reshape(len(patches), -1)


def fit_light(source: np.ndarray, target: np.ndarray, canvas: Canvas, stiffness: float) -> np.ndarray:
    """The affine map between two pictures' features, by robust ridge regression towards plain gains."""
    core = core_of(canvas)
    inputs, wanted = _with_offset(source[core][::3]), target[core][::3]
    light = prior = np.eye(5, 4) * gains(source, target, core)
    for _ in range(5):
        weights = 1 / (1 + (np.linalg.norm(inputs @ light - wanted, axis=1) / MISFIT) ** 2) ** 2
        weighted = inputs.T * weights / weights.sum()
        light = np.linalg.solve(
            weighted @ inputs + stiffness * np.eye(5), weighted @ wanted + stiffness * prior
        )
    return light


def core_of(canvas: Canvas) -> np.ndarray:
    """The mask of what is surely the unit."""
    core = ~grown(~canvas.inside, BENCH)
    return core if 4 * core.sum() > canvas.inside.sum() else canvas.inside


def in_light(looks: np.ndarray, light: np.ndarray) -> np.ndarray:
    return _with_offset(looks) @ light


def _with_offset(features: np.ndarray) -> np.ndarray:
    return np.concatenate([features, np.full_like(features[..., :1], OFFSET)], axis=-1)
