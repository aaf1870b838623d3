"""Things in a picture that might be the unit, for runs whose labels have no boxes."""

import cv2
import numpy as np

from prego_edge.vision.unit.pose import moved, resizing, size_of
from prego_export.parts.align import band_pass

SIDE = 320  # of the picture in which they are looked for
EDGE_LEVELS = (5, 9, 16)  # from a grey unit on a grey bench to one that touches clutter
SIZES = (0.07, 0.75)  # of the picture's longer side
MOST = 4


def candidates(image: np.ndarray) -> list[np.ndarray]:
    """Convex outlines of clusters of edges, the most central first: that is where the wearer looks."""
    scale = SIDE / max(image.shape)
    small = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    edges = cv2.blur(np.linalg.norm(band_pass(small, 0.8, 3.2), axis=2), (3, 3))
    size, found = np.array(size_of(small)), []
    for level in EDGE_LEVELS:
        clusters = cv2.morphologyEx(
            (edges > level).astype(np.uint8), cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8)
        )
        count, labels, boxes, _ = cv2.connectedComponentsWithStats(clusters)
        for label in range(1, count):
            corner, extent = boxes[label, :2], boxes[label, 2:4]
            is_inside = (corner > 0).all() and (corner + extent < size).all()
            if is_inside and SIZES[0] < extent.max() / SIDE < SIZES[1] and 6 * extent.min() > extent.max():
                hull = cv2.convexHull(cv2.findNonZero((labels == label).astype(np.uint8)))
                found.append(hull.reshape(-1, 2).astype(np.float32))
    distinct: list[np.ndarray] = []
    for hull in found:
        if all(_overlap(hull, other) < 0.6 for other in distinct):
            distinct.append(hull)
    distinct.sort(
        key=lambda hull: float(np.linalg.norm(hull.mean(axis=0) - size / 2) / cv2.contourArea(hull) ** 0.25)
    )
    return [moved(resizing(1 / scale), hull) for hull in distinct[:MOST]]


def _overlap(one: np.ndarray, other: np.ndarray) -> float:
    shared = cv2.intersectConvexConvex(one, other)[0]
    return shared / (cv2.contourArea(one) + cv2.contourArea(other) - shared + 1)
