"""Each place's golden templates, and how far a correct run that is not among them may lie from them."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from prego_edge.vision.unit.spec import DONE, EMPTY, TemplateSpec, UnitSpec
from prego_edge.vision.unit.templates import SMOOTHING, Template, levels_at, smoothed
from prego_export.parts.compare import grown
from prego_export.parts.examples import Example, Examples
from prego_export.parts.stills import Stills
from prego_export.parts.views import PADDING

LEAST_RUNS = 3  # fewer do not show how a part varies
VIEWS, TRIED_A_RUN = 20, 7
BLURRED = 1.5  # pixels: each view is also kept as a softer camera would show it
LEAST_POINTS, MOST_POINTS, MOST_AROUND = 20, 400, 100
SURROUND = 7  # pixels around a part, which give the light
# For the pattern and the tint. Runs of one afternoon are more alike than those of a year, hence the floors.
MARGINS, FLOORS = np.array([1.3, 2.5]), np.array([0.45, 0.05])

T = TypeVar("T")


def with_templates(unit: UnitSpec, examples: Examples) -> UnitSpec:
    places = (
        each.model_copy(
            update={"empty": _template(examples, at, EMPTY), "done": _template(examples, at, DONE)}
        )
        for at, each in enumerate(unit.places)
    )
    return unit.model_copy(update={"places": tuple(places)})


def _template(examples: Examples, place: int, content: int) -> TemplateSpec | None:
    # A false alarm's clip, which has no steps, adds a look. It must not widen the others' limits.
    runs = sorted(_clear_views(examples, place, content), key=lambda own: not own[0].view.run.steps)
    if (labelled := sum(bool(own[0].view.run.steps) for own in runs)) < LEAST_RUNS:
        return None
    points, surround = _points(examples, place, [each for own in runs[:labelled] for each in own])
    if min(len(points), len(surround)) < LEAST_POINTS:
        return None
    every = np.concatenate([points, surround])
    levels = [
        np.array(
            [
                levels_at(_picture(each, sigma), every).round()
                for each in _spread(own, max(2, VIEWS // labelled))
                for sigma in (SMOOTHING, BLURRED)
            ],
            np.uint8,
        ).tobytes()
        for own in runs
    ]

    def spec(kept: Sequence[bytes], limits: np.ndarray) -> TemplateSpec:
        return TemplateSpec(
            points=points.tolist(),
            surround=surround.tolist(),
            levels=b"".join(kept),
            pattern_limit=round(float(limits[0]), 3),
            tint_limit=round(float(limits[1]), 3),
        )

    def left_out(run: int) -> np.ndarray:
        others = Template(spec(levels[:run] + levels[run + 1 : labelled], FLOORS))
        return np.median(
            [others.distances(_picture(each)) for each in _spread(runs[run], TRIED_A_RUN)], axis=0
        )

    return spec(levels, np.maximum(FLOORS, MARGINS * np.max([*map(left_out, range(labelled))], axis=0)))


def _clear_views(examples: Examples, place: int, content: int) -> list[list[Example]]:
    """For each run, those that show the place sharp, uncovered and free of hands."""
    found, runs = examples.places[place], dict[Stills, list[Example]]()
    near = grown(found.mask, SURROUND)
    for each in examples.of_unit:
        is_bare = each.contents[place] == content and not each.contents[list(found.covered_by)].any()
        if is_bare and each.is_sharp and each.hidden[near].mean() < 0.02:
            runs.setdefault(each.view.run, []).append(each)
    return list(runs.values())


def _points(examples: Examples, place: int, views: Sequence[Example]) -> tuple[np.ndarray, np.ndarray]:
    """On the place and around it, in the reader's crop, without the bench and the parts in free order."""
    found, steady = examples.places[place], examples.canvas.inside.copy()
    if not any(each.contents[0] == EMPTY for each in examples.of_unit):
        steady &= ~grown(~examples.places[0].extent, 5)  # The first part is the unit.
    own, whole = grown(found.mask, 1), ~grown(~found.extent, 2)
    for number, is_on in enumerate(np.all([each.contents == DONE for each in views], axis=0)):
        if is_on or number == place or number in found.covered_by:
            continue
        other = examples.places[number]
        taken = grown(other.mask, 1)
        steady &= ~taken
        # A gasket is compared whole, though its cover will hide half: there are templates with and without.
        own = own | (whole & taken) if other.comes_after(found) else own & ~taken
    around = steady & grown(found.mask, SURROUND) & ~grown(found.mask, 2)
    random = np.random.default_rng(0)
    points, surround = (random.permutation(np.argwhere(each)[:, ::-1]) - PADDING for each in (own, around))
    return points[:MOST_POINTS], surround[:MOST_AROUND]


def _picture(example: Example, sigma: float = SMOOTHING) -> np.ndarray:
    return smoothed(example.view.image[PADDING:-PADDING, PADDING:-PADDING], sigma)


def _spread(items: Sequence[T], count: int) -> list[T]:
    return [
        items[index] for index in sorted({int((each + 0.5) * len(items) / count) for each in range(count)})
    ]
