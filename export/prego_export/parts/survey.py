"""The unit's pose after every step of every run, all in one frame of reference."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from prego_edge.vision.unit.pose import (
    Pose,
    angle_of,
    middle,
    moved,
    resizing,
    shift,
    similarity,
    size_of,
)
from prego_export.parts.align import UNIT_SIDE, Match, Template
from prego_export.parts.stills import Still, Stills

ANYWHERE = 100.0  # unit sides
NEAR_BOX = 0.4
DRIFT = 2.0  # a second, as the head moves on
FOUND = 0.4  # the least correlation with the unit as it was one step earlier or later
SAME_PRODUCT = 0.6
PLAIN = 0.75  # no need to try another frame
FRAMES_TRIED = 3
MOST_MISSED = 2  # stages in a row
BORDER = 12  # template pixels around the unit
SMALL_TURNS, LARGE_TURNS = range(-24, 25, 12), range(-60, 61, 10)
SMALL_ZOOMS, LARGE_ZOOMS = (0.87, 1, 1.15), (0.6, 0.7, 0.83, 1, 1.2, 1.42, 1.7)


@dataclass(frozen=True, eq=False)
class Sighting:
    still: Still
    pose: Pose
    score: float
    picture: np.ndarray  # as a template shows it


@dataclass(frozen=True, eq=False)
class Survey:
    """`sightings` has the best view of each stage of each run, where the unit was found at that stage."""

    weights: np.ndarray
    sightings: dict[Stills, dict[int, Sighting]]

    def template(self, run: Stills, stage: int, reach: int = 0) -> Template:
        """The median of the nearest stages, which leaves out a hand that only one of them shows."""
        seen = self.sightings[run]
        nearest = sorted(seen, key=lambda other: abs(other - stage))[: 2 * reach + 1]
        return Template(np.median([seen[each].picture for each in nearest], axis=0), self.weights)


def survey_run(run: Stills, still: Still, outline: np.ndarray) -> Survey:
    """Follow what lies within `outline`, a polygon in one still, through the other stages of its run."""
    low, extent = outline.min(axis=0), np.ptp(outline, axis=0)
    scale = extent.max() / UNIT_SIDE
    width, height = (extent / scale + 2 * BORDER).astype(int).tolist()
    pose = shift(*low) @ resizing(scale) @ shift(-BORDER, -BORDER)
    inside = np.zeros((height, width), np.float32)
    cv2.fillPoly(inside, [moved(np.linalg.inv(pose), outline).round().astype(np.int32)], (1,))
    weights = cv2.GaussianBlur(
        cv2.dilate(inside, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (15, 15))), (0, 0), 1.5
    )
    first = _sighting(Template(weights, weights), still, Match(pose, 1.0))
    return Survey(weights, {run: _follow(run, first, weights)})


def survey_other_runs(survey: Survey, runs: Sequence[Stills]) -> Survey:
    """Add each run in which the unit is found. One that is not is tried again, once others are known."""
    for run in [*runs, *runs]:
        if run not in survey.sightings and (found := _first_sighting(run, survey)):
            survey = Survey(survey.weights, survey.sightings | {run: _follow(run, found, survey.weights)})
    return _agree(survey)


def _first_sighting(run: Stills, survey: Survey) -> Sighting | None:
    """On another bench the unit's rim may be light against dark, so its inside is tried alone too."""
    inner = cv2.erode(survey.weights, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (23, 23)))
    found: list[Sighting] = []
    for stage in (len(run.steps), len(run.steps) - 1):
        alike = [
            seen[min(seen, key=lambda other: len({*known.steps[:other]} ^ {*run.steps[:stage]}))]
            for known, seen in survey.sightings.items()
        ]
        picture = np.mean([each.picture for each in alike], axis=0)
        for weights in (
            (survey.weights, inner) if inner.sum() > survey.weights.sum() / 5 else [survey.weights]
        ):
            found += _search(
                run, stage, Template(picture, weights), alike[0].pose, LARGE_TURNS, LARGE_ZOOMS, 1
            )
            if found and found[-1].score >= SAME_PRODUCT:
                return found[-1]
    return max(found, key=lambda each: each.score, default=None)


def outline_of(survey: Survey) -> np.ndarray:
    """The convex hull of the edges that the runs share. Those of their benches cancel out."""
    energy = np.zeros_like(survey.weights)
    for stage in (min, max):
        pictures = [survey.template(run, stage(seen)).picture for run, seen in survey.sightings.items()]
        energy = np.maximum(energy, np.linalg.norm(np.median(pictures, axis=0), axis=2) * survey.weights)
    smooth = cv2.blur(energy, (5, 5))
    edges = (smooth >= 0.63 * np.quantile(smooth, 0.98)).astype(np.uint8)
    return cv2.convexHull(cv2.findNonZero(edges)).reshape(-1, 2).astype(float)


def upright(survey: Survey) -> Pose:
    """The turn of the template after which the unit stands as it usually does in the picture."""
    angles = [angle_of(each.pose) for seen in survey.sightings.values() for each in seen.values()]
    return similarity(1, -float(np.median(angles)))


def _follow(run: Stills, first: Sighting, weights: np.ndarray) -> dict[int, Sighting]:
    """From one stage to the next, since the unit changes only by a part at a time."""
    start, seen = first.still.stage, {first.still.stage: first}
    for stages in (range(start - 1, -1, -1), range(start + 1, len(run.steps) + 1)):
        picture, pose = first.picture, first.pose
        for stage in stages:
            if min(abs(stage - other) for other in seen) > MOST_MISSED + 1:
                break
            for found in _search(run, stage, Template(picture, weights), pose, SMALL_TURNS, SMALL_ZOOMS):
                seen[stage] = found
                # A poor match, as under a hand, leaves more of the earlier picture in the template.
                picture, pose = picture + min(1, 1.2 * found.score**2) * (found.picture - picture), found.pose
    return dict(sorted(seen.items()))


def _search(
    run: Stills,
    stage: int,
    template: Template,
    guess: Pose,
    turns: Sequence[float],
    zooms: Sequence[float],
    tries: int = FRAMES_TRIED,
) -> list[Sighting]:
    """The best of the first few frames at that stage, if the unit is in one."""
    stills, box = run.at_rest(stage), run.recording.boxes[stage - 1] if stage else None
    best, centre = None, middle(template.size)
    for still in stills[: 2 * tries - 1 : 2]:
        image, reach = still.image, ANYWHERE
        if box:
            boxed = np.array([box.x + box.width / 2, box.y + box.height / 2]) * size_of(image)
            guess = shift(*boxed - moved(guess, centre)) @ guess
            reach = NEAR_BOX + DRIFT * (still.at - stills[0].at)
        match = template.find(image, guess, turns, zooms, reach)
        if match.score >= (best.score + 0.05 if best else FOUND if stage else SAME_PRODUCT):
            best = _sighting(template, still, match)
        if match.score >= PLAIN:
            break
    return [best] if best else []


def _sighting(template: Template, still: Still, match: Match) -> Sighting:
    return Sighting(still, match.pose, match.score, template.cut(still.image, match.pose))


def _agree(survey: Survey) -> Survey:
    """Undo the drift of the chains: within each run first, and then of each run as a whole."""
    sightings = {
        run: {
            stage: _refined(each, survey.template(run, stage, reach=min(2, stage - min(seen) + 1)))
            for stage, each in seen.items()
        }
        for run, seen in survey.sightings.items()
    }
    means = {
        run: np.mean([each.picture for each in seen.values()], axis=0) for run, seen in sightings.items()
    }
    common = Template(np.median(list(means.values()), axis=0), survey.weights)
    for run, seen in sightings.items():
        change = common.offset(means[run])
        sightings[run] = {
            stage: _sighting(common, each.still, Match(each.pose @ change, each.score))
            for stage, each in seen.items()
        }
    return Survey(survey.weights, sightings)


def _refined(sighting: Sighting, template: Template) -> Sighting:
    match = template.refine(sighting.still.image, sighting.pose)
    return _sighting(template, sighting.still, match) if match.score >= FOUND else sighting
