"""How long the taught runs took. Runs without times say nothing, which counts as no time at all."""

import statistics
from collections.abc import Iterable

from prego_edge.core.runs import Run

GLANCE_SECONDS = 2.0
REST_SECONDS = 0.8  # of plain idling, which parts one go at a step from the next


class Timing:
    def __init__(self, runs: Iterable[Run]) -> None:
        lengths: dict[str, list[float]] = {}
        self._pauses: dict[str, float] = {}
        self._reached: dict[int, float] = {}
        for run in runs:
            spans = [
                (each.step, each.start, each.end)
                for each in run.steps
                if each.start is not None and each.end is not None and each.end > each.start
            ]
            for number, (step, start, end) in enumerate(spans):
                lengths.setdefault(step, []).append(end - start)
                pause, elapsed = start - spans[number - 1][2] if number else 0.0, end - spans[0][1]
                self._pauses[step] = max(pause, self.longest_pause_before(step))
                self._reached[number + 1] = min(elapsed, self._reached.get(number + 1, elapsed))
        self._shortest = {step: min(each) for step, each in lengths.items()}
        self._usual = {step: statistics.median(each) for step, each in lengths.items()}
        # A shorter gap is a glance: no step fits in it.
        self.min_gap_seconds = min([GLANCE_SECONDS, *(length / 2 for length in self._shortest.values())])

    def shortest(self, step: str) -> float:
        return self._shortest.get(step, 0.0)

    def usual(self, step: str) -> float:
        return self._usual.get(step, 0.0)

    def longest_pause_before(self, step: str) -> float:
        return self._pauses.get(step, 0.0)

    def least_time_for(self, steps: int) -> float:
        """The least time in which a run did that many steps."""
        return self._reached.get(min(steps, len(self._reached)), 0.0)
