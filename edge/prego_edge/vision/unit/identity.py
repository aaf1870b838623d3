"""Which of the units in view is being built. A finished one beside it must never vouch for it."""

from collections.abc import Sequence

import numpy as np

from prego_edge.vision.unit.spec import DONE, EMPTY, HIDDEN

REMEMBERED = 60.0  # seconds since a neighbour was last seen
SECONDS_A_PART = 1.5  # nobody fits parts faster
AT_ONCE = 2  # but this many may go on together


class Neighbours:
    """Units are told apart by what their places hold, which is all that differs between them."""

    def __init__(self, places: int) -> None:
        self._known: list[tuple[np.ndarray, float]] = []
        self._empty_at = np.full(places, -np.inf)

    def choose(
        self, seen: Sequence[np.ndarray], settled: np.ndarray, at: float, *, followed: bool
    ) -> int | None:
        """Which of the units in view is at work. `followed` says that the first has not left the view."""
        self._known = [(each, when) for each, when in self._known if at - when < REMEMBERED]
        is_finished = DONE in settled and np.isin(settled, (DONE, HIDDEN)).all()
        ranks = [
            (0 if is_finished else _changes(each, settled), np.count_nonzero(each == DONE), number)
            for number, each in enumerate(seen)
        ]
        best = 0 if followed and not is_finished and DONE in settled else min(ranks)[2]
        if len(seen) == 1 and not followed and self._is_neighbour(seen[0], settled, at):
            self._remember(seen[0], at)
            return None
        for other in (*seen[:best], *seen[best + 1 :]):
            self._remember(other, at)
        self._empty_at[seen[best] == EMPTY] = at
        self._empty_at[seen[best] == DONE] = -np.inf
        return best

    def _is_neighbour(self, contents: np.ndarray, settled: np.ndarray, at: float) -> bool:
        waited = np.sort(at - self._empty_at[(contents == DONE) & (settled == EMPTY)])[AT_ONCE:]
        if (waited < SECONDS_A_PART * (np.arange(len(waited)) + AT_ONCE + 1)).any():
            return True
        is_finished = np.isin(settled, (DONE, HIDDEN)).all()
        is_known = any(not _changes(contents, each) for each, _ in self._known)
        return is_known and not is_finished and _changes(contents, settled) > 0

    def _remember(self, contents: np.ndarray, at: float) -> None:
        if (contents != HIDDEN).mean() >= 0.5:
            self._known = [*(pair for pair in self._known if _changes(contents, pair[0])), (contents, at)]


def _changes(one: np.ndarray, other: np.ndarray) -> int:
    return int(np.sum((one != other) & (one != HIDDEN) & (other != HIDDEN)))
