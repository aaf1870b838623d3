"""What the hands are doing in one frame: the recognizer's answer, weighed by what `teach` measured."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import PositiveFloat

from prego_edge.bundle import Bundle
from prego_edge.core.segmenter import IDLE, Away, Early, Segmenter, even_holds
from prego_edge.core.strict import StrictModel
from prego_edge.errors import PregoError
from prego_edge.vision.frames import Frame, resize
from prego_edge.vision.inference.recognizer import Recognition, Recognizer
from prego_edge.vision.known_scenes import KnownScenes, palette

CALIBRATION = "calibration.json"
CLEAR = 0.6  # the share of a class that is plain to see
TYPICAL = 0.5  # of the distance limit


class Calibration(StrictModel):
    """What `teach` measured on correct runs. The defaults serve a recognizer that was trained elsewhere."""

    format: Literal[1] = 1
    holds: tuple[tuple[PositiveFloat, ...], ...] = ()
    early_holds: tuple[tuple[PositiveFloat, ...], ...] = ()
    usual_lengths: tuple[float, ...] = ()
    unknown_hold: PositiveFloat | None = None
    distance_limit: PositiveFloat | None = None  # from the nearest class; a frame beyond it is none of them
    places: tuple[tuple[float, ...], ...] = ()  # palettes of the work


def known_shares(recognition: Recognition, distance_limit: float | None) -> np.ndarray:
    """The probabilities, faded out as the frame's distance from every class passes the limit."""
    if distance_limit is None:
        return recognition.probabilities
    excess = recognition.novelty[0] / distance_limit - 1
    return recognition.probabilities * (1 - math.tanh(8 * excess)) / 2


@dataclass(frozen=True, eq=False)
class Motion:
    shares: np.ndarray  # of idle and each step
    away: Away | None  # set if the picture does not show the work


class MotionReader:
    def __init__(self, recognizer: Recognizer, calibration: Calibration) -> None:
        self.spec = recognizer.spec
        self._recognizer = recognizer
        self._calibration = calibration
        self.reset()

    def reset(self) -> None:
        self._recognizer.reset()
        self._scenes = KnownScenes(self._calibration.places)
        self._has_seen_a_step = False

    def new_segmenter(self) -> Segmenter:
        calibration, steps = self._calibration, self.spec.steps
        holds = np.array(calibration.holds or even_holds(len(steps)))
        early = None
        if calibration.early_holds:
            early = Early(np.array(calibration.early_holds), calibration.usual_lengths)
        return Segmenter(steps, self.spec.sampling.rate, holds, calibration.unknown_hold, early)

    def shrink(self, frame: Frame) -> Frame:
        """A picture of any size and shape as the recognizer takes it."""
        if self.spec.input == "features" or frame.image.shape == self.spec.input_shape:
            return frame
        return Frame(resize(frame.image, self.spec.sampling), frame.at)

    def read(self, frame: Frame, *, in_step: bool) -> Motion | None:
        """None if the recognizer has no finite answer. `in_step` says that a step is known to be going on."""
        frame = self.shrink(frame)
        recognition = self._recognizer.recognize(frame.image)
        if recognition is None:
            return None
        shares = known_shares(recognition, self._calibration.distance_limit)
        return Motion(shares, "unfamiliar" if self._is_away(frame, recognition, shares, in_step) else None)

    def _is_away(self, frame: Frame, recognition: Recognition, shares: np.ndarray, in_step: bool) -> bool:
        if not self._calibration.places:
            return False
        if recognition.novelty[1] > 0.5:
            return True
        colours = palette(frame.image)
        is_clear_step = shares[IDLE + 1 :].max() >= CLEAR
        if self._has_seen_a_step:
            # Something on a shelf can resemble a step, and any view without hands resembles idle.
            is_typical = recognition.novelty[0] < TYPICAL * (self._calibration.distance_limit or math.inf)
            is_convincing = is_clear_step and is_typical
        else:
            is_convincing = shares.max() >= CLEAR  # the bench may be new, so less has to do
        if not (is_convincing or self._scenes.is_familiar(colours)):
            return True
        if is_clear_step and in_step:
            self._scenes.learn(colours)
            self._has_seen_a_step = True
        return False


def load_motion_reader(bundle: Bundle, recognizer: Recognizer) -> MotionReader:
    calibration = bundle.read(CALIBRATION, Calibration) if bundle.has(CALIBRATION) else Calibration()
    if {len(calibration.holds), *map(len, calibration.holds)} not in ({0}, {len(recognizer.spec.steps) + 1}):
        raise PregoError(f"{bundle.file(CALIBRATION)}: made for another recognizer; teach the bundle again")
    return MotionReader(recognizer, calibration)
