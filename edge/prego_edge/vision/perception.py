"""From frames to observations: the picture check first, and then the motion and the parts."""

from __future__ import annotations

from typing import TYPE_CHECKING

from prego_edge.bundle import Bundle
from prego_edge.core.graph.rules import Rules
from prego_edge.core.observations import Observation, UnknownAction
from prego_edge.vision.frames import Frame, Preview, Sampling
from prego_edge.vision.inference.recognizer import Recognizer
from prego_edge.vision.motion import Motion, MotionReader, load_motion_reader
from prego_edge.vision.picture import PictureCheck
from prego_edge.vision.unit.spec import FRAME_SIDE, read_units

if TYPE_CHECKING:  # without parts, the daemon's own process needs no OpenCV
    from prego_edge.vision.parts import PartReader
    from prego_edge.vision.unit.locate import Sighting

LOST_AFTER = 1.0  # seconds by which a frame may be late


class Perception:
    def __init__(self, motion: MotionReader, parts: PartReader | None = None) -> None:
        self._motion, self._parts = motion, parts
        self._spec = motion.spec
        self.reset()

    def reset(self) -> None:
        """Forget all that was seen, as before a new file."""
        self._motion.reset()
        if self._parts:
            self._parts.tracker.reset()
        self._picture = PictureCheck()
        self._segmenter = self._motion.new_segmenter()
        self._seen_at: float | None = None

    @property
    def sampling(self) -> Sampling:
        """The frames to deliver to `see`."""
        if self._parts:
            return Preview(self._spec.sampling.rate, FRAME_SIDE, FRAME_SIDE)
        return self._spec.source_sampling

    @property
    def showing(self) -> str | None:
        """The step that is going on."""
        return self._segmenter.showing

    @property
    def checks_parts(self) -> bool:
        return self._parts is not None

    @property
    def unit(self) -> Sighting | None:
        """Where the unit was in the last frame, and how its places read."""
        return self._parts.tracker.sighting if self._parts and not self.fault else None

    @property
    def fault(self) -> str | None:
        """Why the work is out of sight: away, unfamiliar, turned, dark, covered, frozen or lost."""
        return self._segmenter.gap.reason if self._segmenter.gap else None

    def see(self, frame: Frame) -> list[Observation]:
        if self._seen_at is None:
            self._seen_at = frame.at
        small = self._motion.shrink(frame)
        if self._spec.input == "video" and (fault := self._picture.fault(small)):
            began = min(self._seen_at, frame.at - self._picture.still_for)
            return self._segmenter.miss(fault, began, frame.at)
        hole = [] if self._segmenter.gap else self.lose(frame.at)
        if self._picture.still_for:  # It may turn out to be frozen, so it is no evidence.
            self._seen_at = frame.at
            return hole
        motion = self._motion.read(small, in_step=self.showing is not None)
        if motion is None:
            return hole or self.lose(frame.at)
        self._seen_at = frame.at
        if self._parts:
            return hole + self._see_with_parts(self._parts, frame, motion)
        return hole + self._segmenter.see(motion.shares, frame.at, away=motion.away)

    def lose(self, at: float) -> list[Observation]:
        """No frame has come by `at`."""
        if self._seen_at is None:
            self._seen_at = at
        if at - self._seen_at <= LOST_AFTER + 1 / self._spec.sampling.rate:
            return []
        return self._segmenter.miss("lost", self._seen_at, at)

    def _see_with_parts(self, parts: PartReader, frame: Frame, motion: Motion) -> list[Observation]:
        places = parts.see(frame)
        if absence := parts.absence(frame.at):
            return self._segmenter.miss(absence.reason, absence.since, frame.at)
        # The unit is a surer sign of the work than the colours of the bench around it.
        away = motion.away
        if away and not parts.tracker.absence(frame.at):
            away = None if places else "away"
        observations = self._segmenter.see(parts.motion_shares(motion.shares), frame.at, away=away)
        if not parts.knows_every_motion:
            observations = [each for each in observations if not isinstance(each, UnknownAction)]
        return [*observations, places] if places else observations


def load_perception(bundle: Bundle, recognizer: Recognizer, rules: Rules) -> Perception:
    motion, units = load_motion_reader(bundle, recognizer), read_units(bundle)
    if not units:
        return Perception(motion)
    from prego_edge.vision.parts import PartReader

    return Perception(motion, PartReader(recognizer, units, rules))
