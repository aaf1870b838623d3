"""What happens in a synthetic build, and for how long."""

import random
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

# The wires differ only by colour, and the wheels only by side.
STEPS = ("place-base", "red-wire", "blue-wire", "left-wheel", "right-wheel", "screw", "close-lid")

WIPE = "wipe"  # a step that leaves no part

IDLE = "idle"  # hands at rest, the work in view
AWAY = "away"  # looking at the shelves
FOREIGN = "hammer"  # an action at the work that no correct build contains
DARK = "dark"
COVERED = "covered"
FROZEN = "frozen"


@dataclass(frozen=True)
class Shot:
    action: str
    seconds: float
    fade: float = 0.0  # seconds over which the shot before dissolves into this one
    cut: bool = False  # the view and the hands jump, as at an edit
    fault: Literal["mimed", "wrong", "misplaced", "removed"] | None = None  # of the step's part


def correct_order(seed: int, screws: int = 4) -> list[str]:
    """The wheels go on in either order. The rest is fixed."""
    wheels = ["left-wheel", "right-wheel"][:: -1 if seed % 2 else 1]
    return ["place-base", "red-wire", "blue-wire", *wheels, *["screw"] * screws, "close-lid"]


def paced(actions: Iterable[str], seed: int, glances: float = 0.2) -> list[Shot]:
    """Give each action a human length and a pause after it. A share of pauses are glances at the shelves."""
    chance = random.Random(seed)
    shots = [Shot(IDLE, 1.0)]
    for action in actions:
        shots.append(Shot(action, chance.uniform(2.0, 2.8)))
        if chance.random() < glances:
            shots += [Shot(AWAY, chance.uniform(0.6, 0.9)), Shot(IDLE, 0.5)]
        else:
            shots.append(Shot(IDLE, chance.uniform(1.0, 1.4)))
    return shots
