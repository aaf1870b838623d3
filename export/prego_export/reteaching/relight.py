"""Taught views in the light of a clip. The clip shows one stage, and the light is the same at all."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from prego_edge.vision.unit.spec import DONE
from prego_export.labelling.patches import core_of
from prego_export.parts.compare import gains, grown
from prego_export.parts.examples import UNKNOWN, Example, Examples

FLAT = 24  # levels within 3 x 3 pixels: elsewhere, a pixel of misalignment would pass for a change of colour
MISFIT = 14.0  # levels: a pixel that is this far off counts a quarter
STIFFNESS = 20.0  # towards plain gains, for the colours that the clip does not show
SHADES = 24  # levels: pixels within them are one colour, and each colour counts about alike


def relit_stages(clip: Example, taught: Sequence[Example], examples: Examples) -> list[Example]:
    """The clearest of `taught` at each stage, as if they were further views of the clip."""
    clear = [each for each in taught if each.is_sharp and UNKNOWN not in each.contents]
    clear.sort(key=lambda each: each.hidden.mean(), reverse=True)
    stages = list({each.contents.tobytes(): each for each in clear}.values())
    relit = []
    for run in dict.fromkeys(each.view.run for each in stages):
        own = [each for each in clear if each.view.run is run]
        likest = max(reversed(own), key=lambda each: np.sum(each.contents == clip.contents))
        colours = colour_map(likest.view.image, clip.view.image, _alike(likest, clip, examples))
        for each in (each for each in stages if each.view.run is run):
            image = cv2.transform(each.view.image, colours)
            relit.append(replace(each, view=replace(each.view, run=clip.view.run, image=image)))
    return relit


def _alike(one: Example, other: Example, examples: Examples) -> np.ndarray:
    """Where both show the same thing."""
    alike = core_of(examples.canvas) & ~one.hidden & ~other.hidden
    for found, own, others in zip(examples.places, one.contents, other.contents, strict=True):
        if own != others:
            alike &= ~grown(found.extent, 2)
        elif own == DONE:
            alike |= found.mask & ~one.hidden & ~other.hidden
    return alike


def colour_map(source: np.ndarray, target: np.ndarray, where: np.ndarray) -> np.ndarray:
    """The 3 x 3 matrix from one picture's colours to the other's, by robust ridge regression."""
    pictures = [cv2.blur(each, (3, 3)) for each in (source, target)]
    spans = [cv2.morphologyEx(each, cv2.MORPH_GRADIENT, np.ones((3, 3))).max(axis=2) for each in pictures]
    inputs, wanted = (each[where & (np.maximum(*spans) < FLAT)].astype(float) for each in pictures)
    _, colour, counts = np.unique(inputs // SHADES, axis=0, return_inverse=True, return_counts=True)
    weights = shares = 1 / np.sqrt(counts[colour.ravel()])
    matrix = prior = np.diag(gains(source, target, where))
    for _ in range(5 if len(inputs) else 0):
        weighted = inputs.T * weights / weights.sum()
        matrix = np.linalg.solve(
            weighted @ inputs + STIFFNESS * np.eye(3), weighted @ wanted + STIFFNESS * prior
        )
        weights = shares / (1 + (np.linalg.norm(inputs @ matrix - wanted, axis=1) / MISFIT) ** 2) ** 2
    return matrix.T
