"""What the builder reads while recording: the step in hand, and what the next press does."""

import sys
from collections.abc import Sequence
from contextlib import suppress

from prego_edge.recording.marks import Marks

MARKING_KEYS = "Pedal or space: mark a change    1-9: start that step    0: idle    Backspace: undo"
RUN_KEYS = "x: discard this run    q: save it and quit"


class Prompter:
    def __init__(self, steps: Sequence[str]) -> None:
        self._steps = steps
        self._shown: str | None = None

    def show(self, run: str, marks: Marks, fault: str | None) -> None:
        """Print a line if anything has changed."""
        if self._shown is None:
            numbered = "    ".join(f"{number}: {step}" for number, step in enumerate(self._steps, 1))
            say(f"{numbered}\n{MARKING_KEYS}\n{RUN_KEYS}" if numbered else RUN_KEYS)
        ending = "saves the run" if marks.is_complete else "ends it"
        press = f"starts {marks.upcoming}" if marks.upcoming else ending
        warning = f"  CHECK THE CAMERA: {fault}" if fault else ""
        line = f"{run}: {marks.current or 'idle'} (a press {press}){warning}"
        if line != self._shown:
            self._shown = line
            say(line)


def say(text: str) -> None:
    with suppress(OSError):  # the terminal may have hung up
        print(text, file=sys.stderr, flush=True)
