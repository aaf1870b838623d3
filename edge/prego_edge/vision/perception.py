"""From frames to observations: the picture check, the recognizer and the segmenter, in that order."""

from prego_edge.bundle import Bundle
from prego_edge.core.observations import Observation
from prego_edge.vision.frames import Frame, Sampling
from prego_edge.vision.inference.recognizer import Recognizer
from prego_edge.vision.motion import MotionReader, load_motion_reader
from prego_edge.vision.picture import PictureCheck

LOST_AFTER = 1.0  # seconds by which a frame may be late


class Perception:
    def __init__(self, motion: MotionReader) -> None:
        self._motion = motion
        self._spec = motion.spec
        self.reset()

    def reset(self) -> None:
        """Forget all that was seen, as before a new file."""
        self._motion.reset()
        self._picture = PictureCheck()
        self._segmenter = self._motion.new_segmenter()
        self._seen_at: float | None = None

    @property
    def sampling(self) -> Sampling:
        """The frames to deliver to `see`."""
        return self._spec.source_sampling

    @property
    def showing(self) -> str | None:
        """The step that is going on."""
        return self._segmenter.showing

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
        return hole + self._segmenter.see(motion.shares, frame.at, away=motion.away)

    def lose(self, at: float) -> list[Observation]:
        """No frame has come by `at`."""
        if self._seen_at is None:
            self._seen_at = at
        if at - self._seen_at <= LOST_AFTER + 1 / self._spec.sampling.rate:
            return []
        return self._segmenter.miss("lost", self._seen_at, at)


def load_perception(bundle: Bundle, recognizer: Recognizer) -> Perception:
    return Perception(load_motion_reader(bundle, recognizer))
