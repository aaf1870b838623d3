"""The place that each step changes: where the unit differs before and after it, in run after run."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product

import cv2
import numpy as np
from scipy.optimize import linear_sum_assignment

from prego_edge.core.places import Place
from prego_export.parts.compare import (
    DEEPEST_SHADOW,
    DIFFERENT,
    difference,
    disc,
    features,
    gains,
    grown,
    median_of,
    standing_out,
    surprise,
)
from prego_export.parts.hints import Hints, allowed
from prego_export.parts.stills import Stills
from prego_export.parts.views import CONTEXT, Canvas, View, by_stage

BEST_VIEWS = 3
LEAST_CHANGE = 9.0  # in levels of 255
LEAST_CONTRAST = 2.5  # against what the other steps do to the same pixels
LEAST_PIXELS = 12
EDGE = 0.33  # of the strongest change: where a place ends
STEADY = 0.6  # of the steadiest blob
LEAST_SHOWN = 0.4  # of the unit
COVERED = 0.3  # of a place
MOST_CAST = 1.15  # between two colours' gains: more is no change of light within one step

Pictures = Mapping[Stills, Mapping[int, np.ndarray]]
Span = tuple[int, int]  # the last stage without a part, and the first with it


@dataclass(frozen=True, eq=False)
class FoundPlace:
    place: Place
    mask: np.ndarray
    extent: np.ndarray  # all that changes with it: also its shadow, and slivers along its edges
    spans: Mapping[Stills, Span]
    covered_by: tuple[int, ...] = ()  # positions in the list of places

    def comes_after(self, other: "FoundPlace") -> bool:
        """In every run that has both."""
        return all(span[0] >= other.spans[run][1] for run, span in self.spans.items() if run in other.spans)


def stage_pictures(views: Sequence[View], canvas: Canvas) -> Pictures:
    """The features of the unit at each stage of each run, all of a run in one light."""
    pictures: dict[Stills, dict[int, np.ndarray]] = {}
    for run, stages in by_stage(views).items():
        own = pictures.setdefault(run, {})
        for stage, every in stages.items():
            best = sorted((each for each in every if each.still.at_rest), key=lambda each: -each.score)
            if best:
                picture = median_of([features(each.image, canvas) for each in best[:BEST_VIEWS]], canvas)
                own[stage] = _in_light_of(own[max(own)], picture, canvas) if own else picture
        # Where the first part is the unit itself, whatever was matched before it is something else.
        if 0 in own and 1 in own and not shows_unit(own[0], own[1], canvas):
            del own[0]
    return pictures


def _in_light_of(before: np.ndarray, picture: np.ndarray, canvas: Canvas) -> np.ndarray:
    """A part that covers most of the unit would pass for another light. Then the bench has to tell."""
    light = gains(picture, before, canvas.inside)
    if light[:3].max() > MOST_CAST * light[:3].min():
        light = gains(picture, before, canvas.within(CONTEXT) & ~canvas.inside)
    return cv2.transform(picture, np.diag(light))


def shows_unit(seen: np.ndarray, expected: np.ndarray, canvas: Canvas) -> bool:
    return (surprise(seen, expected) < DIFFERENT)[standing_out(expected, canvas)].mean() > LEAST_SHOWN


def find_places(pictures: Pictures, canvas: Canvas, hints: Hints) -> list[FoundPlace]:
    """In the order of the work. A step has a place for each time that it is done, or none at all."""
    unrest = _unrest(pictures)
    found: list[FoundPlace] = []
    for step in dict.fromkeys(name for run in pictures for name in run.steps):
        own = list(_places_of(step, pictures, canvas, unrest, hints))
        masks = [each.mask for each in own if each]
        if own and all(own) and np.sum(masks) < 1.3 * np.any(masks, axis=0).sum():
            found += filter(None, own)
    found = [replace(each, covered_by=_covers(each, found)) for each in found]
    return [_without_later(each, found[number + 1 :]) for number, each in enumerate(found)]


def _places_of(
    step: str, pictures: Pictures, canvas: Canvas, unrest: np.ndarray, hints: Hints
) -> Iterator[FoundPlace | None]:
    spans = _spans(step, list(pictures))
    changes = {run: [_change(pictures[run], span) for span in own] for run, own in spans.items()}
    opens = [own[0] == (0, min(pictures[run], default=0)) for run, own in spans.items()]
    if np.mean(opens) > 0.5:
        yield _first_part(step, {run: own[0] for run, own in spans.items()}, pictures, canvas, hints)
        yield from [None] * (len(next(iter(spans.values()))) - 1)
        return
    measured = [[each.ravel() for each in own if each is not None] for own in changes.values()]
    wanted = np.array(max(measured, key=len))
    if len(wanted) < len(next(iter(spans.values()))):
        return
    # The same screws may go in in any order, so each run's are paired with those of the first.
    orders = {run: _pairing(wanted, own) for run, own in changes.items()}
    for number in range(len(wanted)):
        maps = [each for run, own in changes.items() if (each := own[orders[run][number]]) is not None]
        own_spans = {run: own[orders[run][number]] for run, own in spans.items()}
        region = canvas.within(CONTEXT // 2) & allowed(hints, own_spans)
        changed = changed_patch(np.median(maps, axis=0) * region, unrest)
        yield None if changed is None else _found(Place(step, number), steady_blobs(changed, maps), own_spans)


def _spans(step: str, runs: Sequence[Stills]) -> dict[Stills, list[Span]]:
    """Where the runs disagree on how often a step is done, its labels are pieces of one piece of work."""
    stages = {
        run: [at for at, name in enumerate(run.steps) if name == step] for run in runs if step in run.steps
    }
    if len(Counter(map(len, stages.values()))) > 1:
        return {run: [(own[0], own[-1] + 1)] for run, own in stages.items()}
    return {run: [(at, at + 1) for at in own] for run, own in stages.items()}


def _change(pictures: Mapping[int, np.ndarray], span: Span) -> np.ndarray | None:
    """What differs between both of the stages before and both of those after: a hand is in just one."""
    if span[0] not in pictures or span[1] not in pictures:
        return None
    before = [pictures[stage] for stage in (span[0] - 1, span[0]) if stage in pictures]
    after = [pictures[stage] for stage in (span[1], span[1] + 1) if stage in pictures]
    return np.min([difference(*pair) for pair in product(before, after)], axis=0) * shadow_discount(
        before[-1], after[0]
    )


def shadow_discount(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """A part's shadow moves with the light. It is a wide patch, a little darker in each colour."""
    ratios = cv2.blur(after, (5, 5))[..., :3] / (cv2.blur(before, (5, 5))[..., :3] + 1)
    is_dimmed = (
        (ratios.min(axis=2) > DEEPEST_SHADOW) & (ratios[..., 1] < 0.98) & (np.ptp(ratios, axis=2) < 0.16)
    )
    return 1 - 0.55 * cv2.morphologyEx(is_dimmed.astype(np.uint8), cv2.MORPH_OPEN, disc(4))


def _pairing(wanted: np.ndarray, changes: Sequence[np.ndarray | None]) -> np.ndarray:
    rows = [np.zeros(wanted.shape[1]) if each is None else each.ravel() for each in changes]
    return linear_sum_assignment(wanted @ np.transpose(rows), maximize=True)[1]


def _unrest(pictures: Pictures) -> np.ndarray:
    """How much each pixel changes in a usual step, which leaves it alone."""
    changes = [
        np.quantile(
            [difference(own[stage], own[stage + 1]) for stage in own if stage + 1 in own], 0.4, axis=0
        )
        for own in pictures.values()
        if sum(stage + 1 in own for stage in own) > 1
    ]
    return np.median(changes, axis=0) if changes else np.zeros(())


def _first_part(
    step: str, spans: Mapping[Stills, Span], pictures: Pictures, canvas: Canvas, hints: Hints
) -> FoundPlace | None:
    """There is no unit before this step, so its place is what then stands out from the bench around it."""
    masks = [
        standing_out(pictures[run][stage], canvas)
        for run, (_, stage) in spans.items()
        if stage in pictures[run]
    ]
    return _found(Place(step), (np.mean(masks, axis=0) >= 0.5) & allowed(hints, spans), spans)


def _found(place: Place, changed: np.ndarray, spans: Mapping[Stills, Span]) -> FoundPlace | None:
    if changed.sum() < LEAST_PIXELS:
        return None
    depth = cv2.distanceTransform(changed.astype(np.uint8), cv2.DIST_L2, 3)
    solid = cv2.morphologyEx(changed.astype(np.uint8), cv2.MORPH_OPEN, disc(min(2, int(0.45 * depth.max()))))
    # An opening drops the slivers, but a ring or a wire is all sliver.
    mask = solid.astype(bool) if solid.sum() > 0.3 * changed.sum() else changed
    return FoundPlace(place, mask, grown(changed, 3), spans)


def changed_patch(change: np.ndarray, unrest: np.ndarray) -> np.ndarray | None:
    smooth = cv2.GaussianBlur(change, (0, 0), 1)
    strongest = np.sort(smooth, axis=None)[-LEAST_PIXELS]
    is_changed = (smooth > np.clip(EDGE * strongest, LEAST_CHANGE / 2, DIFFERENT)).astype(np.uint8)
    count, labels = cv2.connectedComponents(
        cv2.morphologyEx(is_changed, cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8))
    )
    masses = np.bincount(labels.ravel(), smooth.ravel() ** 2, count) * (np.arange(count) > 0)
    mask = (masses > 0.2 * masses.max())[labels]
    if (
        strongest < LEAST_CHANGE
        or change[mask].mean() < LEAST_CONTRAST * np.broadcast_to(unrest, mask.shape)[mask].mean()
    ):
        return None
    return mask


def steady_blobs(changed: np.ndarray, changes: Sequence[np.ndarray]) -> np.ndarray:
    """A step's own part shows in nearly every run. One that a hand hid until then shows only in some."""
    count, labels = cv2.connectedComponents(changed.astype(np.uint8))
    sums = [np.bincount(labels.ravel(), each.ravel(), count)[1:] for each in changes]
    steadiness = np.quantile(sums, 0.25, axis=0) / np.median(sums, axis=0)
    return np.append(False, steadiness >= STEADY * steadiness.max())[labels.astype(int)]


def _without_later(found: FoundPlace, later: Sequence[FoundPlace]) -> FoundPlace:
    """A base plate is read where no other part goes onto it."""
    free = found.mask & ~np.any([each.mask for each in later], axis=0)
    return replace(found, mask=free) if not found.covered_by and 2 * free.sum() > found.mask.sum() else found


def _covers(found: FoundPlace, every: Sequence[FoundPlace]) -> tuple[int, ...]:
    def hides(other: FoundPlace) -> bool:
        solid = cv2.morphologyEx(other.mask.astype(np.uint8), cv2.MORPH_CLOSE, disc(3))
        return other.comes_after(found) and solid[found.mask].mean() > COVERED

    return tuple(number for number, other in enumerate(every) if other is not found and hides(other))
