"""A second opinion on a fitted part: golden templates, as in automated optical inspection.

The reader knows only the wrong parts that training made up. A template knows what the right one looked
like, so it also tells a size, a print or a tint that nobody thought of.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from prego_edge.vision.unit.spec import DONE, HIDDEN, OTHER, PlaceSpec, TemplateSpec

REACH = 4  # pixels by which a tall part may lean, or the pose be off
SMOOTHING = 0.8  # pixels
FILLED = 0.85  # the probability, of done and other together, from which a place is compared
SUSPECT = 0.25  # the reader's probability of a wrong part, from which the two agree on one
FAR = 1.2  # times its limit: a part so unlike its templates is wrong, whatever the reader says
CONTROLS, MOST_CONTROLS = 2, 5  # other parts in the same frame, which show what the view itself does
USUAL = 0.75  # of its limit: a right part's distance in a view like the taught ones

_ROOTS = np.sqrt(np.arange(256, dtype=np.float32) + 8) * 15  # in which a camera's noise is about even
_SHIFTS = np.mgrid[-REACH : REACH + 1, -REACH : REACH + 1].reshape(2, -1).T


def smoothed(crop: np.ndarray, sigma: float = SMOOTHING) -> np.ndarray:
    return cv2.GaussianBlur(cv2.LUT(crop, _ROOTS), (0, 0), sigma)


def levels_at(picture: np.ndarray, points: np.ndarray) -> np.ndarray:
    height, width = picture.shape[:2]
    return picture[points[..., 1].clip(0, height - 1), points[..., 0].clip(0, width - 1)]


class Template:
    def __init__(self, spec: TemplateSpec) -> None:
        self._points, self._surround = np.array(spec.points), np.array(spec.surround)
        levels = np.frombuffer(spec.levels, np.uint8).reshape(-1, len(spec.points) + len(spec.surround), 3)
        own, around = np.split(levels.astype(np.float32), [len(spec.points)], axis=1)
        relit = own / np.median(around, axis=1, keepdims=True)
        self._patterns, self._tints = _patterns(relit), _tints(relit)
        self.limits = np.array([spec.pattern_limit, spec.tint_limit])

    def distances(self, picture: np.ndarray) -> np.ndarray:
        """To the nearest taught view: in pattern, by normalized cross-correlation, and in tint."""
        light = np.median(levels_at(picture, self._surround), axis=0)
        relit = levels_at(picture, self._points + _SHIFTS[:, None]) / light
        correlations = _patterns(relit) @ self._patterns.T
        tints = _tints(relit[correlations.argmax(axis=0)]) - self._tints
        return np.array([np.sqrt(max(0, 2 - 2 * correlations.max())), np.linalg.norm(tints, axis=1).min()])


class Templates:
    def __init__(self, places: Sequence[PlaceSpec]) -> None:
        self._of = {number: Template(each.template) for number, each in enumerate(places) if each.template}

    def check(
        self, crop: np.ndarray, contents: np.ndarray, pending: np.ndarray, clear: np.ndarray
    ) -> np.ndarray:
        """`contents`, without the `pending` parts that are unlike their templates.

        Such a part is in doubt, which counts as hidden. To be wrong it must be `clear` of hands, and either
        the reader suspects it too, or other parts show that neither light nor blur is the cause.
        """
        filled = [place for place in self._of if contents[place, [DONE, OTHER]].sum() >= FILLED]
        asked = [place for place in filled if pending[place]]
        if not asked:
            return contents
        picture, checked = smoothed(crop), contents.copy()
        known = [place for place in filled if not pending[place]][-MOST_CONTROLS:]
        excess = {
            place: self._of[place].distances(picture) / self._of[place].limits for place in known + asked
        }
        for place in asked:
            controls = [each for other, each in excess.items() if other != place]
            is_controlled = len(controls) >= CONTROLS
            view = (
                np.maximum(1, np.quantile(controls, 0.4, axis=0, method="lower") / USUAL)
                if is_controlled
                else 1
            )
            if (own := (excess[place] / view).max()) > 1:
                is_matched = any(each.max() <= 1 for each in controls)
                is_wrong = clear[place] and (contents[place, OTHER] >= SUSPECT or (is_matched and own > FAR))
                checked[place, OTHER if is_wrong else HIDDEN] += contents[place, DONE]
                checked[place, DONE] = 0
        return checked


def _patterns(relit: np.ndarray) -> np.ndarray:
    """Unit vectors that exposure and contrast leave alone."""
    flat = (relit - relit.mean(axis=1, keepdims=True)).reshape(len(relit), -1)
    return flat / (np.linalg.norm(flat, axis=1, keepdims=True) + 1e-6)


def _tints(relit: np.ndarray) -> np.ndarray:
    """The mean colour apart from its brightness."""
    return (relit / relit.mean(axis=2, keepdims=True)).mean(axis=1)
