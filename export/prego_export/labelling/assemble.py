"""One proposal from the steps that parts and motions show, with what a person should look at."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from statistics import median

from prego_edge.core.runs import Run
from prego_export.labelling.proposal import Proposal, ProposedStep

SHORTEST = 0.3  # seconds: a step needs two frames to be taught
UNUSUAL = 1.9  # times as long as the pace of the video leads to expect
MOST_PAUSE = 0.6  # of the time between two ends


def assemble(
    found: Sequence[ProposedStep], taught: Run, duration: float, pause_after: Callable[[float], float]
) -> Proposal:
    """A step without a length begins when the pause after the one before it is over."""
    steps: list[ProposedStep] = []
    for each in sorted(found, key=lambda each: each.end):
        last = steps[-1].end if steps else 0.0
        end, doubt = min(max(each.end, last + SHORTEST), duration), each.doubt
        start = (
            each.start if each.start < each.end else last + min(pause_after(last), MOST_PAUSE * (end - last))
        )
        if steps and each.end < last + SHORTEST:
            doubt = f"It shows at the same moment as '{steps[-1].step}', so their order is a guess."
        start, end = max(last, round(start, 2)), int(100 * end + 1e-6) / 100
        if start < end:
            steps.append(each.model_copy(update={"start": start, "end": end, "doubt": doubt}))
    missing = Counter(taught.names) - Counter(each.step for each in steps)
    doubts = _gaps(steps, taught, duration) if steps else ["No step of the labelled run was found in it."]
    return Proposal(
        steps=tuple(_with_doubts(steps, taught)), missing=tuple(missing.elements()), doubts=tuple(doubts)
    )


def _with_doubts(steps: Sequence[ProposedStep], taught: Run) -> Iterator[ProposedStep]:
    usual = {each.step: (each.end or 0) - (each.start or 0) for each in taught.steps}
    stretches = [(each.end - each.start) / usual[each.step] for each in steps]
    allowed = Counter(taught.names)
    for each, stretch in zip(steps, stretches, strict=True):
        allowed[each.step] -= 1
        doubt = each.doubt
        if allowed[each.step] < 0:
            doubt = "It comes more often than in the labelled run."
        elif 2 * len(steps) <= len(taught.steps):
            doubt = doubt or "So few steps were found that the video may show other work."
        elif stretch > UNUSUAL * median(stretches):
            doubt = doubt or "It lasts unusually long, so it may hold other work too."
        yield each.model_copy(update={"doubt": doubt})


def _gaps(steps: Sequence[ProposedStep], taught: Run, duration: float) -> list[str]:
    """Time without a label that could hold a step, and is longer than the labelled run's pauses."""
    pauses = [(later.start or 0) - (earlier.end or 0) for earlier, later in pairwise(taught.steps)]
    longest = max(pauses, default=0) + median(each.end - each.start for each in steps)
    ends, starts = [0.0, *(each.end for each in steps)], [*(each.start for each in steps), duration]
    return [
        f"No step was found from {end:.1f} to {start:.1f} s."
        for end, start in zip(ends, starts, strict=True)
        if start - end > longest
    ]
