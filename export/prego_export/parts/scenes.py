"""Made-up scenes on the canvas: a real view, with other parts on the unit, on another bench, under a hand."""

from collections import Counter
from dataclasses import dataclass

import cv2
import numpy as np

from prego_edge.vision.unit.pose import about, cell_centres, crop, middle, shift, similarity, size_of
from prego_edge.vision.unit.spec import DONE, EMPTY, HIDDEN, OTHER
from prego_export.parts.compare import grown
from prego_export.parts.examples import UNKNOWN, Example, Examples
from prego_export.parts.paint import Random, any_colour, blend, feathered, hand_colour, tinted, with_hand
from prego_export.parts.patches import BARELY, Patch, Patches

# Shares of all scenes.
UNTOUCHED = 0.2
OTHER_BENCH = 0.4
HAND = 0.38
STRAY = 0.4
CUT_OFF = 0.12
CLIPS = 0.25  # they are few, and were added for what the runs do not show
# Shares of a place under a hand. In between, it may be read or called hidden.
TOUCHED, COVERED = 0.02, 0.3
FINISHED = 2.5  # times as often as another stage
LARGEST_STRAY = 0.2  # of the unit
PLAIN_STRAY = 25  # levels by which it differs from what it lies on
PARTS_THAT_MAKE_A_UNIT = 3  # with fewer, a wrong first part is simply not the unit


@dataclass(eq=False)
class Scene:
    image: np.ndarray
    hidden: np.ndarray  # a mask
    readings: np.ndarray  # [places, 4]: whether each is a right answer
    strays: np.ndarray  # at each pixel: 1 + the place whose part lies there, 0 for none, or UNKNOWN


class Scenes:
    def __init__(self, examples: Examples, wrong_parts: int, random: Random) -> None:
        self.examples, self.canvas, self._random = examples, examples.canvas, random
        self._places = places = examples.places
        self._patches = Patches(examples, wrong_parts, random)
        self._surrounds = [np.flatnonzero(grown(each.mask, 3)) for each in places]
        self._masks = [np.flatnonzero(each.mask) for each in places]
        self._spots = np.argwhere(self.canvas.inside)[:, ::-1]
        self._extents = [np.flatnonzero(each.extent) for each in places]
        self._on_top = [
            [number for number in range(place + 1, len(places)) if places[number].mask[found.extent].any()]
            for place, found in enumerate(places)
        ]
        self._pixels = cell_centres(self.canvas.size, 1) - middle(self.canvas.size).astype(np.float32)
        self._alphas = [feathered(grown(each.mask, 1)) for each in places]
        self.alpha = feathered(
            np.any([self.canvas.within(2), *(each.extent for each in places)], axis=0), 1.5
        )
        self._least_parts = 0 if self._patches.of[0][EMPTY] else min(len(places), PARTS_THAT_MAKE_A_UNIT)
        stages = Counter((each.view.run, each.view.still.stage) for each in examples.of_unit)
        weights = np.array(
            [each.view.score**2 / stages[each.view.run, each.view.still.stage] for each in examples.of_unit]
        )
        # Of all stages, only this one shows the last part.
        weights *= [
            FINISHED if each.view.still.stage == len(each.view.run.steps) else 1 for each in examples.of_unit
        ]
        if (is_clip := np.array([each.view.run.recording.is_clip for each in examples.of_unit])).any():
            weights[is_clip] *= CLIPS / (1 - CLIPS) * weights[~is_clip].sum() / weights[is_clip].sum()
        self._shares = np.cumsum(weights / weights.sum())

    def example(self) -> Example:
        """Each stage of each run comes up about equally often, and the last more."""
        return self.examples.of_unit[int(np.searchsorted(self._shares[:-1], self._random.random()))]

    def of_unit(self) -> Scene:
        random, example = self._random, self.example()
        scene = Scene(
            example.view.image.copy(),
            example.hidden,
            np.eye(4, dtype=bool)[example.contents],
            self._no_strays(),
        )
        scene.readings[example.contents == UNKNOWN] = True
        if example.is_sharp and random.random() > UNTOUCHED:
            count = random.integers(1, 3 + len(self._places) // 3)
            for place in np.sort(random.permutation(len(self._places))[:count]):
                self._change(scene, example, place)
            if random.random() < STRAY:
                self._misplace(scene, example)
        if example.hidden[self.canvas.inside].any() and random.random() < 0.5:
            scene.image = blend(
                scene.image, tinted(scene.image, hand_colour(random)), feathered(example.hidden)
            )
        elif random.random() < OTHER_BENCH:
            scene.image = blend(self.bench(), scene.image, self.alpha)
        while random.random() < HAND:
            tip = middle(self.canvas.size) + random.uniform(-0.5, 0.5, 2) * self.canvas.crop_size
            scene.image, hidden = with_hand(
                scene.image, tip, self.canvas.side * random.uniform(0.08, 0.3), random
            )
            scene.hidden = scene.hidden | hidden
        if random.random() < CUT_OFF:
            self._cut_off(scene)
        self._hide(scene)
        scene.readings[:, HIDDEN] |= not example.is_sharp
        return scene

    def without_unit(self) -> Scene:
        """Something else in the runs, or what is nearly the unit: it turned, in other colours, or jumbled."""
        random, size = self._random, self.canvas.size
        image = self.bench()
        if random.random() < 0.4 and (example := self.example()).contents.clip(0).sum() >= self._least_parts:
            image = self._estranged(example.view.image)
        return Scene(
            image,
            np.ones(size[::-1], bool),
            np.tile(np.arange(4) == HIDDEN, (len(self._places), 1)),
            self._no_strays(),
        )

    def bench(self) -> np.ndarray:
        """A part of some still without the unit in it, often in another colour."""
        random, views = self._random, self.examples.without_unit
        if not views:
            return np.full((*self.canvas.size[::-1], 3), any_colour(random), np.uint8)
        image = views[int(random.integers(len(views)))].image
        return tinted(image, any_colour(random)) if random.random() < 0.5 else image

    def _no_strays(self) -> np.ndarray:
        return np.zeros(self.canvas.size[::-1], np.int16)

    def _misplace(self, scene: Scene, example: Example) -> None:
        """Some step's part, anywhere on the unit."""
        random = self._random
        place = int(random.integers(len(self._places)))
        patches, mask = self._patches.of[place][DONE], self._places[place].mask
        if not patches or mask.sum() > LARGEST_STRAY * self.canvas.inside.sum():
            return
        patch, own = patches[random.integers(len(patches))], mask[patches[0].window]
        turn = similarity(
            random.uniform(0.85, 1.15), random.choice([0, 0, 90, 180, 270, random.uniform(0, 360)])
        )
        spot = self._spots[random.integers(len(self._spots))]
        pose = shift(*np.argwhere(own).mean(axis=0)[::-1]) @ turn @ shift(*-spot)
        alpha = crop(feathered(own), pose, self.canvas.size)
        lit = crop(cv2.transform(patch.image, np.diag(example.light)), pose, self.canvas.size)
        painted = alpha > 0.5
        if not painted.any() or example.hidden[painted].any():
            return
        is_plain = cv2.absdiff(lit, scene.image)[painted].max(axis=1).mean() > PLAIN_STRAY
        scene.image = blend(scene.image, lit, alpha)
        scene.strays[grown(painted, 4)] = UNKNOWN
        scene.strays[painted] = place + 1 if is_plain else UNKNOWN
        for number, pixels in enumerate(self._masks):
            if painted.ravel()[pixels].mean() > BARELY:
                scene.readings[number] = True

    def _cut_off(self, scene: Scene) -> None:
        """The unit at the edge of the picture, as when the head turns to a bin."""
        bearing = self._random.integers(4) * np.pi / 2 + self._random.normal(0, 0.25)
        reach = self._pixels @ np.array([np.cos(bearing), np.sin(bearing)], np.float32)
        is_outside = reach > self._random.uniform(0, 1.1) * reach[self.canvas.inside].max()
        scene.image[is_outside], scene.hidden = 0, scene.hidden | is_outside

    def _estranged(self, image: np.ndarray) -> np.ndarray:
        random, size = self._random, size_of(image)
        if random.random() < 0.65:
            change = about(middle(size), similarity(1, random.uniform(75, 285)))
            return crop(image, change, size, cv2.BORDER_REFLECT)
        jumbled = image.copy()
        for rows in np.array_split(np.arange(size[1]), 5):
            change = about(middle(size), similarity(1, random.choice([90, 180, 270]))) @ shift(
                *random.normal(0, 15, 2)
            )
            jumbled[rows] = crop(image, change, size, cv2.BORDER_REFLECT)[rows]
        return blend(image, jumbled[..., random.permutation(3)].copy(), self.alpha)

    def _change(self, scene: Scene, example: Example, place: int) -> None:
        random, found, readings = self._random, self._places[place], scene.readings
        is_under = any(not readings[cover, EMPTY] or readings[cover].sum() > 1 for cover in found.covered_by)
        if is_under or example.hidden.ravel()[self._extents[place]].mean() > TOUCHED:
            return
        own = self._patches.of[place]
        if not own[EMPTY] and readings[:, DONE].sum() < self._least_parts:
            return
        # Some patches change nothing, so that their seams say nothing.
        same, opposite = (DONE, EMPTY) if readings[place, DONE] else (EMPTY, DONE)
        patches = own[int(random.choice([same, opposite, OTHER], p=[0.14, 0.43, 0.43]))]
        if patches:
            self._lay(scene, patches[random.integers(len(patches))], example, place)

    def _lay(self, scene: Scene, patch: Patch, example: Example, place: int) -> None:
        window, readings, alpha = patch.window, scene.readings, patch.alpha
        for later in self._on_top[place]:
            if not readings[later, EMPTY]:
                alpha = alpha * (1 - self._alphas[later][window])
        lit = cv2.transform(patch.image, np.diag(example.light))
        scene.image[window] = blend(scene.image[window], lit, alpha)
        readings[place] = np.isin(np.arange(4), patch.readings)
        readings[list(patch.spills_onto)] = True
        if OTHER in patch.readings:
            scene.strays[window][alpha > 0.1] = UNKNOWN
        for under, found in enumerate(self._places):
            if place in found.covered_by:
                content = patch.source.contents[under]
                readings[under] = True if content == UNKNOWN else np.arange(4) == content

    def _hide(self, scene: Scene) -> None:
        hidden, only_hidden = scene.hidden.ravel(), np.arange(4) == HIDDEN
        before = scene.readings.copy()
        for place, found in enumerate(self._places):
            share, covers = hidden[self._surrounds[place]].mean(), before[list(found.covered_by)]
            if share > COVERED or (covers[:, DONE] & (covers.sum(axis=1) == 1)).any():
                scene.readings[place] = only_hidden
            elif covers[:, DONE:].any():
                scene.readings[place] = True
            elif share > TOUCHED:
                # A fingertip must never be taken for a wrong part.
                scene.readings[place, OTHER], scene.readings[place, HIDDEN] = False, True
