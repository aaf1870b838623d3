"""The second look at a recognizer's evidence: a doubtful sighting has to last, and a faint one may do."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from prego_edge.core.graph.timing import Timing
from prego_edge.core.judge.visibility import Visibility
from prego_edge.core.observations import StepSeen, Tick

SURE = 0.75  # the confidence at which a sighting is a step at once
SURE_SECONDS = 0.5  # a doubtful one is a step when it has been sure for this long since
MOST_DOUBT_SECONDS = 3.0  # or has lasted this long, or the step's shortest taught time
CLEAR = 0.6  # half that taught time will do if the step is due, or its mean confidence is this high
LEAST_SIGN_SECONDS = 1.0  # a sign counts from this length, or from half the step's shortest taught time
FAINT_SHARE = 0.6  # of a brisk go at the step: a sign in its turn that lasts so long is the step
UNTIMED_SECONDS = 3.0  # stands for a step's length where the runs have no times
DROPOUT_SECONDS = 0.5  # a sign outlasts a break of this length


@dataclass
class _Stretch:
    """Frames in a row that look a little like one step."""

    step: str
    began: float
    until: float
    frames: int = 0
    shares: float = 0.0  # their sum
    is_step: bool = False  # it has been reported, so the rest of it says nothing new


class Sightings:
    def __init__(self, timing: Timing, visibility: Visibility, is_due: Callable[[str], bool]) -> None:
        self._timing, self._visibility, self._is_due = timing, visibility, is_due
        self._doubtful: StepSeen | None = None
        self._doubted_at = 0.0
        self._margin = 0.0  # by which the doubtful sighting and each frame since exceed CLEAR, summed
        self._faint: _Stretch | None = None
        self._last_step: str | None = None
        self._last_shown_at = 0.0  # when that step was last likelier than all others together

    @property
    def faint_step(self) -> str | None:
        """The step that is going on, although the recognizer does not say so."""
        return self._faint.step if self._faint and self._faint.is_step else None

    def weigh(self, seen: StepSeen) -> StepSeen | None:
        """The sighting, if it is a step already."""
        if seen.confidence >= SURE:
            return self._accept(seen)
        self._doubtful, self._doubted_at = seen, seen.at or 0.0
        self._margin = seen.confidence - CLEAR
        self._visibility.may_have_missed(seen.step)
        return None

    def tick(self, tick: Tick) -> StepSeen | None:
        """The step that has now lasted long enough, if any."""
        doubtful = self._doubtful = self._doubtful if tick.working else None
        self._note_last_step(tick)
        if doubtful is None:
            return self._follow_sign(tick)
        if tick.confidence < SURE:
            self._doubted_at = tick.at
        lasted = tick.at - (tick.at if doubtful.began is None else doubtful.began)
        self._margin += tick.confidence - CLEAR
        # One that would raise an alarm needs more behind it. But its first and last moments are not seen,
        # so a brisk go at the step never lasts the whole taught time, however clear it is.
        is_credible = self._is_due(doubtful.step) or self._margin >= 0
        needed = self._half_length(doubtful.step) * (1 if is_credible else 2)
        is_sure = tick.at - self._doubted_at >= SURE_SECONDS
        # The segmenter takes a while to give a step up, and that is no time in which it was seen.
        is_still_seen = tick.confidence >= doubtful.confidence / 2
        has_lasted = is_sure or (is_still_seen and lasted >= min(MOST_DOUBT_SECONDS, needed))
        if has_lasted and not self._is_contested(doubtful.step, tick.at - lasted, tick.at):
            return self._accept(replace(doubtful, at=tick.at))
        return self._follow_sign(tick)

    def lose_sight(self) -> None:
        self._faint = None

    def _note_last_step(self, tick: Tick) -> None:
        if tick.sign:
            share = tick.sign.share if tick.sign.step == self._last_step else 0.0
        else:
            share = tick.confidence if tick.working and not self._doubtful else 0.0
        if share > 0.5:
            self._last_shown_at = tick.at

    def _is_contested(self, step: str, began: float, at: float) -> bool:
        """Work that moves on does not keep coming back to the last step, but a confused recognizer does."""
        has_come_back = self._last_shown_at > max(began + DROPOUT_SECONDS, at - MOST_DOUBT_SECONDS)
        return has_come_back and step != self._last_step and not self._is_due(step)

    def _follow_sign(self, tick: Tick) -> StepSeen | None:
        faint, sign = self._faint, tick.sign
        if faint and (sign.step == faint.step if sign else faint.is_step and tick.working):
            faint.until = tick.at
        if faint and tick.at - faint.until > DROPOUT_SECONDS:
            faint = self._faint = None
        if sign is None:
            return None
        if faint is None or (faint.is_step and sign.step != faint.step):
            faint = self._faint = _Stretch(sign.step, tick.at, tick.at)
        if sign.step != faint.step:
            return None
        faint.frames, faint.shares = faint.frames + 1, faint.shares + sign.share
        return None if faint.is_step else self._judge(faint)

    def _judge(self, faint: _Stretch) -> StepSeen | None:
        step, lasted = faint.step, faint.until - faint.began
        brisk = (self._timing.shortest(step) + self._timing.usual(step)) / 2 or UNTIMED_SECONDS
        if lasted >= FAINT_SHARE * brisk and self._is_due(step):
            return self._accept(
                StepSeen(step, faint.until, faint.began, confidence=faint.shares / faint.frames)
            )
        if lasted >= min(LEAST_SIGN_SECONDS, self._half_length(step)):
            self._visibility.may_have_missed(step)
        return None

    def _accept(self, seen: StepSeen) -> StepSeen:
        at = seen.at or 0.0
        self._visibility.signs.discard(seen.step)
        self._last_step = seen.step
        self._doubtful, self._faint = None, _Stretch(seen.step, at, at, is_step=True)
        return seen

    def _half_length(self, step: str) -> float:
        return (self._timing.shortest(step) or UNTIMED_SECONDS) / 2
