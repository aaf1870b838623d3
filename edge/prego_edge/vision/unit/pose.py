"""A pose is an affine map, as a 3 x 3 matrix, from the pixels of a crop to those of the picture around it."""

import math

import cv2
import numpy as np

Pose = np.ndarray
Size = tuple[int, int]  # width, height


def shift(x: float, y: float) -> Pose:
    return np.array([[1.0, 0, x], [0, 1, y], [0, 0, 1]])


def similarity(scale: float, degrees: float = 0) -> Pose:
    cos, sin = scale * math.cos(math.radians(degrees)), scale * math.sin(math.radians(degrees))
    return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])


def resizing(scale: float) -> Pose:
    """From a picture's pixels to those of its resized copy. Coordinates name the middles of pixels."""
    return shift(-0.5, -0.5) @ similarity(scale) @ shift(0.5, 0.5)


def middle(size: Size) -> np.ndarray:
    return (np.array(size) - 1) / 2


def about(point: np.ndarray, change: Pose) -> Pose:
    """The same change, with `point` as its origin."""
    return shift(*point) @ change @ shift(*-point)


def moved(pose: Pose, points: np.ndarray) -> np.ndarray:
    return points @ pose[:2, :2].T + pose[:2, 2]


def scale_of(pose: Pose) -> float:
    return math.sqrt(abs(pose[0, 0] * pose[1, 1] - pose[0, 1] * pose[1, 0]))


def angle_of(pose: Pose) -> float:
    return math.degrees(math.atan2(pose[1, 0] - pose[0, 1], pose[0, 0] + pose[1, 1]))


def size_of(image: np.ndarray) -> Size:
    return image.shape[1], image.shape[0]


def corners(size: Size) -> np.ndarray:
    return np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * (np.array(size) - 1.0)


def cell_centres(size: Size, stride: int) -> np.ndarray:
    """[rows, columns, 2]: the pixel on which each cell of a network's feature map is centred."""
    return np.stack(np.meshgrid(*(np.arange(0, side, stride, dtype=np.float32) for side in size)), axis=-1)


def crop(image: np.ndarray, pose: Pose, size: Size, border: int = cv2.BORDER_CONSTANT) -> np.ndarray:
    """What lies outside the picture is black. A crop that shrinks is averaged, so as not to alias."""
    factor = math.ceil(scale_of(pose) - 0.4)
    fine = size if factor <= 1 else (size[0] * factor, size[1] * factor)
    matrix = pose if factor <= 1 else pose @ resizing(1 / factor)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    warped = cv2.warpAffine(image, matrix[:2], fine, flags=flags, borderMode=border)
    return warped if factor <= 1 else cv2.resize(warped, size, interpolation=cv2.INTER_AREA)


def fit_pose(source: np.ndarray, target: np.ndarray, weights: np.ndarray, stiffness: float) -> Pose:
    """The weighted least-squares map between points. `stiffness` keeps it a shift where they are few."""
    weights = weights / weights.sum()
    centre, travel = weights @ source, weights @ (target - source)
    spread, rest = source - centre, target - source - travel
    covariance = spread.T @ (spread * weights[:, None]) + stiffness * np.eye(2)
    change = np.eye(3)
    change[:2, :2] += np.linalg.solve(covariance, spread.T @ (rest * weights[:, None])).T
    return shift(*travel) @ about(centre, change)
