"""Frames of one run at the camera's resolution, most of them from just after a step has ended."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from prego_edge.vision.frames import Preview
from prego_edge.vision.video import read_frames
from prego_export.labels import Recording
from prego_export.stored_video import compress, expand

CROWDING = 1.6  # the higher, the more of the stills come early
# The next part cannot be on the unit before this share of its step has gone by.
FETCHING = 0.25


@dataclass(frozen=True, eq=False)
class Still:
    at: float
    stage: int  # how many steps have ended
    at_rest: bool  # the next step has not yet changed the unit
    jpeg: bytes

    @property
    def image(self) -> np.ndarray:
        return expand(self.jpeg)


class Stills:
    """The video is decoded only when it is first asked for: work without parts needs just one run."""

    def __init__(self, recording: Recording, sampling: Preview, per_stage: int) -> None:
        self.recording = recording
        self.steps = recording.run.names
        self._sampling, self.per_stage = sampling, per_stage

    @cached_property
    def all(self) -> Sequence[Still]:
        steps, duration = self.recording.run.steps, self.recording.duration
        ends = np.array([0, *(step.end or 0 for step in steps), duration])
        starts = np.array([*(step.start or 0 for step in steps), duration])
        rest_until = starts + FETCHING * (ends[1:] - starts)
        shares = (np.arange(self.per_stage) / self.per_stage) ** CROWDING
        wanted = (ends[:-1, None] + np.diff(ends)[:, None] * shares).ravel()
        stills, taken = [], 0
        for frame in read_frames(self.recording.video, self._sampling):
            due = int(np.searchsorted(wanted, frame.at, side="right"))
            if due > taken:
                taken, stage = due, (due - 1) // self.per_stage
                stills.append(Still(frame.at, stage, frame.at <= rest_until[stage], compress(frame.image)))
        return stills

    def at_rest(self, stage: int) -> list[Still]:
        return [still for still in self.all if still.stage == stage and still.at_rest]
