"""How long steps and cycles took, and the histogram buckets in which that is counted."""

import math
from collections.abc import Sequence

from prego_console.messages import TimedStep

BUCKETS_PER_DOUBLING = 8
SHORTEST, LONGEST = 0.05, 86_400.0


def step_seconds(steps: Sequence[TimedStep]) -> list[float | None]:
    """Each from the end of the step before to its own end, so that fetching the part counts."""
    ends = [step.start if step.end is None else step.end for step in steps]
    starts = [steps[0].start, *ends] if steps else []
    return [None if a is None or b is None or b < a else b - a for a, b in zip(starts, ends, strict=False)]


def cycle_seconds(steps: Sequence[TimedStep]) -> float | None:
    """None if the station's clock began again, as it does at a restart."""
    seconds = step_seconds(steps)
    return sum(each or 0 for each in seconds) if seconds and None not in seconds[1:] else None


def is_measurable(seconds: float) -> bool:
    return SHORTEST <= seconds <= LONGEST


def bucket_of(seconds: float) -> int:
    return round(BUCKETS_PER_DOUBLING * math.log2(seconds))


def seconds_of(bucket: float) -> float:
    return 2 ** (bucket / BUCKETS_PER_DOUBLING)
