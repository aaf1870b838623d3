"""A copy of a video with its unit, steps, alerts and verdict drawn on it, each from when it was decided."""

import math
import textwrap
from collections import deque
from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np

from prego_edge.core.events import Event, MistakeEvent, ResolvedEvent, StepEvent, VerdictEvent
from prego_edge.errors import PregoError
from prego_edge.vision.frames import Frame, Preview
from prego_edge.vision.unit.outlines import Outlines
from prego_edge.vision.video import read_frames
from prego_edge.vision.video_writer import writing_video

RATE = 30
SIDE_RANGE = (480, 1280)  # of the longer side: enough to read the text, and quick to encode
ALERT_SECONDS = 4
VERDICT_SECONDS = 2
LINES_A_BANNER = 4

Colour = tuple[int, int, int]
WHITE, SLATE, RED, GREEN, AMBER = (255, 255, 255), (55, 45, 40), (45, 35, 200), (70, 135, 30), (0, 115, 190)
RESULT_COLOURS = {"pass": GREEN, "fail": RED, "unverified": AMBER}
FONT = cv2.FONT_HERSHEY_SIMPLEX


def draw_video(video: Path, events: Iterable[Event], outlines: deque[Outlines], output: Path) -> None:
    """`events` are those of replaying `video`, which also fills `outlines`.

    They are asked for only once `output` has proved usable.
    """
    if output.exists() and output.samefile(video):
        raise PregoError(f"{output}: this is the video being judged; name another file to draw on")
    board = _Board()
    with writing_video(output, RATE) as write:
        coming = deque(events)
        for frame in read_frames(video, Preview(RATE, SIDE_RANGE[1], SIDE_RANGE[1])):
            while coming and (coming[0].at or 0) <= frame.at and not isinstance(coming[0], VerdictEvent):
                board.note(coming.popleft())
            while outlines and outlines[0].at <= frame.at:
                board.outlines = outlines.popleft()
            write(Frame(board.drawn_on(frame), frame.at))
        for event in coming:
            board.note(event)
        last_picture = board.drawn_on(frame)
        for number in range(1, VERDICT_SECONDS * RATE + 1):
            write(Frame(last_picture, frame.at + number / RATE))


class _Board:
    def __init__(self) -> None:
        self._step = "waiting for the first step"
        self._open: dict[str, str] = {}
        self.outlines = Outlines(0.0, [])
        self._banner, self._colour, self._until = "", SLATE, -math.inf

    def note(self, event: Event) -> None:
        if isinstance(event, StepEvent):
            self._step = f"{event.index + 1}. {event.step}"
        elif isinstance(event, MistakeEvent):
            self._open[event.mistake] = event.message
            self._announce(event.message, RED, (event.at or 0) + ALERT_SECONDS)
        elif isinstance(event, ResolvedEvent):
            message = self._open.pop(event.mistake, "")
            self._announce(f"Put right: {message}", GREEN, (event.at or 0) + ALERT_SECONDS)
        elif isinstance(event, VerdictEvent):
            text = " ".join([event.result.upper(), *self._open.values()])
            self._announce(text, RESULT_COLOURS[event.result], math.inf)

    def _announce(self, text: str, colour: Colour, until: float) -> None:
        self._banner, self._colour, self._until = text, colour, until

    def drawn_on(self, frame: Frame) -> np.ndarray:
        enlargement = math.ceil(SIDE_RANGE[0] / max(frame.image.shape))
        picture = cv2.resize(frame.image, None, fx=enlargement, fy=enlargement)
        self.outlines.draw_on(picture)
        count = f"   ({len(self._open)} open)" if self._open else ""
        _draw_bar(picture, self._step + count, RED if self._open else SLATE, at_top=False)
        if frame.at < self._until:
            _draw_bar(picture, self._banner, self._colour, at_top=True)
        return picture


def _draw_bar(picture: np.ndarray, text: str, colour: Colour, at_top: bool) -> None:
    height, width = picture.shape[:2]
    scale, line_height = max(height, width) / 1100, max(height, width) // 26
    margin, weight = line_height // 3, max(1, round(1.6 * scale))
    text_width = cv2.getTextSize(text, FONT, scale, weight)[0][0]
    letters = int(0.9 * len(text) * (width - 2 * margin) / max(1, text_width))
    lines = textwrap.wrap(text, max(8, letters), max_lines=LINES_A_BANNER, placeholder="...")
    bar_height = len(lines) * line_height + margin
    top = 0 if at_top else height - bar_height
    cv2.rectangle(picture, (0, top), (width, top + bar_height), colour, cv2.FILLED)
    for number, line in enumerate(lines, 1):
        corner = (margin, top + number * line_height - margin // 3)
        cv2.putText(picture, line, corner, FONT, scale, WHITE, weight, cv2.LINE_AA)
