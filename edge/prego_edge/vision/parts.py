"""The evidence of parts, and what it leaves for the motion to tell."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from prego_edge.core.graph.rules import Rules
from prego_edge.core.observations import PlacesSeen
from prego_edge.core.segmenter import IDLE
from prego_edge.vision.frames import Frame
from prego_edge.vision.inference.recognizer import Recognizer
from prego_edge.vision.unit.locate import Locator
from prego_edge.vision.unit.spec import UnitSpec
from prego_edge.vision.unit.tracker import Absence, UnitTracker


class PartReader:
    def __init__(self, recognizer: Recognizer, units: Sequence[UnitSpec], rules: Rules) -> None:
        self.tracker = open_tracker(recognizer, units)
        self._checks = rules.checks.procedures
        self._is_part_only = classes_of(known_by_part_alone(rules), recognizer.spec.steps)
        # A recognizer that cannot tell the known steps apart cannot say that an action is none of them.
        self.knows_every_motion = not self._is_part_only.any()
        self._all_have_units = rules.procedures.keys() <= {unit.procedure for unit in units}

    def see(self, frame: Frame) -> PlacesSeen | None:
        """None where no unit is in view. A place whose step is known by its motion is left out."""
        seen = self.tracker.see(frame)
        if seen is None:
            return None
        checks = self._checks.get(seen.procedure, {})
        return replace(
            seen, contents={place: each for place, each in seen.contents.items() if place.step in checks}
        )

    def absence(self, at: float) -> Absence | None:
        return self.tracker.absence(at) if self._all_have_units else None

    def motion_shares(self, shares: np.ndarray) -> np.ndarray:
        return as_idle(shares, self._is_part_only)


def known_by_part_alone(rules: Rules) -> set[str]:
    """The steps whose motion no procedure uses."""
    evidence: dict[str, set[str]] = {}
    for name, procedure in rules.procedures.items():
        checks = rules.checks.procedures.get(name, {})
        for step in procedure.steps:
            evidence.setdefault(step, set()).add(checks[step].evidence if step in checks else "motion")
    return {step for step, own in evidence.items() if own == {"part"}}


def classes_of(chosen: Collection[str], steps: Sequence[str]) -> np.ndarray:
    """A mask over the recognizer's classes."""
    return np.array([False, *(step in chosen for step in steps)])


def as_idle(shares: np.ndarray, is_part_only: np.ndarray) -> np.ndarray:
    """Hands that fit a part are at known work, but which step it is only the part can say."""
    merged = np.where(is_part_only, 0, shares)
    merged[..., IDLE] += shares[..., is_part_only].sum(axis=-1)
    return merged


def open_tracker(recognizer: Recognizer, units: Sequence[UnitSpec]) -> UnitTracker:
    sessions = recognizer.sessions
    locators = [Locator(unit, sessions[unit.finder], sessions[unit.reader]) for unit in units]
    return UnitTracker(locators, recognizer.spec.sampling.rate)
