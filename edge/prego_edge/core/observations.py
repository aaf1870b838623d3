"""What the monitor is told about the work. Times are seconds into the source."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from prego_edge.core.places import Content, Place


@dataclass(frozen=True)
class StepSeen:
    step: str
    at: float | None
    began: float | None = None
    ended: float | None = None  # known only in a step list
    confidence: float = 1.0  # the recognizer's mean share for the step, since it began
    tool: bool = False  # reported by a tool, not seen by the camera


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


class Sign(NamedTuple):
    """The step that a frame looks most like, where that is not the one going on."""

    step: str
    share: float


@dataclass(frozen=True)
class Tick:
    """Time passes with the work in sight. `working` is true while a step goes on."""

    at: float
    working: bool
    sign: Sign | None = None
    confidence: float = 1.0  # this frame's share for the step that goes on


@dataclass(frozen=True)
class PlacesSeen:
    """The unit is in view. `contents` has each place that is clearly seen right now, and no hidden one."""

    at: float
    procedure: str  # whose unit it is
    contents: Mapping[Place, Content]


Observation = StepSeen | PlacesSeen | UnknownAction | Unseen | Tick
