"""A station names a video file's cycle after the file, so all its plays have one name."""

from collections.abc import Sequence
from itertools import pairwise

from prego_console.messages import Event


def plays(told: Sequence[Event]) -> list[slice]:
    """Of the events under one name, in order. A late step or signal may trail its verdict."""
    starts, is_judged = [0], False
    for at, event in enumerate(told):
        if is_judged and (event.type in ("started", "mistake", "verdict") or _is_first_step(event)):
            starts.append(at)
            is_judged = False
        is_judged |= event.is_verdict
    return [slice(*bounds) for bounds in pairwise([*starts, len(told)])] if told else []


def _is_first_step(event: Event) -> bool:
    return event.type == "step" and event.index == 0
