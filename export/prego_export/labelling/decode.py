"""From each frame's class scores to steps: Viterbi, with a least length and a price for another order."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

IDLE = 0
# Both in shares of a step's labelled length. A step that is absent must cost more to force in than to skip.
SHORTEST = 0.3
JUMP = 0.3  # in nats, for each frame of that share
FLICKER = 4.0  # nats: the most that one frame can tell


class Stretch(NamedTuple):
    label: int
    first: int
    stop: int


def decode(scores: np.ndarray, taught: Sequence[Stretch]) -> list[Stretch]:
    """`scores` is [frames, classes], in nats. `taught` has the steps of a labelled run, in their order."""
    labels = np.array([each.label for each in taught])
    lengths = np.array([each.stop - each.first for each in taught])
    least, count = np.maximum(1, SHORTEST * lengths).astype(int), len(taught)
    sums = np.cumsum(np.vstack([np.zeros(count), scores[:, labels]]), axis=0)
    prices = _prices(labels, JUMP * float(np.median(lengths)))
    # The states are the pause before each step and after the last, and then the steps.
    best = np.full((len(scores) + 1, 2 * count + 1), -np.inf)
    best[0, 0] = 0
    came_from = np.zeros((*best.shape, 2), int)
    pauses, steps = np.arange(count + 1), np.arange(count)
    for stop in range(1, len(best)):
        last = best[stop - 1]
        source = np.where(last[pauses + count] > last[pauses], pauses + count, pauses)
        source[0] = 0
        best[stop, pauses] = last[source] + scores[stop - 1, IDLE]
        came_from[stop, pauses] = np.column_stack([np.full(count + 1, stop - 1), source])
        firsts = np.maximum(0, stop - least)
        entries = best[firsts] - prices
        entering = np.where(stop >= least, entries.max(axis=1) + sums[stop] - sums[firsts, steps], -np.inf)
        staying = last[count + 1 :] + scores[stop - 1, labels]
        best[stop, count + 1 :] = np.maximum(entering, staying)
        came_from[stop, count + 1 :] = np.where(
            (entering > staying)[:, None],
            np.column_stack([firsts, entries.argmax(axis=1)]),
            np.column_stack([np.full(count, stop - 1), steps + count + 1]),
        )
    found: list[Stretch] = []
    stop = end = len(scores)
    state = int(best[-1].argmax())
    while stop:
        stop, earlier = came_from[stop, state].tolist()
        if earlier != state:
            found += [Stretch(int(labels[state - count - 1]), stop, end)] * (state > count)
            end = stop
        state = earlier
    return found[::-1]


def _prices(labels: np.ndarray, jump: float) -> np.ndarray:
    """[step, state]: of beginning that step from that state."""
    done = np.array([*range(len(labels) + 1), *range(1, len(labels) + 1)])
    prices = np.where(np.arange(len(labels))[:, None] == done, 0.1 * jump, jump)
    # Only a pause parts two screws, and a frame of flicker is none.
    is_same = labels[:, None] == labels
    prices[:, 1 : len(labels) + 1][is_same] = jump + FLICKER
    prices[:, len(labels) + 1 :][is_same] = np.inf
    return prices
