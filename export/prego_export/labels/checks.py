"""Slips in labels that would teach the wrong thing."""

import difflib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from prego_edge.core.names import bare_name, means_idle, plain_name
from prego_edge.core.runs import MAX_NAME
from prego_export.labels.segments import Segment

OVERLAP_SLACK = 0.1  # seconds: times rounded to a frame or a tenth may touch
END_SLACK = 1.0  # seconds: the last end is often rounded up to a whole one
# Shares of a video. Minutes that are read as seconds reach a sixtieth of it.
MIN_REACH, MIN_COVER = 0.05, 0.01
MIN_RUNS = 2
MIN_SECONDS = 3.0


def tidy(segments: Sequence[Segment], duration: float) -> list[Segment]:
    """One video's steps in order of time, without idle rows. Refuses times that cannot be right."""
    steps = sorted(
        (replace(each, step=plain_name(each.step)) for each in segments if not means_idle(each.step)),
        key=lambda segment: segment.start,
    )
    for segment in steps:
        if not 0 < len(segment.step) <= MAX_NAME:
            raise segment.error(f"a step needs a name of 1 to {MAX_NAME} characters")
        if not 0 <= segment.start < segment.end:
            raise segment.error(f"it ends at {segment.end:g} s, not after its start at {segment.start:g} s")
        if segment.start >= duration or segment.end > duration + END_SLACK:
            raise segment.error(f"it ends at {segment.end:g} s, past the video's end at {duration:.1f} s")
    for earlier, later in pairwise(steps):
        if later.start < earlier.end - OVERLAP_SLACK or later.start == earlier.start:
            raise later.error(
                f"{later.step!r} starts at {later.start:g} s and overlaps {earlier.step!r}, "
                f"which ends at {earlier.end:g} s ({earlier.place})"
            )
    labelled = sum(segment.end - segment.start for segment in steps)
    if steps and (steps[-1].end < MIN_REACH * duration or labelled < MIN_COVER * duration):
        raise steps[-1].error(
            f"the labels cover almost none of the video: {labelled:.3g} s, ending at {steps[-1].end:.3g} of "
            f"its {duration:.0f} s; write seconds (80) or mm:ss (1:20), not 1.20 or parts of a day"
        )
    limits = [segment.start for segment in steps[1:]] + [duration]
    return [replace(step, end=min(step.end, limit)) for step, limit in zip(steps, limits, strict=False)]


def unify_spelling(runs: Sequence[Sequence[Segment]]) -> list[list[Segment]]:
    """Give names that differ only in letter case their commonest spelling."""
    usual: dict[str, str] = {}
    for name, _ in Counter(segment.step for run in runs for segment in run).most_common():
        usual.setdefault(name.casefold(), name)
    unified = [[replace(segment, step=usual[segment.step.casefold()]) for segment in run] for run in runs]
    first: dict[str, Segment] = {}
    for segment in (segment for run in unified for segment in run):
        twin = first.setdefault(bare_name(segment.step), segment)
        if twin.step != segment.step:
            raise segment.error(f"{segment.step!r} is nearly {twin.step!r} ({twin.place}); spell them alike")
    return unified


def doubts(runs: Sequence[Sequence[Segment]]) -> Iterator[str]:
    """What may be a slip, but need not stop the teaching."""
    first: dict[str, Segment] = {}
    seconds: dict[str, float] = {}
    for segment in (segment for run in runs for segment in run):
        first.setdefault(segment.step, segment)
        seconds[segment.step] = seconds.get(segment.step, 0) + segment.end - segment.start
    names_by_run = [{segment.step for segment in run} for run in runs]
    for name, segment in first.items():
        holders = [names for names in names_by_run if name in names]
        # Two names that share a run, such as screw-1 and screw-2, are meant to differ.
        apart = first.keys() - set().union(*holders)
        twins = difflib.get_close_matches(name, sorted(apart), n=1, cutoff=0.8)
        if twins and seconds[name] <= seconds[twins[0]]:
            yield f"{segment.place}: {name!r} is close to {twins[0]!r}; is one of them misspelt?"
        if len(holders) < min(MIN_RUNS, len(runs)) or seconds[name] < MIN_SECONDS:
            yield (
                f"{segment.place}: too few examples of {name!r}: {seconds[name]:.1f} s in {len(holders)} "
                f"of the runs; record at least {MIN_SECONDS:g} s of it, in {MIN_RUNS} runs or more"
            )
