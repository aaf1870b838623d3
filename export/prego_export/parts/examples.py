"""Views with their labels: which parts are on, from the run's times, and what hands hide, from the pixels."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from prego_edge.vision.unit.pose import crop, shift
from prego_edge.vision.unit.spec import DONE, EMPTY
from prego_export.labels import Recording
from prego_export.parts.compare import DEEPEST_SHADOW, DIFFERENT, disc, features, gains, relit, surprise
from prego_export.parts.places import FoundPlace, Pictures, shows_unit
from prego_export.parts.stills import Stills
from prego_export.parts.views import FOLLOWED, Canvas, View, by_stage
from prego_export.threads import in_parallel

UNKNOWN = -1
NEARBY_STAGES = 3
SHARP = 0.55  # of the run's usual sharpness
ABSENT = 0.45  # a view that scores less shows something else, or too little of the unit


@dataclass(frozen=True, eq=False)
class Example:
    view: View
    contents: np.ndarray  # of each place
    hidden: np.ndarray  # a mask
    is_sharp: bool
    light: np.ndarray  # each channel's gain over that of the first example


@dataclass(frozen=True, eq=False)
class Examples:
    canvas: Canvas
    places: Sequence[FoundPlace]
    of_unit: Sequence[Example]
    without_unit: Sequence[View]

    def without(self, held_out: Collection[Recording]) -> "Examples":
        """All of them, if the unit was found in no other run."""
        of_unit = [each for each in self.of_unit if each.view.run.recording not in held_out]
        without_unit = [each for each in self.without_unit if each.run.recording not in held_out]
        return replace(self, of_unit=of_unit, without_unit=without_unit) if of_unit else self


def label_views(
    views: Sequence[View], pictures: Pictures, places: Sequence[FoundPlace], canvas: Canvas
) -> Examples:
    first = max(views, key=lambda view: view.score).image

    def label(run_stages: tuple[Stills, Mapping[int, Sequence[View]]]) -> list[Example]:
        (run, stages), examples = run_stages, []
        clean = {stage: _without_hands(pictures[run], stage, run, places) for stage in pictures[run]}
        usual = np.quantile([_sharpness(view, canvas) for every in stages.values() for view in every], 0.7)
        for view in (view for stage in clean for view in stages[stage]):
            stage = view.still.stage
            seen = relit(features(view.image, canvas), clean[stage], canvas)
            if not shows_unit(seen, clean[stage], canvas):
                continue
            # Once the next step is under way, its part may be on already.
            possible = [clean[each] for each in range(stage, stage + 2 - view.still.at_rest) if each in clean]
            hidden = _hidden(seen, possible, canvas) | ~view.image.any(axis=2)
            contents = np.array([_content(each, view) for each in places])
            light = gains(
                first,
                view.image,
                canvas.inside & ~hidden if hidden[canvas.inside].mean() < 0.7 else canvas.inside,
            )
            examples.append(Example(view, contents, hidden, _sharpness(view, canvas) > SHARP * usual, light))
        return examples

    followed = [number for number, view in enumerate(views[::2]) if view.score >= FOLLOWED]
    beside = in_parallel(lambda number: _beside(views[2 * number], number, canvas), followed)
    of_unit = [example for own in in_parallel(label, by_stage(views).items()) for example in own]
    return Examples(canvas, places, of_unit, [*(view for view in views if view.score < ABSENT), *beside])


def _beside(view: View, number: int, canvas: Canvas) -> View:
    """The bench and the bins next to the unit, in another direction each time."""
    distance = max(canvas.size) * (1 + number % 3 / 2)
    pose = view.pose @ shift(distance * np.cos(2.4 * number), distance * np.sin(2.4 * number))
    return replace(view, pose=pose, image=crop(view.still.image, pose, canvas.size, cv2.BORDER_REPLICATE))


def _content(found: FoundPlace, view: View) -> int:
    if view.run not in found.spans:
        return EMPTY
    (before, after), stage = found.spans[view.run], view.still.stage
    if stage >= after:
        return DONE
    return EMPTY if stage < before or (stage == before and view.still.at_rest) else UNKNOWN


def _without_hands(
    pictures: Mapping[int, np.ndarray], stage: int, run: Stills, places: Sequence[FoundPlace]
) -> np.ndarray:
    """Each pixel's median over the nearby stages at which no step has changed it."""
    nearby = [other for other in pictures if abs(other - stage) <= NEARBY_STAGES]
    stack = np.stack([pictures[other] for other in nearby])
    for found in (each for each in places if run in each.spans):
        after = found.spans[run][1]
        for layer, other in zip(stack, nearby, strict=True):
            if (other >= after) != (stage >= after):
                layer[found.extent] = np.inf
    stack.sort(axis=0)
    count = np.isfinite(stack).sum(axis=0, keepdims=True)
    middles = (np.take_along_axis(stack, index, axis=0)[0] for index in ((count - 1) // 2, count // 2))
    return np.clip(pictures[stage], *middles)


def _hidden(seen: np.ndarray, possible: Sequence[np.ndarray], canvas: Canvas) -> np.ndarray:
    surprises = []
    for expected in possible:
        shade = cv2.blur(seen[..., 1], (15, 15)) / (cv2.blur(expected[..., 1], (15, 15)) + 1)
        surprises.append(surprise(seen, expected * shade.clip(DEEPEST_SHADOW, 1)[..., None]))
    mask = cv2.morphologyEx(
        (np.min(surprises, axis=0) > 0.8 * DIFFERENT).astype(np.uint8), cv2.MORPH_CLOSE, disc(2)
    )
    count, blobs = cv2.connectedComponents(
        cv2.dilate(cv2.morphologyEx(mask, cv2.MORPH_OPEN, disc(3)), disc(1))
    )
    # A hand reaches in from outside. A blob within the unit is a glint, or a part seen from another side.
    reaches_in = np.bincount(blobs[~canvas.inside], minlength=count) > 0
    return reaches_in[blobs.astype(int)] & (blobs > 0)


def _sharpness(view: View, canvas: Canvas) -> float:
    """The weaker of the two directions, since a turning head blurs only one."""
    grey = cv2.cvtColor(view.image, cv2.COLOR_BGR2GRAY).astype(np.float32)
    slopes = (np.abs(np.gradient(grey, axis=axis))[canvas.inside] for axis in (0, 1))
    return float(min(np.quantile(each, 0.95) for each in slopes) / (grey[canvas.inside].mean() + 1))
