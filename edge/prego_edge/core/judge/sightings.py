"""The second look at a recognizer's evidence: a doubtful sighting has to last, and a faint one may do."""

from collections.abc import Callable
from dataclasses import dataclass

from prego_edge.core.graph.timing import Timing
from prego_edge.core.judge.visibility import Visibility
from prego_edge.core.observations import StepSeen, Tick

SURE = 0.6  # the confidence at which a sighting is a step at once
MOST_DOUBT_SECONDS = 3.0  # a doubtful one has to last this long, or half the step's shortest taught time
LEAST_SIGN_SECONDS = 1.0  # a sign counts from this length, or from half the step's shortest taught time
FAINT_SHARE = 0.6  # of the step's usual length, at which a sign in its turn is the step
UNTIMED_SECONDS = 3.0  # stands for a step's length where the runs have no times
DROPOUT_SECONDS = 0.5  # a sign outlasts a break of this length


@dataclass
class _Stretch:
    """Frames in a row that look a little like one step."""

    step: str
    began: float
    until: float
    seconds: float = 0.0
    evidence: float = 0.0  # the sum of share times seconds
    is_step: bool = False  # it has been reported, so the rest of it says nothing new


class Sightings:
    def __init__(self, timing: Timing, visibility: Visibility, is_due: Callable[[str], bool]) -> None:
        self._timing, self._visibility, self._is_due = timing, visibility, is_due
        self._doubtful: StepSeen | None = None
        self._faint: _Stretch | None = None
        self._ticked_at: float | None = None

    @property
    def is_weighing(self) -> bool:
        """Something that may be a step is going on."""
        return bool(self._doubtful or self._faint)

    @property
    def faint_step(self) -> str | None:
        """The step that is going on, although the recognizer does not say so."""
        return self._faint.step if self._faint and self._faint.is_step else None

    def weigh(self, seen: StepSeen) -> StepSeen | None:
        """The sighting, if it is a step already."""
        self._doubtful = None
        if seen.confidence >= SURE:
            return self._accept(seen)
        self._doubtful = seen
        self._visibility.may_have_missed(seen.step)
        return None

    def tick(self, tick: Tick) -> StepSeen | None:
        """The step that has now lasted long enough, if any."""
        elapsed = 0.0 if self._ticked_at is None else min(tick.at - self._ticked_at, DROPOUT_SECONDS)
        self._ticked_at = tick.at
        doubtful = self._doubtful = self._doubtful if tick.working else None
        if doubtful:
            lasted = tick.at - (tick.at if doubtful.began is None else doubtful.began)
            if lasted >= min(MOST_DOUBT_SECONDS, self._half_length(doubtful.step)):
                return self._accept(
                    StepSeen(doubtful.step, tick.at, doubtful.began, None, doubtful.confidence)
                )
        return self._follow_sign(tick, elapsed)

    def lose_sight(self) -> None:
        self._faint = self._ticked_at = None

    def _follow_sign(self, tick: Tick, elapsed: float) -> StepSeen | None:
        faint, sign = self._faint, tick.sign
        if faint and faint.is_step and tick.working and not sign:
            faint.until = tick.at
        if faint and (sign is None or sign.step != faint.step) and tick.at - faint.until > DROPOUT_SECONDS:
            faint = self._faint = None
        if sign is None:
            return None
        if faint is None or (faint.is_step and sign.step != faint.step):
            faint = self._faint = _Stretch(sign.step, tick.at, tick.at)
        if sign.step != faint.step:
            return None
        faint.until = tick.at
        faint.seconds += elapsed
        faint.evidence += elapsed * sign.share
        if faint.is_step or faint.seconds < min(LEAST_SIGN_SECONDS, self._half_length(faint.step)):
            return None
        length = self._timing.usual(faint.step) or UNTIMED_SECONDS
        if faint.seconds >= FAINT_SHARE * length and self._is_due(faint.step):
            return self._accept(
                StepSeen(faint.step, tick.at, faint.began, None, faint.evidence / faint.seconds)
            )
        self._visibility.may_have_missed(faint.step)
        return None

    def _accept(self, seen: StepSeen) -> StepSeen:
        at = seen.at or 0.0
        self._visibility.signs.discard(seen.step)
        self._doubtful, self._faint = None, _Stretch(seen.step, at, at, is_step=True)
        return seen

    def _half_length(self, step: str) -> float:
        return (self._timing.shortest(step) or UNTIMED_SECONDS) / 2
