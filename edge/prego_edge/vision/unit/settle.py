"""From each frame's readings to what the places hold: a CUSUM for each content, as in the segmenter."""

import numpy as np

from prego_edge.core.places import Content, Place
from prego_edge.vision.unit.spec import DONE, EMPTY, HIDDEN, OTHER, UnitSpec

NAMES: dict[int, Content] = {EMPTY: "empty", DONE: "done", OTHER: "other"}
SURE = np.array([0.8, 0.85, 0.7, 0.0])  # the probability that each reading needs
# Seconds of sure readings, [what the place held, what it holds now]. A change that would raise an alarm waits
# longer, and longest where a part was seen to be right. The last row is for a place that was never seen.
HOLDS = np.array(
    [
        [0.0, 0.35, 0.65],
        [1.0, 0.0, 1.6],
        [0.6, 0.6, 0.0],
        [0.35, 0.35, 1.0],
    ]
)
FADING, REFUTED = 0.15, 2.0  # evidence lost a second while a place is hidden, and while it reads otherwise
# A unit on which this many places hold something else is another product.
FOREIGN_SHARE, FOREIGN_LEAST = 0.4, 3


def sure_contents(probabilities: np.ndarray) -> np.ndarray:
    """Each place's content in one frame, or HIDDEN where that is in doubt."""
    likeliest = probabilities.argmax(axis=1)
    return np.where(probabilities.max(axis=1) >= SURE[likeliest], likeliest, HIDDEN)


def is_foreign(contents: np.ndarray) -> bool:
    others, read = int(np.sum(contents == OTHER)), int(np.sum(contents != HIDDEN))
    return others == read > 1 or others >= max(FOREIGN_LEAST, FOREIGN_SHARE * read)


class PlaceFilter:
    def __init__(self, unit: UnitSpec, rate: float) -> None:
        self._places, self._period = unit.places, 1 / rate
        self.settled = np.full(len(unit.places), HIDDEN)
        self._levels = np.zeros((len(unit.places), 3))
        self._covers = np.array([np.isin(range(len(unit.places)), each.covered_by) for each in unit.places])
        self._at = 0.0

    def see(self, contents: np.ndarray, at: float) -> dict[Place, Content]:
        """The places that this frame shows to hold what they have settled on."""
        contents = self._without_covered(contents)
        is_read, is_shown = (contents != HIDDEN)[:, None], contents[:, None] == np.arange(3)
        faded = np.maximum(0, self._levels - FADING * max(0.0, at - self._at - self._period))
        rates = np.where(is_shown, 1, np.where(is_read, -REFUTED, -FADING))
        self._levels, self._at = np.maximum(0, faded + rates * self._period), at
        is_settled = (is_shown & (self._levels >= HOLDS[self.settled])).any(axis=1)
        self._levels[np.arange(len(contents))[is_settled], contents[is_settled]] = 0
        self.settled = np.where(is_settled, contents, self.settled)
        return {
            spec.place: NAMES[content]
            for spec, content, is_clear in zip(self._places, contents.tolist(), is_settled, strict=True)
            if is_clear
        }

    def expects(self, contents: np.ndarray) -> bool:
        """No place reads otherwise than it has settled."""
        contents = self._without_covered(contents)
        return bool(((contents == HIDDEN) | (contents == self.settled)).all())

    def _without_covered(self, contents: np.ndarray) -> np.ndarray:
        """What seems to lie under a cover is the cover."""
        held = np.where(contents == HIDDEN, self.settled, contents)
        return np.where(self._covers @ ((held == DONE) | (held == OTHER)), HIDDEN, contents)
