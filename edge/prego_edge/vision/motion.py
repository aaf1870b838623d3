"""What the hands are doing in one frame: the recognizer's answer, weighed by what `teach` measured."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import PositiveFloat

from prego_edge.bundle import Bundle
from prego_edge.core.segmenter import Away, Early, Segmenter, even_holds
from prego_edge.core.strict import StrictModel
from prego_edge.errors import PregoError
from prego_edge.vision.familiarity import NOT_THE_WORK, SceneCheck, TurnCheck, WorkCheck
from prego_edge.vision.frames import Frame, TaughtShape, resize
from prego_edge.vision.framing import Framing
from prego_edge.vision.inference.recognizer import Recognition, Recognizer

CALIBRATION = "calibration.json"


class Calibration(StrictModel):
    """What `teach` measured on correct runs. The defaults serve a recognizer that was trained elsewhere."""

    format: Literal[1] = 1
    holds: tuple[tuple[PositiveFloat, ...], ...] = ()
    early_holds: tuple[tuple[PositiveFloat, ...], ...] = ()
    usual_lengths: tuple[float, ...] = ()
    unknown_hold: PositiveFloat | None = None
    unclear_hold: PositiveFloat | None = None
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
        self._scene = SceneCheck(self._calibration.places)
        # Only a recognizer that states its aspect ratio was taught on bars and on turned pictures.
        shape = self.spec.source_sampling
        self._framing = Framing(shape, self._probe) if isinstance(shape, TaughtShape) else None
        self._turn = TurnCheck(shape, self._probe) if isinstance(shape, TaughtShape) else None
        self._work = WorkCheck(shape.rate) if isinstance(shape, TaughtShape) else None

    def new_segmenter(self) -> Segmenter:
        calibration, steps = self._calibration, self.spec.steps
        holds = np.array(calibration.holds or even_holds(len(steps)))
        early = None
        if calibration.early_holds:
            early = Early(np.array(calibration.early_holds), calibration.usual_lengths)
        return Segmenter(
            steps, self.spec.sampling.rate, holds, calibration.unknown_hold, early, calibration.unclear_hold
        )

    def shrink(self, frame: Frame) -> Frame:
        """A picture of any size and shape as the recognizer takes it."""
        if self.spec.input == "features" or frame.image.shape == self.spec.input_shape:
            return frame
        return Frame(resize(frame.image, self.spec.source_sampling), frame.at)

    def read(self, frame: Frame, *, in_step: bool) -> Motion | None:
        """None if the recognizer has no finite answer. `in_step` says that a step is known to be going on."""
        image = self.shrink(frame).image
        recognition = self._recognizer.recognize(self._framing.fit(image) if self._framing else image)
        if recognition is None:
            return None
        shares = known_shares(recognition, self._calibration.distance_limit)
        if not self._calibration.places:
            return Motion(shares, None)
        misfit = self._misfit(recognition.novelty)
        bench = self._scene.see(image, shares, misfit, in_step=in_step) if misfit < NOT_THE_WORK else None
        if self._work.see(shares, misfit, bench) if self._work else bench:
            return Motion(shares, None)
        return Motion(shares, "turned" if self._turn and self._turn.see(image, misfit) else "unfamiliar")

    def _misfit(self, novelty: np.ndarray) -> float:
        distance, elsewhere = novelty
        if elsewhere <= 0.5 and math.isfinite(distance):
            return min(distance / (self._calibration.distance_limit or math.inf), NOT_THE_WORK - 1)
        return NOT_THE_WORK

    def _probe(self, image: np.ndarray) -> float:
        return self._misfit(self._recognizer.probe(image))


def load_motion_reader(bundle: Bundle, recognizer: Recognizer) -> MotionReader:
    calibration = bundle.read(CALIBRATION, Calibration) if bundle.has(CALIBRATION) else Calibration()
    if {len(calibration.holds), *map(len, calibration.holds)} not in ({0}, {len(recognizer.spec.steps) + 1}):
        raise PregoError(f"{bundle.file(CALIBRATION)}: made for another recognizer; teach the bundle again")
    return MotionReader(recognizer, calibration)
