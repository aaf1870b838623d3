"""How long the segmenter waits: from how long the steps last, and from how the recognizer wavers in them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from prego_edge.core.segmenter import IDLE, doubt_rate, evidence_rates, unclear_rate

USUAL_HOLD = 0.45  # seconds; also where the held-out runs never waver, since the next run may
LONG_HOLD = 1.2
LOOK_ALIKE = 2.0  # a pair that is often confused waits up to this many times as long
EARLY_HOLD = 1.5
SHORT = 0.1  # the quantile of a step's lengths that counts as its short length
MARGIN = 1.25
USUAL_UNKNOWN_HOLD = (1.5, 4.0)
USUAL_UNCLEAR_HOLD = (2.0, 5.0)
LONGEST_UNKNOWN_HOLD = 8.0
LABEL_SLACK = 0.7  # seconds at each end of a step, where the label may be early or late


@dataclass(frozen=True)
class Recognized:
    """What the recognizer made of one labelled stretch of a correct run."""

    label: int
    shares: np.ndarray  # [frames, classes]

    def inside(self, rate: float) -> np.ndarray:
        slack = min(round(LABEL_SLACK * rate), len(self.shares) // 3)
        return self.shares[slack : len(self.shares) - slack]


def lengths_at(quantile: float, labels: Sequence[int], seconds: Sequence[float], classes: int) -> np.ndarray:
    """For each class, that quantile of its stretches' lengths. Infinite if it has none."""
    lengths = [np.compress(np.equal(labels, label), seconds) for label in range(classes)]
    return np.array([np.quantile(each, quantile) if len(each) else np.inf for each in lengths])


def fit_holds(recognized: Sequence[Recognized], short: np.ndarray, rate: float) -> np.ndarray:
    """The segmenter's `holds`: longer than the wavering in correct work, and short enough for each class."""
    peaks = np.array([_peaks(evidence_rates(each.inside(rate), each.label) / rate) for each in recognized])
    # How much evidence each class gathers while another is going on, in all but one stretch of twenty.
    wavering = MARGIN * np.quantile(peaks, 0.95, axis=0)
    # One odd stretch must not slow the alerts for good. A recognizer that wavers in most of them may.
    longest = max(LONG_HOLD, MARGIN * float(np.median(peaks.max(axis=1))))
    wanted = np.maximum(USUAL_HOLD * _likeness(recognized, rate), wavering.clip(max=longest))
    # Never under two frames, or one bad frame would be a step.
    return np.minimum(wanted, short / 2).clip(min=1.5 / rate)


def fit_early_holds(
    holds: np.ndarray, successions: Iterable[tuple[int, int]], short: np.ndarray
) -> np.ndarray:
    """Hands often start the next step too soon, and go back. So a usual successor that comes early waits.

    That delays no alert for a step in the wrong place, which is never a usual successor.
    """
    early = holds.copy()
    for before, after in successions:
        early[before, after] = max(holds[before, after], min(EARLY_HOLD, short[after] / 4))
    return early


def fit_unknown_hold(recognized: Sequence[Recognized], short: np.ndarray, rate: float) -> float:
    """An unknown action lasts nearly as long as a step, and longer than any doubt in correct work."""
    rates = [doubt_rate(each.inside(rate)[:, each.label]) for each in recognized]
    return _outlasting(rates, short, USUAL_UNKNOWN_HOLD, rate)


def fit_unclear_hold(recognized: Sequence[Recognized], short: np.ndarray, rate: float) -> float:
    """The same for frames that fit no class. They count at a higher rate, so they may wait for longer."""
    rates = [unclear_rate(each.inside(rate)) for each in recognized]
    return _outlasting(rates, short, USUAL_UNCLEAR_HOLD, rate)


def _outlasting(
    rates: Sequence[np.ndarray], short: np.ndarray, usual_range: tuple[float, float], rate: float
) -> float:
    usual = np.clip(0.75 * np.median(short[IDLE + 1 :]), *usual_range)
    worst = max(_peaks(each / rate) for each in rates)
    return float(np.clip(MARGIN * worst, usual, LONGEST_UNKNOWN_HOLD))


def _peaks(amounts: np.ndarray) -> np.ndarray:
    """The highest level of running sums that stop at zero."""
    sums = np.cumsum(amounts, axis=0)
    return (sums - np.minimum.accumulate(sums.clip(max=0), axis=0)).max(axis=0)


def _likeness(recognized: Sequence[Recognized], rate: float) -> np.ndarray:
    """How many times more often than usual two classes are taken for each other, from 1 to LOOK_ALIKE."""
    confusion = np.zeros((recognized[0].shares.shape[1],) * 2)
    for label in {each.label for each in recognized}:
        confusion[label] = np.vstack([each.inside(rate) for each in recognized if each.label == label]).mean(
            axis=0
        )
    mutual = np.maximum(confusion, confusion.T)
    steps = mutual[IDLE + 1 :, IDLE + 1 :]
    pairs = steps[np.triu_indices(len(steps), k=1)]
    usual = max(0.01, float(np.median(pairs))) if len(pairs) else 1.0
    return np.clip(mutual / usual, 1, LOOK_ALIKE)
