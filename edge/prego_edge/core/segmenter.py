"""From each frame's probabilities to steps, without looking ahead.

Every class gathers evidence while it leads the others, and loses it while it trails: a cumulative sum, in
seconds. The first to reach its hold time takes over. So a clear change is reported after one hold time, a
doubtful one later, and flicker never. Doubt gathers in the same way while the current class does not fit
the frames, and a second sum while no class does. If either fills, the action is none of the known ones.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from prego_edge.core.observations import Observation, Sign, StepSeen, Tick, UnknownAction, Unseen

IDLE = 0  # class i is steps[i - 1]

DEFAULT_HOLD = 0.8  # seconds
CLEAR_LEAD = 0.5  # a lead that earns evidence at the full rate
SWITCH_RATIO = 2.0  # a challenger must be this many times as likely as the current class
DECAY_FACTOR = 1.5  # evidence is lost this much faster than it is won
FITS = 0.45  # the share below which the current class is in doubt
# The share of the two likeliest classes together, below which a frame is unclear and wholly unclear. Two,
# because a frame that may be either of two steps is still known work.
UNCLEAR, WHOLLY_UNCLEAR = 0.8, 0.65
FAINT = 0.25  # the share from which a step that does not take over is still worth a mention
LATE_HOLD = 0.25  # seconds that are added to every hold time as doubt grows
SIGHT_HOLD = 0.3  # seconds of evidence that the work has left the picture, or is back in it
# Seconds for which the work may be out of the picture and the operator only be looking away: once a step has
# been seen, and before.
LONGEST_GLANCE, LONGEST_FIRST_GLANCE = 10.0, 3.0

Away = Literal["away", "unfamiliar", "turned"]  # why a picture does not show the work


def even_holds(steps: int, seconds: float = DEFAULT_HOLD) -> np.ndarray:
    """One hold time for every change, for a recognizer that was not calibrated."""
    return np.full((steps + 1, steps + 1), seconds)


def evidence_rates(shares: np.ndarray, current: int | None) -> np.ndarray:
    """Evidence a second for each class, from the shares [..., classes] that a frame gives them."""
    ranked = np.sort(shares)
    rivals = np.where(shares == ranked[..., -1:], ranked[..., -2:-1], ranked[..., -1:])
    if current is not None:
        rivals = np.maximum(rivals, SWITCH_RATIO * shares[..., current, None])
    lead = np.clip((shares - rivals) / CLEAR_LEAD, -1, 1)
    return np.where(lead < 0, DECAY_FACTOR * lead, lead)


def doubt_rate(share: np.ndarray) -> np.ndarray:
    """Doubt a second, from the current class's share."""
    return np.maximum(-1, 1 - share / FITS)


def unclear_rate(shares: np.ndarray) -> np.ndarray:
    """The second sum's gain a second, from the shares [..., classes] that a frame gives the classes."""
    best_two = np.sort(shares)[..., -2:].sum(axis=-1)
    return np.clip((UNCLEAR - best_two) / (UNCLEAR - WHOLLY_UNCLEAR), -1, 1)


@dataclass(frozen=True, eq=False)
class Early:
    """The holds that apply until the current class has lasted its usual length."""

    holds: np.ndarray
    usual_lengths: Sequence[float]


class Segmenter:
    """`holds[a, b]` is the evidence that class b needs to take over from a, in seconds.

    `unknown_hold` is the doubt that makes an unknown action. Without one, none is reported.
    `unclear_hold` is the time of unclear frames that makes one too.
    """

    def __init__(
        self,
        steps: Sequence[str],
        rate: float,
        holds: np.ndarray,
        unknown_hold: float | None = None,
        early: Early | None = None,
        unclear_hold: float | None = None,
    ) -> None:
        self._steps = steps
        self._period = 1 / rate
        self._holds = holds
        self._unknown_hold = unknown_hold
        self._unclear_hold = unclear_hold
        self._early = early
        self._current: int | None = IDLE  # None during an unknown action
        self._began = 0.0
        self._evidence = _Sum(len(holds))
        self._shares = np.zeros((2, len(holds)))  # their sum and the frames, while a class gathers evidence
        self._doubt = _Sum(1)
        self._unclear = _Sum(1)  # it outlasts a change of step, since an unknown action may pass for one
        self._turning = _Sum(1)  # evidence that the work has left the picture or, if it has, that it is back
        self._is_away = False
        self._last_at: float | None = None
        self._last_step: str | None = None
        self._rested = False
        self.gap: Unseen | None = None

    @property
    def showing(self) -> str | None:
        return self._steps[self._current - 1] if self._current and not self.gap else None

    def see(self, shares: np.ndarray, at: float, *, away: Away | None = None) -> list[Observation]:
        """Weigh one frame. Its shares sum to less than 1 where it may be none of the classes.

        A gap's reason is "away" while it may be a glance, and `away` itself from then on.
        """
        # A frame speaks for the time since the one before, but not for a hole in the source.
        seconds = self._period if self._last_at is None else min(at - self._last_at, 2 * self._period)
        self._last_at = at
        self._turning.add(seconds if bool(away) != self._is_away else -seconds, at)
        changes = [] if away else self._weigh(shares, at, seconds)
        if self._turning.levels[0] >= SIGHT_HOLD or (changes and self._is_away):
            self._is_away = bool(away)
            self._turning.clear()
        if self._is_away:
            if not away:
                return []
            self._look_away()
            began = self.gap.began if self.gap else float(self._turning.since[0])
            is_glance = at - began < (LONGEST_GLANCE if self._last_step else LONGEST_FIRST_GLANCE)
            return self._extend_gap("away" if is_glance else away, began, at)
        self.gap = None
        sign, confidence = (None, 0.0) if away else (self._sign(shares), float(shares[self._current or IDLE]))
        return [*changes, Tick(at, self.showing is not None, sign, confidence)]

    def miss(self, reason: str, began: float, at: float) -> list[Observation]:
        """There has been no usable picture since `began`."""
        self._evidence.clear()
        self._doubt.clear()
        self._unclear.clear()
        return self._extend_gap(reason, began, at)

    def _sign(self, shares: np.ndarray) -> Sign | None:
        best = 1 + int(shares[1:].argmax())
        is_sign = best != self._current and shares[best] >= FAINT
        return Sign(self._steps[best - 1], float(shares[best])) if is_sign else None

    def _extend_gap(self, reason: str, began: float, at: float) -> list[Observation]:
        self.gap = Unseen(at, min(began, self.gap.began) if self.gap else began, reason)
        return [self.gap]

    def _weigh(self, shares: np.ndarray, at: float, seconds: float) -> list[Observation]:
        self._shares *= self._evidence.levels > 0
        self._shares += (shares, np.ones(len(shares)))
        # What made an unknown action must not end it: only clear frames do.
        is_still_unknown = self._current is None and self._unclear_hold and unclear_rate(shares) > 0
        self._evidence.add(seconds * (-1 if is_still_unknown else evidence_rates(shares, self._current)), at)
        progress = self._evidence.levels / self._needed(at)
        if progress.max() >= 1 - 1e-6:
            return self._take_over(int(progress.argmax()), at)
        if self._unknown_hold is None or self._current is None:
            return []
        # A step that is only waiting out a longer hold explains the frames as well as the current one.
        is_waiting = self._evidence.levels >= self._holds[self._current]
        self._doubt.add(seconds * doubt_rate(shares.max(where=is_waiting, initial=shares[self._current])), at)
        self._unclear.add(seconds * unclear_rate(shares), at)
        sums = (self._doubt, self._unknown_hold), (self._unclear, self._unclear_hold)
        began = [float(each.since[0]) for each, hold in sums if hold and each.levels[0] >= hold]
        if not began:
            return []
        self._current = None
        self._unclear.clear()
        return [UnknownAction(at, min(began))]

    def _needed(self, at: float) -> np.ndarray:
        """A known step shows itself promptly. What comes after seconds of doubt is more likely chance."""
        if self._current is None:
            return self._holds[IDLE] + 2 * LATE_HOLD
        lateness = min(1.0, max(0.0, self._doubt.levels[0] - 1))
        holds = self._holds
        if self._early and at - self._began < self._early.usual_lengths[self._current]:
            holds = self._early.holds
        return holds[self._current] + lateness * LATE_HOLD

    def _look_away(self) -> None:
        """Half a rest: two idle frames on the way back complete it. A glance alone must not split a step."""
        self._doubt.clear()
        self._unclear.clear()
        if self._current:
            self._evidence.levels[IDLE] = max(0.0, self._holds[self._current, IDLE] - 1.5 * self._period)

    def _take_over(self, winner: int, at: float) -> list[Observation]:
        self._current, self._began = winner, float(self._evidence.since[winner])
        self._evidence.clear()
        self._doubt.clear()
        if winner == IDLE:
            self._rested = True
            return []
        step = self._steps[winner - 1]
        same, rested = step == self._last_step, self._rested
        self._last_step, self._rested = step, False
        confidence = float(self._shares[0, winner] / self._shares[1, winner])
        return [StepSeen(step, at, self._began, confidence=confidence)] if rested or not same else []


class _Sum:
    """Running sums that stop at zero, each with the time at which it last rose from there."""

    def __init__(self, count: int) -> None:
        self.levels = np.zeros(count)
        self.since = np.zeros(count)

    def add(self, amounts: np.ndarray | float, at: float) -> None:
        self.since[self.levels == 0] = at
        self.levels = np.maximum(0, self.levels + amounts)

    def clear(self) -> None:
        self.levels[:] = 0
