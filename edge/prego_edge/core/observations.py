"""What the monitor is told about the work. Times are seconds into the source."""

from collections.abc import Mapping
from dataclasses import dataclass

from prego_edge.core.places import Content, Place


@dataclass(frozen=True)
class StepSeen:
    step: str
    at: float | None
    began: float | None = None
    # The same step as before, after an idle stretch: it is a new one only under a stated count.
    resumed: bool = False
    # Reported by a tool, not seen by the camera. What both report counts once.
    tool: bool = False


@dataclass(frozen=True)
class UnknownAction:
    """A lasting action at the work that is none of the known steps."""

    at: float
    began: float


@dataclass(frozen=True)
class Unseen:
    """The work has been out of sight from `began` until `at`. It repeats while the gap lasts."""

    at: float
    began: float
    reason: str  # away, unfamiliar, turned, dark, covered, frozen, lost


@dataclass(frozen=True)
class Tick:
    """Time passes with the work in sight. `working` is true while a step goes on."""

    at: float
    working: bool


@dataclass(frozen=True)
class PlacesSeen:
    """The unit is in view. `contents` has each place that is clearly seen right now, and no hidden one."""

    at: float
    procedure: str  # whose unit it is
    contents: Mapping[Place, Content]


Observation = StepSeen | PlacesSeen | UnknownAction | Unseen | Tick
