"""A second opinion on each place: golden templates, as in automated optical inspection.

The reader knows only the wrong parts that training made up. A template knows what the right one looked
like, so it also tells a size, a print or a tint that nobody thought of. And a place that looks just
as it was taught is no mistake, whatever the reader says.
"""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from prego_edge.vision.unit.spec import DONE, HIDDEN, OTHER, PlaceSpec, TemplateSpec

REACH = 4  # pixels by which a tall part may lean, or the pose be off
SMOOTHING = 0.8  # pixels
GRAIN = 0.02  # the contrast below which a surface is plain
FILLED = 0.85  # the probability, of done and other together, from which a place is compared
LIKELY = 0.5  # the reader's probability of done, from which a close match settles it
SUSPECT = 0.25  # the reader's probability of a wrong part, from which the two agree on one
FAR = np.array(
    [1.25, 1.5]
)  # times its limits: a part so unlike its templates is wrong, whatever the reader says
CONTROLS, MOST_CONTROLS = 2, 5  # other parts in the same frame, which show what the view itself does
CAST = 0.08  # of the colour around a place, from the nearest taught one: beyond it the light is strange
USUAL = 0.75  # of its limit: a right part's distance in a view like the taught ones

_ROOTS = np.sqrt(np.arange(256, dtype=np.float32) + 8) * 15  # in which a camera's noise is about even
_SHIFTS = np.mgrid[-REACH : REACH + 1, -REACH : REACH + 1].reshape(2, -1).T


def smoothed(crop: np.ndarray, sigma: float = SMOOTHING) -> np.ndarray:
    return cv2.GaussianBlur(cv2.LUT(crop, _ROOTS), (0, 0), sigma)


def levels_at(picture: np.ndarray, points: np.ndarray) -> np.ndarray:
    pixels = np.ravel_multi_index((points[..., 1], points[..., 0]), picture.shape[:2], mode="clip")
    return picture.reshape(-1, 3).take(pixels, axis=0)


class Template:
    def __init__(self, spec: TemplateSpec) -> None:
        self._shifted, self._surround = np.array(spec.points) + _SHIFTS[:, None], np.array(spec.surround)
        levels = np.frombuffer(spec.levels, np.uint8).reshape(-1, len(spec.points) + len(spec.surround), 3)
        own, around = np.split(levels.astype(np.float32), [len(spec.points)], axis=1)
        lights = np.median(around, axis=1)
        relit, self._casts = _relit(own, lights), lights / lights.mean(axis=1, keepdims=True)
        self._patterns, self._tints = _patterns(relit), _tints(relit)
        self._limits = np.array([spec.pattern_limit, spec.tint_limit])

    def excess(self, picture: np.ndarray) -> np.ndarray:
        return self.distances(picture) / self._limits

    def distances(self, picture: np.ndarray) -> np.ndarray:
        """To the nearest taught view: in pattern, by normalized cross-correlation, and in tint."""
        relit = _relit(levels_at(picture, self._shifted), self._light(picture))
        correlations = _patterns(relit) @ self._patterns.T
        tints = _tints(relit[correlations.argmax(axis=0)]) - self._tints
        return np.array([np.sqrt(max(0, 2 - 2 * correlations.max())), np.linalg.norm(tints, axis=1).min()])

    def knows_light(self, picture: np.ndarray) -> bool:
        light = self._light(picture)
        return bool(np.linalg.norm(self._casts - light / light.mean(), axis=1).min() <= CAST)

    def _light(self, picture: np.ndarray) -> np.ndarray:
        return np.asarray(np.median(levels_at(picture, self._surround), axis=0))


class Templates:
    def __init__(self, places: Sequence[PlaceSpec]) -> None:
        self._empty = {number: Template(each.empty) for number, each in enumerate(places) if each.empty}
        self._done = {number: Template(each.done) for number, each in enumerate(places) if each.done}

    def check(
        self, crop: np.ndarray, contents: np.ndarray, pending: np.ndarray, *, is_untouched: bool
    ) -> np.ndarray:
        """The reader's `contents`, where the templates bear them out. What is in doubt counts as hidden.

        `pending` marks the places whose parts are not yet accepted.
        """
        picture, checked = smoothed(crop), contents.copy()
        for place, reading in self._unlike(picture, contents, pending, is_untouched):
            _move(checked[place], DONE, reading)
        for place, (_, done, other, _) in enumerate(contents.tolist()):
            if other >= SUSPECT and self._matches(picture, place):
                _move(checked[place], OTHER, HIDDEN)
            # The reader half takes a large, plain part for a glove.
            elif pending[place] and LIKELY <= done < FILLED - other and self._shows_part(picture, place):
                _move(checked[place], HIDDEN, DONE)
        if checked[:, OTHER].max() >= SUSPECT and self._is_strange_light(picture):
            _move(checked.T, OTHER, HIDDEN)
        return checked

    def _is_strange_light(self, picture: np.ndarray) -> bool:
        """Nowhere has the unit a colour that it was taught in, so a right part may have none either."""
        templates = [*self._empty.values(), *self._done.values()]
        return bool(templates) and not any(each.knows_light(picture) for each in templates)

    def _unlike(
        self, picture: np.ndarray, contents: np.ndarray, pending: np.ndarray, is_untouched: bool
    ) -> Iterator[tuple[int, int]]:
        """The pending parts that are beyond their limits, each with the reading that it gets instead."""
        filled = [place for place in self._done if contents[place, [DONE, OTHER]].sum() >= FILLED]
        asked = [place for place in filled if pending[place]]
        known = [place for place in filled if asked and not pending[place]][-MOST_CONTROLS:]
        excesses = {place: self._done[place].excess(picture) for place in known + asked}
        for place in asked:
            controls = [each for other, each in excesses.items() if other != place]
            excess = excesses[place] / _view_factor(controls)
            if excess.max() > 1:
                # It is wrong if the reader agrees, or if neither a hand nor the view can be the cause.
                is_plain = is_untouched and 2 * sum(each.max() <= 1 for each in controls) > len(controls)
                is_wrong = contents[place, OTHER] >= SUSPECT or (is_plain and (excess > FAR).any())
                yield place, OTHER if is_wrong else HIDDEN

    def _matches(self, picture: np.ndarray, place: int) -> bool:
        taught = (each[place] for each in (self._empty, self._done) if place in each)
        return any(each.excess(picture).max() <= USUAL for each in taught)

    def _shows_part(self, picture: np.ndarray, place: int) -> bool:
        if place not in self._empty or place not in self._done:
            return False
        empty, done = (each[place].excess(picture).max() for each in (self._empty, self._done))
        return bool(empty > 1 and done <= USUAL)


def _move(probabilities: np.ndarray, source: int, target: int) -> None:
    probabilities[target] += probabilities[source]
    probabilities[source] = 0


def _view_factor(controls: Sequence[np.ndarray]) -> np.ndarray | float:
    """Another light or camera moves every part from its templates, and a wrong part only itself."""
    if len(controls) < CONTROLS:
        return 1.0
    return np.maximum(1, np.quantile(controls, 0.4, axis=0, method="lower") / USUAL)


def _relit(levels: np.ndarray, light: np.ndarray) -> np.ndarray:
    """[views, 3, points], since numpy is slow along an axis as short as the colours."""
    return np.ascontiguousarray(levels.swapaxes(1, 2)) / light[..., None]


def _patterns(relit: np.ndarray) -> np.ndarray:
    """Unit vectors that exposure and contrast leave alone. One more axis makes all plain surfaces alike."""
    flat = (relit - relit.mean(axis=2, keepdims=True)).reshape(len(relit), -1)
    flat = np.hstack([flat, np.full_like(flat[:, :1], GRAIN * np.sqrt(flat.shape[1]))])
    return flat / np.sqrt(np.einsum("vp,vp->v", flat, flat))[:, None]


def _tints(relit: np.ndarray) -> np.ndarray:
    """The mean colour apart from its brightness."""
    return (relit / relit.mean(axis=1, keepdims=True)).mean(axis=2)
