"""The unit before and after a step, with the step's places outlined."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import cv2
import numpy as np

from prego_edge.vision.unit.pose import crop, resizing, shift
from prego_edge.vision.unit.spec import DONE, EMPTY
from prego_export.parts.examples import Example, Examples
from prego_export.parts.views import PADDING

WIDTH = 300
OUTLINE = (255, 0, 255)


def before_and_after(examples: Examples, step: str) -> tuple[bytes | None, ...]:
    """Two JPEG files, from the run that shows both best. Where the part is the unit, there is no before."""
    own = [number for number, each in enumerate(examples.places) if each.place.step == step]
    mask = np.any([examples.places[number].mask for number in own], axis=0)
    pairs = []
    for run in examples.places[own[0]].spans:
        stages = [stage for number in own for stage in examples.places[number].spans[run]]
        pair = []
        for content, stage in ((EMPTY, min(stages)), (DONE, max(stages))):
            shown = (
                each
                for each in examples.of_unit
                if each.view.run is run and (each.contents[own] == content).all()
            )
            pair.append(
                max((each for each in shown if each.view.still.stage == stage), key=_clarity, default=None)
            )
        pairs.append(pair)
    best = max(pairs, key=lambda pair: sum(_clarity(each) for each in pair if each))
    return tuple(_drawn(each, mask, examples) if each else None for each in best)


def write_step_pictures(draft: Path, steps: Sequence[str], units: Iterable[Examples]) -> None:
    """steps/N.jpg shows an operator the result of the recognizer's Nth step."""
    for examples in units:
        for step in {each.place.step for each in examples.places}:
            if after := before_and_after(examples, step)[1]:
                (draft / "steps").mkdir(exist_ok=True)
                (draft / "steps" / f"{steps.index(step) + 1}.jpg").write_bytes(after)


def _clarity(example: Example) -> float:
    return (
        2
        + example.view.score
        + example.is_sharp
        + example.view.still.at_rest
        - 2 * float(example.hidden.mean())
    )


def _drawn(example: Example, mask: np.ndarray, examples: Examples) -> bytes:
    width, height = examples.canvas.crop_size
    size = (WIDTH, height * WIDTH // width)
    pose = shift(PADDING, PADDING) @ resizing(width / WIDTH)
    picture = crop(example.view.still.image, example.view.pose @ pose, size)
    region = cv2.GaussianBlur(crop(mask.astype(np.float32), pose, size), (0, 0), 3) > 0.12
    contours, _ = cv2.findContours(region.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    cv2.drawContours(picture, contours, -1, OUTLINE, 2, cv2.LINE_AA)
    return cv2.imencode(".jpg", picture)[1].tobytes()
