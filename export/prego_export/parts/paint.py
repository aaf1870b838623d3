"""What training paints over a view: hands and tools, another light, and a cheap camera's flaws.

Pictures are uint8 BGR. No light turns a hue, which would make a red part a blue one.
"""

import cv2
import numpy as np

from prego_edge.vision.unit.pose import size_of

Random = np.random.Generator

_LEVELS = np.linspace(0, 1, 256, dtype=np.float32)[:, None, None]
_NOISE = np.random.default_rng(0).normal(0, 1, (512, 512, 3)).astype(np.float32)
_SKIN = np.array([0.55, 0.7, 1.0])


def feathered(mask: np.ndarray, sigma: float = 0.8) -> np.ndarray:
    return cv2.GaussianBlur(mask.astype(np.float32), (0, 0), sigma)


def blend(under: np.ndarray, over: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    alpha = alpha.astype(np.float32, copy=False)
    return cv2.blendLinear(under, over, 1 - alpha, alpha)


def any_colour(random: Random) -> np.ndarray:
    """A third are greys, from black plastic to bright steel. The rest go down to brass in a cold light."""
    saturation = random.uniform(0, 30) if random.random() < 0.33 else random.uniform(65, 235)
    value = random.uniform(15, 255) if saturation < 30 else random.uniform(90, 255)
    hsv = np.array([[[random.uniform(0, 180), saturation, value]]], np.uint8)
    return cv2.cvtColor(hsv, cv2.COLOR_HSV2BGR)[0, 0].astype(np.float32)


def hand_colour(random: Random) -> np.ndarray:
    """Bare, or in a glove."""
    if random.random() < 0.5:
        return any_colour(random)
    return _SKIN ** random.uniform(0.5, 1.6) * random.uniform(0.93, 1.07, 3) * random.uniform(70, 235)


def with_hand(
    image: np.ndarray, tip: np.ndarray, finger: float, random: Random
) -> tuple[np.ndarray, np.ndarray]:
    """Fingers of that width, or a tool, reach in as far as `tip`. Returns the picture and what they hide."""
    shade = np.zeros(image.shape[:2], np.uint8)
    bearing = random.normal(np.pi / 2, 1.2)
    along, across = (
        np.array([np.cos(bearing), np.sin(bearing)]),
        np.array([-np.sin(bearing), np.cos(bearing)]),
    )
    wrist, is_tool = tip + along * finger * random.uniform(3.5, 6), random.random() < 0.12
    limbs = (
        [(tip, wrist + along * 400, finger * 0.4)] if is_tool else [(wrist, wrist + along * 400, 4 * finger)]
    )
    for number in range(0 if is_tool else random.integers(1, 6)):
        aside = across * finger * (number + 1) // 2 * (-1) ** number * random.uniform(0.9, 1.5)
        end = tip + aside + along * finger * random.uniform(0, 1.5) * (number > 0)
        limbs.append((end, wrist + 0.7 * aside, finger))
    for start, end, width in limbs:
        for share, level in ((1, 130), (0.8, 190), (0.5, 240)):
            cv2.line(
                shade, start.astype(int).tolist(), end.astype(int).tolist(), level, max(1, int(share * width))
            )
    hidden = shade > 0
    shading = cv2.blur(np.maximum(shade, 130), (5, 5)).astype(np.float32) / 220
    hand = cv2.convertScaleAbs(shading[..., None] * hand_colour(random).astype(np.float32))
    reach = int(finger * random.uniform(0.5, 2)) | 1
    shadow = 1 - random.uniform(0, 0.7) * cv2.blur(
        hidden.astype(np.float32), (reach, reach), anchor=(reach // 2, reach - 1)
    )
    shaded = cv2.convertScaleAbs(image * shadow[..., None])
    return blend(shaded, hand, feathered(hidden)), hidden


def tinted(image: np.ndarray, colour: np.ndarray) -> np.ndarray:
    """The picture's shading, in one colour."""
    grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
    return cv2.convertScaleAbs(grey[..., None] * (colour / (grey.mean() + 1)).astype(np.float32))


def streaked(image: np.ndarray, length: float, random: Random) -> np.ndarray:
    """The blur of a turning head."""
    reach, bearing = int(length / 2) + 1, random.normal(0, 0.7)
    end = length / 2 * np.array([np.cos(bearing), np.sin(bearing)])
    one, other = [(16 * (reach + sign * end)).astype(int).tolist() for sign in (-1, 1)]
    line = cv2.line(np.zeros((2 * reach + 1,) * 2, np.uint8), one, other, 255, 1, cv2.LINE_AA, shift=4)
    return cv2.filter2D(image, -1, line.astype(np.float32) / line.sum())


def photographed(image: np.ndarray, random: Random) -> np.ndarray:
    """The same scene on another day, through another camera."""
    mean = float(np.mean(cv2.mean(image)[:3])) / 255 + 0.02
    gamma = np.exp(random.normal(0, 0.25))
    exposure = (random.uniform(0.22, 0.8) / mean) ** random.uniform(0.3, 1) * mean ** (1 - gamma)
    balance = np.exp(random.normal(0, 0.09, 3)).astype(np.float32)
    curve = (_LEVELS**gamma * exposure * balance + random.uniform(-0.04, 0.07)) * 255
    pixels = cv2.LUT(image, curve.astype(np.float32))
    saturation = np.exp(random.normal(0, 0.25))
    pixels = cv2.transform(pixels, saturation * np.eye(3) + (1 - saturation) / 3)
    light = np.exp(random.normal(0, 0.09, (3, 3, 1)) + random.normal(0, 0.015, (3, 3, 3))).astype(np.float32)
    pixels = cv2.multiply(pixels, cv2.resize(light, size_of(image)))
    if (softness := random.uniform(-0.8, 1.2)) > 0.4:
        pixels = cv2.GaussianBlur(pixels, (0, 0), softness)
    elif softness < -0.3:
        pixels = cv2.addWeighted(pixels, 1 - softness, cv2.GaussianBlur(pixels, (0, 0), 1.2), softness, 0)
    top, left = random.integers(128, size=2)
    noise = _NOISE[top : top + image.shape[0], left : left + image.shape[1]]
    return cv2.addWeighted(pixels, 1, noise, random.uniform(0, 5), 0, dtype=cv2.CV_8U)
