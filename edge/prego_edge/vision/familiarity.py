"""Whether a picture shows the taught work at all, and if not, whether the camera is only turned.

A picture's misfit is its distance from the nearest class, over the limit that correct work stays within.
"""

from collections import deque
from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np

from prego_edge.core.segmenter import IDLE
from prego_edge.vision.frames import TaughtShape
from prego_edge.vision.framing import fit
from prego_edge.vision.known_scenes import KnownScenes, palette

CLEAR = 0.6  # the share of a class that is plain to see
TYPICAL = 0.5  # the misfit of a picture that is much like the taught ones
PLAUSIBLE = 0.8  # up to this misfit, a clear step speaks for the taught work
NOT_THE_WORK = 3.0  # the misfit of a picture in which the network finds no work, or finds it turned

# All in seconds.
RECOGNIZED_AFTER = 0.8  # of typical pictures at a new bench. At a known one, half as long will do
FORGOTTEN_AFTER = 120.0  # without a clear step
FORGOTTEN_AFTER_STRANGE = 15.0  # of those, with something in view that is no class

TURNS_EVERY = 5  # frames without the work
TURNS_REMEMBERED = 8

Bench = Literal["known", "new"]


class SceneCheck:
    """Tells a strange action at the bench from a look elsewhere, by the picture's colours."""

    def __init__(self, scenes: Sequence[Sequence[float]]) -> None:
        self._scenes = KnownScenes(scenes)
        self._has_seen_a_step = False

    def see(self, image: np.ndarray, shares: np.ndarray, misfit: float, *, in_step: bool) -> Bench | None:
        """The bench in the picture, if it shows one."""
        colours = palette(image)
        is_clear_step = shares[IDLE + 1 :].max() >= CLEAR
        # Something on a shelf can resemble a step, and any view without hands resembles idle.
        is_convincing = is_clear_step and misfit < TYPICAL
        # Until the first step the bench may be new, so less has to do.
        is_enough = not self._has_seen_a_step and shares.max() >= CLEAR
        is_known = self._scenes.is_familiar(colours)
        if not (is_known or is_convincing or is_enough):
            return None
        if is_clear_step and in_step:
            self._scenes.learn(colours)
            self._has_seen_a_step = True
        return "known" if is_known else "new"


class WorkCheck:
    """Tells a strange action within the taught work from other work, where only the first is a mistake.

    Other work may have the bench's colours, and now and then a frame of it passes for a step. So nothing but
    rest counts until steps have been recognized well for a moment, and that lapses when no more are.
    """

    def __init__(self, rate: float) -> None:
        self._period = 1 / rate
        self._evidence = 0.0
        self._valid_for = 0.0

    def see(self, shares: np.ndarray, misfit: float, bench: Bench | None) -> bool:
        """Whether the frame counts."""
        is_clear = bench is not None and shares.max() >= CLEAR
        is_rest = is_clear and shares.argmax() == IDLE
        gain = -1.0
        if is_clear and not is_rest:
            gain = min(1, (PLAUSIBLE - misfit) / (PLAUSIBLE - TYPICAL)) * (2 if bench == "known" else 1)
        self._evidence = min(RECOGNIZED_AFTER, max(0.0, self._evidence + gain * self._period))
        speed = FORGOTTEN_AFTER / FORGOTTEN_AFTER_STRANGE if bench and not is_clear else 1
        self._valid_for -= speed * self._period
        if self._evidence >= RECOGNIZED_AFTER - 1e-6:
            self._valid_for = FORGOTTEN_AFTER
        return bool(bench if self._valid_for > 0 else is_rest)


class TurnCheck:
    """Turns some of the pictures that do not show the work, to see whether they show it then."""

    def __init__(self, shape: TaughtShape, misfit: Callable[[np.ndarray], float]) -> None:
        self._shape = shape
        self._misfit = misfit
        self._votes: deque[bool] = deque(maxlen=TURNS_REMEMBERED)
        self._frames = 0

    def see(self, image: np.ndarray, misfit: float) -> bool:
        """Whether the camera is turned, by this picture and the last ones without the work."""
        self._frames += 1
        if self._frames % TURNS_EVERY == 0:
            turned = (fit(image, self._shape, zoom=0.5, turns=turns) for turns in (1, 2, 3))
            self._votes.append(misfit == NOT_THE_WORK and min(map(self._misfit, turned)) < PLAUSIBLE)
        return 3 * sum(self._votes) > len(self._votes)
