"""How two views of the unit differ, apart from their light and two pixels of misalignment."""

from collections.abc import Sequence

import cv2
import numpy as np

from prego_export.parts.align import OPPONENTS, ROOTS
from prego_export.parts.views import CONTEXT, Canvas

DIFFERENT = 20.0  # in levels of 255
DEEPEST_SHADOW = 0.72  # of the brightness, in features
BLUR = 1.2  # in the camera's pixels
TEXTURE = 1.5  # a white brick on a dotted white board differs more in this than in colour
_NEIGHBOURS = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))
AXES = np.block([[OPPONENTS * [[1.2], [0.7], [0.7]], np.zeros((3, 1))], [np.zeros(3), 1]])


def features(image: np.ndarray, canvas: Canvas) -> np.ndarray:
    """[height, width, 4]: smoothed colour, and the strength of the grain that the smoothing removed."""
    sigma, roots = BLUR * max(0.8, canvas.zoom), cv2.LUT(image, ROOTS)
    smooth = cv2.GaussianBlur(roots, (0, 0), sigma)
    grain = cv2.GaussianBlur(cv2.absdiff(roots, smooth)[..., 1], (0, 0), 1.5 * sigma)
    return cv2.merge([smooth, TEXTURE * grain])


def gains(source: np.ndarray, target: np.ndarray, where: np.ndarray) -> np.ndarray:
    """For each channel, the factor that lights `source` as `target` is. A median outvotes a hand."""
    where = where[::3, ::3]
    return np.median((target[::3, ::3][where] + 1.0) / (source[::3, ::3][where] + 1.0), axis=0).astype(
        np.float32
    )


def relit(source: np.ndarray, target: np.ndarray, canvas: Canvas) -> np.ndarray:
    return cv2.transform(source, np.diag(gains(source, target, canvas.inside)))


def median_of(pictures: Sequence[np.ndarray], canvas: Canvas) -> np.ndarray:
    return np.median([relit(each, pictures[0], canvas) for each in pictures], axis=0).astype(np.float32)


def difference(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return np.maximum(surprise(one, other), surprise(other, one))


def surprise(seen: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """At each pixel, how far it lies outside the range of those expected near it (Birchfield and Tomasi)."""
    seen, expected = cv2.transform(seen, AXES), cv2.transform(expected, AXES)
    above, below = seen - cv2.dilate(expected, _NEIGHBOURS), cv2.erode(expected, _NEIGHBOURS) - seen
    beyond = np.maximum(cv2.max(above, below), 0)
    return np.sqrt(cv2.transform(beyond * beyond, np.ones((1, 4))))


def standing_out(picture: np.ndarray, canvas: Canvas) -> np.ndarray:
    """The mask of what differs plainly from the bench around the unit."""
    bench = np.median(picture[canvas.within(CONTEXT) & ~canvas.inside], axis=0)
    contrast = np.linalg.norm((picture - bench)[..., :3], axis=2) * canvas.inside
    return contrast > 0.55 * np.quantile(contrast[canvas.inside], 0.95)


def disc(radius: int) -> np.ndarray:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1, 2 * radius + 1))


def grown(mask: np.ndarray, pixels: int) -> np.ndarray:
    return cv2.dilate(mask.astype(np.uint8), disc(pixels)).astype(bool)
