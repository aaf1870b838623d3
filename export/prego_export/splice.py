"""Mistakes made from a correct run, by joining its steps in another order."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Literal

import cv2
import numpy as np

from prego_edge.vision.frames import Frame

FADE_SECONDS = 0.5

Clip = Sequence[int]  # places in a list of frames
Joined = tuple[Iterator[Frame], list[float]]
SpliceKind = Literal["skip", "swap", "return"]


@dataclass(frozen=True)
class Splice:
    kind: SpliceKind
    order: tuple[int, ...]  # which of the run's steps are played
    first_wrong: int  # the first place in `order` that departs from the run; its length if the end is cut

    @property
    def disturbed(self) -> range:
        """The run's steps that are left out, moved, or gone back over."""
        first = self.first_wrong
        return {
            "skip": range(first, first + 1),
            "swap": range(first, first + 2),
            "return": range(first - 2, first),
        }[self.kind]


def splices(count: int) -> Iterator[Splice]:
    """For a run of `count` steps: each skip, swap of neighbours, and return to the step before last."""
    run = tuple(range(count))
    for place in run if count > 1 else ():
        yield Splice("skip", run[:place] + run[place + 1 :], place)
    for place in run[:-1]:
        yield Splice("swap", (*run[:place], place + 1, place, *run[place + 2 :]), place)
    for place in run[2:]:
        yield Splice("return", (*run[:place], place - 2, *run[place:]), place)


def join(source: Sequence[Frame], clips: Sequence[Clip], rate: float) -> Joined:
    """The clips as one video with cross-fades, and the time at which each first shows, however faintly."""
    lengths = [0, *map(len, clips)]
    fades = [min(round(FADE_SECONDS * rate), before // 2, own // 2) for before, own in pairwise(lengths)]
    firsts = accumulate(before - fade for before, fade in zip(lengths, fades, strict=False))
    frames = (Frame(image, index / rate) for index, image in enumerate(_images(source, clips, fades)))
    return frames, [first / rate for first in firsts]


def _images(source: Sequence[Frame], clips: Sequence[Clip], fades: Sequence[int]) -> Iterator[np.ndarray]:
    """One at a time: a build of many steps would not fit in memory."""
    fading: Clip = ()
    for clip, fade_out in zip(clips, [*fades[1:], 0], strict=True):
        for index, place in enumerate(clip[: len(clip) - fade_out]):
            image = source[place].image
            if index < len(fading):
                share = (index + 1) / (len(fading) + 1)
                image = cv2.addWeighted(image, share, source[fading[index]].image, 1 - share, 0)
            yield image
        fading = clip[len(clip) - fade_out :]
