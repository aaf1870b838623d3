"""Pictures of another shape than the taught runs', fitted to the recognizer's input without distortion."""

from collections.abc import Callable

import numpy as np

from prego_edge.vision.frames import Sampling, TaughtShape, resize

# From the whole picture with bars beside it (0) to its middle with none (1). The first suits a picture that
# was cropped, and the last a camera that sees more than the taught one.
ZOOMS = (0.0, 0.5, 1.0)
ZOOM_COST = 0.2  # in misfit: what a zoom cuts off may be part of the work
FIRST_COMPARISONS = 8  # frames
COMPARE_EVERY = 12
MEMORY = 16  # comparisons


def fit(image: np.ndarray, shape: TaughtShape, zoom: float = 0.0, turns: int = 0) -> np.ndarray:
    """The recognizer's input, from a picture as `shape` delivers it, turned anticlockwise by quarters."""
    is_squeezed = image.shape[:2] == (shape.height, shape.width)
    if is_squeezed and not turns:
        return image
    aspect = shape.aspect if is_squeezed else image.shape[1] / image.shape[0]
    wider = (1 / aspect if turns % 2 else aspect) / shape.aspect
    scale = max(wider, 1 / wider) ** zoom
    width, height = shape.width * min(1, wider) * scale, shape.height * min(1, 1 / wider) * scale
    scaled = resize(image, Sampling(shape.rate, max(1, round(width)), max(1, round(height))), turns)
    middle = scaled[_middle(scaled.shape[0], shape.height), _middle(scaled.shape[1], shape.width)]
    fitted = np.empty((shape.height, shape.width, 3), np.uint8)
    fitted[:] = middle[::4, ::4].mean(axis=(0, 1))
    fitted[_middle(shape.height, middle.shape[0]), _middle(shape.width, middle.shape[1])] = middle
    return fitted


def _middle(length: int, wanted: int) -> slice:
    start = max(0, (length - wanted) // 2)
    return slice(start, start + wanted)


class Framing:
    """Follows the zoom at which the pictures look most like the taught work. `misfit` says how unlike."""

    def __init__(self, shape: TaughtShape, misfit: Callable[[np.ndarray], float]) -> None:
        self._shape = shape
        self._misfit = misfit
        self._totals = np.zeros(len(ZOOMS))
        self._frames = 0

    def fit(self, image: np.ndarray) -> np.ndarray:
        if image.shape[:2] == (self._shape.height, self._shape.width):
            return image
        if self._frames < FIRST_COMPARISONS or self._frames % COMPARE_EVERY == 0:
            misfits = [self._misfit(fit(image, self._shape, zoom)) + ZOOM_COST * zoom for zoom in ZOOMS]
            self._totals = (1 - 1 / MEMORY) * self._totals + misfits
        self._frames += 1
        return fit(image, self._shape, ZOOMS[self._totals.argmin()])
