"""What each known place holds in a clip. No label says so, and so it is compared with the taught runs."""

import cv2
import numpy as np

from prego_edge.vision.unit.spec import DONE, EMPTY
from prego_export.labelling.patches import distances, fit_light, in_light
from prego_export.parts.compare import features, grown
from prego_export.parts.examples import UNKNOWN, Example, Examples

MOST_COMPARED = 40
STIFFNESS = 100
SURROUND, REACH = 2, 3  # pixels
MOST_PIXELS = 300
NOISE = 3.0  # in levels of 255
PLAINLY = 0.15  # the evidence that a content needs, of at most 1


class ContentReader:
    def __init__(self, examples: Examples) -> None:
        self._examples = examples
        clearest: dict[object, Example] = {}
        for each in sorted(examples.of_unit, key=lambda each: each.view.score - each.hidden.mean()):
            if each.view.still.at_rest:
                clearest[each.view.still.stage, each.view.run.recording.run.run] = each
        self._taught = [clearest[key] for key in sorted(clearest, key=str)][
            :: 1 + len(clearest) // (MOST_COMPARED + 10)
        ]
        self._pictures = [features(each.view.image, examples.canvas) for each in self._taught]

    def read(self, picture: np.ndarray) -> np.ndarray:
        """For each place EMPTY or DONE, or UNKNOWN where `picture`, in features, is not plainly either."""
        canvas, places = self._examples.canvas, self._examples.places
        lights = [fit_light(each, picture, canvas, STIFFNESS) for each in self._pictures]
        contents = np.array([self._content(number, picture, lights) for number in range(len(places))])
        for number, found in reversed(list(enumerate(places))):
            covers = contents[list(found.covered_by)]
            if (covers != EMPTY).any():
                contents[number] = DONE if (covers == DONE).any() else UNKNOWN
        return contents

    def _content(self, place: int, picture: np.ndarray, lights: list[np.ndarray]) -> int:
        found = self._examples.places[place]
        near = grown(found.mask, SURROUND)
        rows, columns = np.nonzero(near)
        pixels = rows[:: 1 + len(rows) // MOST_PIXELS], columns[:: 1 + len(rows) // MOST_PIXELS]
        looks = np.array(
            [in_light(each[pixels], light) for each, light in zip(self._pictures, lights, strict=True)]
        )
        apart = distances(cv2.convertScaleAbs(picture)[None], pixels, looks, REACH).min(axis=0)[0]
        shown = np.array(
            [
                UNKNOWN
                if each.hidden[near].any() or each.contents[list(found.covered_by)].any()
                else each.contents[place]
                for each in self._taught
            ]
        )
        empty, done = (apart[shown == each].min(initial=1e6) for each in (EMPTY, DONE))
        evidence = (empty - done) / (empty + done + NOISE)
        return DONE if evidence > PLAINLY else EMPTY if evidence < -PLAINLY else UNKNOWN
