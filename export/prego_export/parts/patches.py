"""What a place may hold, as patches to lay over any view: nothing, its part, or a made-up wrong part.

Correct runs show part 3 whenever they show part 4, and never show a wrong one. Patches break that link, so
that each place has to be read from its own pixels.
"""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from prego_edge.vision.unit.pose import about, crop, shift, similarity, size_of
from prego_edge.vision.unit.spec import DONE, EMPTY, OTHER
from prego_export.parts.compare import DIFFERENT, difference, features, grown
from prego_export.parts.examples import Example, Examples
from prego_export.parts.paint import Random, any_colour, blend, feathered

TRUE_PATCHES = 40  # for each place, of each content
# Shares of a place that must have changed. In between, either answer will do.
PLAINLY, BARELY = 0.17, 0.06


@dataclass(frozen=True, eq=False)
class Patch:
    window: tuple[slice, slice]
    image: np.ndarray  # in the light of the first example
    alpha: np.ndarray
    readings: tuple[int, ...]  # the right ones
    source: Example
    spills_onto: tuple[int, ...] = ()  # other places


@dataclass(frozen=True, eq=False)
class _Spot:
    """One place, within its window."""

    empty: np.ndarray
    done: np.ndarray
    mask: np.ndarray
    centre: np.ndarray
    radius: float


class Patches:
    """`of[place][content]` lists the patches. A first part that is the unit has no empty one."""

    def __init__(self, examples: Examples, wrong: int, random: Random) -> None:
        """`wrong` is the number of wrong parts to make up for each place."""
        self._examples, self._random = examples, random
        self._windows = [_window(each.extent) for each in examples.places]
        self.of = [
            {content: self._true_patches(place, content) for content in (EMPTY, DONE)}
            for place in range(len(examples.places))
        ]
        for place, own in enumerate(self.of):
            made = (self._wrong_patch(place) for _ in range(wrong if own[DONE] else 0))
            own[OTHER] = [each for each in made if OTHER in each.readings]

    def _true_patches(self, place: int, content: int) -> list[Patch]:
        """From views in which the overlapping places are as they were right before or after the step."""
        places, window = self._examples.places, self._windows[place]
        found = places[place]
        later = [
            number
            for number, other in enumerate(places)
            if number > place and found.extent[other.mask].mean() > 0.3
        ]
        fit = [
            each
            for each in self._examples.of_unit
            if each.contents[place] == content and each.is_sharp and each.hidden[found.extent].mean() < 0.03
        ]
        fit.sort(key=lambda each: (bool(each.contents[later].any()), self._random.random()))
        fit = [each for each in fit if not each.contents[later].any()] or fit
        alpha = feathered(found.extent[window])
        return [
            Patch(
                window,
                cv2.transform(each.view.image[window], np.diag(1 / each.light)),
                alpha,
                (content,),
                each,
            )
            for each in fit[:TRUE_PATCHES]
        ]

    def _wrong_patch(self, place: int) -> Patch:
        found, window, done = self._examples.places[place], self._windows[place], self._pick(place, DONE)
        mask = found.mask[window]
        empty = self._pick(place, EMPTY) if self.of[place][EMPTY] else None
        spot = _Spot((empty or done).image, done.image, mask, _centre(mask), np.sqrt(mask.sum() / np.pi))
        kinds: list[Callable[[_Spot], tuple[np.ndarray, np.ndarray]]] = [self._recoloured] * 7
        kinds += (
            [self._moved, self._moved, self._moved, self._foreign, self._foreign, self._drawn]
            if empty
            else []
        )
        image, painted = kinds[self._random.integers(len(kinds))](spot)

        seen, canvas = features(image, self._examples.canvas), self._examples.canvas
        changes = {
            content: float((difference(seen, features(patch.image, canvas)) > DIFFERENT)[mask].mean())
            for content, patch in ((EMPTY, empty), (DONE, done))
            if patch
        }
        readings = [content for content, share in changes.items() if share < PLAINLY]
        readings += [OTHER] * (min(changes.values()) > BARELY)
        others = [other.mask[window][painted].sum() / other.mask.sum() for other in self._examples.places]
        spills = tuple(
            number
            for number, (share, other) in enumerate(zip(others, self._examples.places, strict=True))
            if number != place and share > found.extent[other.mask].mean() + BARELY
        )
        alpha = feathered(found.extent[window] | grown(painted, 1))
        return Patch(window, image, alpha, tuple(readings), (empty or done).source, spills)

    def _pick(self, place: int, content: int) -> Patch:
        patches = self.of[place][content]
        return patches[self._random.integers(len(patches))]

    def _recoloured(self, spot: _Spot) -> tuple[np.ndarray, np.ndarray]:
        """Some of the part's colours become others, and keep their shading."""
        random, image, pixels = self._random, spot.done, spot.done.astype(np.float32)
        alpha = feathered(grown(spot.mask, int(random.integers(2))))
        for _ in range(random.choice([1, 1, 2, 3])):
            old = pixels[spot.mask][random.integers(spot.mask.sum())]
            likeness = np.exp(-((np.linalg.norm(pixels - old, axis=2) / random.uniform(40, 130)) ** 4))
            shading = (pixels.mean(axis=2, keepdims=True) + 30) / (old.mean() + 30)
            new = (any_colour(random) * shading.clip(0.4, 1.6)).clip(0, 255).astype(np.uint8)
            image = blend(image, new, alpha * likeness)
        return image, spot.mask

    def _moved(self, spot: _Spot) -> tuple[np.ndarray, np.ndarray]:
        """The right part, turned, off its seat, or of another size."""
        random, change = self._random, np.eye(3)
        match random.integers(4):
            case 0:
                change = similarity(1, random.choice([90, 180, 180, 270, random.uniform(25, 335)]))
            case 1:
                change = similarity(1, random.uniform(0, 360)) @ shift(
                    random.uniform(0.7, 1.4) * spot.radius, 0
                )
                change = shift(*change[:2, 2])
            case 2:
                change = similarity(random.choice([0.7, 1.6, 1.9]))
            case 3:
                change = np.diag([*random.permutation([1, random.uniform(1.55, 2.2)]), 1])
        return _laid(spot.empty, spot.done, spot.mask, about(spot.centre, change))

    def _foreign(self, spot: _Spot) -> tuple[np.ndarray, np.ndarray]:
        """Another step's part, in this place or on top of its own part."""
        random = self._random
        place = int(random.choice([number for number, own in enumerate(self.of) if own[DONE]]))
        mask = self._examples.places[place].mask[self._windows[place]]
        turn = similarity(random.uniform(0.85, 1.2), random.choice([0, 0, 90, random.uniform(0, 360)]))
        pose = shift(*_centre(mask)) @ turn @ shift(*-spot.centre + random.normal(0, 0.2 * spot.radius, 2))
        return _laid(
            spot.empty if random.random() < 0.7 else spot.done, self._pick(place, DONE).image, mask, pose
        )

    def _drawn(self, spot: _Spot) -> tuple[np.ndarray, np.ndarray]:
        """A part of the right outline, with other features on it."""
        random, image = self._random, spot.done.copy()
        for _ in range(random.integers(1, 5)):
            one, other = (spot.centre + random.normal(0, 0.6 * spot.radius, (2, 2))).astype(int).tolist()
            width = max(1, int(random.uniform(0.2, 1.2) * spot.radius))
            cv2.line(image, one, other, any_colour(random).tolist(), width, cv2.LINE_AA)
        return blend(spot.done, cv2.GaussianBlur(image, (0, 0), 0.6), feathered(spot.mask)), spot.mask


def _laid(
    under: np.ndarray, part: np.ndarray, mask: np.ndarray, pose: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    alpha = crop(feathered(grown(mask, 1)), pose, size_of(under))
    return blend(under, crop(part, pose, size_of(under), cv2.BORDER_REPLICATE), alpha), alpha > 0.5


def _centre(mask: np.ndarray) -> np.ndarray:
    return np.argwhere(mask).mean(axis=0)[::-1]


def _window(extent: np.ndarray) -> tuple[slice, slice]:
    x, y, width, height = cv2.boundingRect(extent.astype(np.uint8))
    room = max(width, height) // 3
    return slice(max(0, y - room), y + height + room), slice(max(0, x - room), x + width + room)
