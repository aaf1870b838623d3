"""Follows the unit from frame to frame, and reports what its places hold."""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from prego_edge.core.observations import PlacesSeen
from prego_edge.vision.frames import Frame
from prego_edge.vision.unit.identity import Neighbours
from prego_edge.vision.unit.keyframe import KeyFrame
from prego_edge.vision.unit.locate import Locator, Sighting
from prego_edge.vision.unit.pose import Pose, Size, middle, moved, size_of
from prego_edge.vision.unit.search import Guess, guesses, usual_side
from prego_edge.vision.unit.settle import PlaceFilter, is_foreign, sure_contents
from prego_edge.vision.unit.spec import DONE, EMPTY, HIDDEN

# All in seconds.
READ_AGAIN = 0.6  # however unchanged the places look
SEARCH_AGAIN = 0.2  # for a unit that was just in view
LOOK_AROUND = 1.0  # for other units, while one is followed
SEARCH_WIDELY = 3.0  # without the unit, before other sizes and products are tried
TURNED_FOR = 10.0  # after the unit was last found in a turned picture

PLAINLY_READ = 0.6  # of the places


class Absence(NamedTuple):
    reason: Literal["turned", "unfamiliar"]
    since: float


class UnitTracker:
    def __init__(self, locators: Sequence[Locator], rate: float) -> None:
        self.locators, self._rate = locators, rate
        self.reset()

    def reset(self) -> None:
        self.sighting: Sighting | None = None  # in the last frame
        self._take_up(self.locators[0])
        self._size: Size = (0, 0)
        self._guesses: Iterator[Guess] = iter(())
        self._side = 0.0
        self._frames = 0
        self._began_at = np.inf
        self.found_at = self._read_at = self._searched_at = self._turned_at = -np.inf

    def _take_up(self, locator: Locator) -> None:
        unit, self._locator = locator.unit, locator
        self._filter, self._neighbours = PlaceFilter(unit, self._rate), Neighbours(len(unit.places))
        self._last_read, self._last_whole = KeyFrame(unit), KeyFrame(unit)

    def absence(self, at: float) -> Absence | None:
        """Why there is no unit to check, once it has been out of view for longer than correct work needs."""
        has_seen = self.found_at > -np.inf
        units = [locator.unit for locator in self.locators]
        patience = max(unit.longest_absence if has_seen else unit.first_sight for unit in units)
        since, is_turned = max(self.found_at, self._began_at), at - self._turned_at < TURNED_FOR
        if at - since <= (SEARCH_WIDELY if is_turned and not has_seen else patience):
            return None
        return Absence("turned" if is_turned else "unfamiliar", since)

    def see(self, frame: Frame) -> PlacesSeen | None:
        """None where the unit is not in view."""
        image, at = frame.image, frame.at
        self._began_at = min(self._began_at, at)
        if size_of(image) != self._size:
            self._size, self.sighting = size_of(image), None
            self._guesses, self._side = (
                guesses(self.locators, self._size),
                usual_side(self._locator, self._size),
            )
        if self.sighting:
            pose = self._last_read.follow(image, self.sighting.pose)
            if pose is not None and self._still_holds(last := replace(self.sighting, pose=pose), frame):
                return self._report(last, at)
            return self._read(frame, self.sighting.pose if pose is None else pose)
        # The unit is most likely under the hands, and they take longer than a frame to leave.
        is_covered = at - self.found_at <= SEARCH_WIDELY
        return None if is_covered and at - self._searched_at < SEARCH_AGAIN else self._read(frame, None)

    def _still_holds(self, last: Sighting, frame: Frame) -> bool:
        """A reading that would change a place is never repeated: that takes several of their own."""
        return (
            frame.at - self._read_at < READ_AGAIN
            and self._filter.expects(sure_contents(last.contents))
            and self._last_read.has_same_places(frame.image, last.pose)
        )

    def _read(self, frame: Frame, pose: Pose | None) -> PlacesSeen | None:
        image, at = frame.image, frame.at
        followed = None if pose is None else _trusted(self._locator.read(image, pose))
        found = [followed] if followed else []
        if not followed or at - self._searched_at >= LOOK_AROUND:
            self._search(frame, found)
        contents = [sure_contents(each.contents) for each in found]
        chosen = (
            self._neighbours.choose(contents, self._filter.settled, at, followed=bool(followed))
            if found
            else None
        )
        if chosen is None:
            self.sighting = None
            return None
        sighting = self._locator.compare(image, found[chosen], self._filter.settled != DONE)
        if not sighting.is_untouched and not self._filter.expects(sure_contents(sighting.contents)):
            sighting = self._locator.confirm(image, sighting, self._last_whole)
        self._last_read.take(image, sighting.pose)
        self._read_at = at
        if sighting.is_untouched:
            self._last_whole = copy(self._last_read)
        return self._report(sighting, at)

    def _report(self, sighting: Sighting, at: float) -> PlacesSeen:
        self.sighting, self._side, self.found_at, self._turned_at = sighting, sighting.side, at, -np.inf
        settled = self._filter.see(sure_contents(sighting.contents), at)
        return PlacesSeen(at, self._locator.unit.procedure, settled)

    def _search(self, frame: Frame, found: list[Sighting]) -> None:
        """Add the units that the finder points to, the one nearest the middle of the picture first."""
        self._frames, self._searched_at = self._frames + 1, frame.at
        is_lost = not found and frame.at - self.found_at > SEARCH_WIDELY
        usual = Guess(self._locator, self._side, middle(self._size))
        locator, side, centre, turns = next(self._guesses) if is_lost and self._frames % 2 == 0 else usual
        image = np.ascontiguousarray(np.rot90(frame.image, turns))
        new: list[Sighting] = []
        for pose in locator.find(image, side, centre):
            where = moved(pose, middle(locator.unit.reader.size))
            is_new = all(np.linalg.norm(where - each.centre) > each.side / 2 for each in (*found, *new))
            if is_new and (sighting := _trusted(locator.read(image, pose))):
                new.append(sighting)
        if turns:
            if any(
                np.isin(sure_contents(each.contents), (EMPTY, DONE)).mean() >= PLAINLY_READ for each in new
            ):
                self._turned_at = frame.at
            return
        if new and locator is not self._locator:
            self._take_up(locator)
        found += sorted(new, key=lambda each: float(np.linalg.norm(each.centre - middle(self._size))))


def _trusted(sighting: Sighting | None) -> Sighting | None:
    """A thing of the unit's shape counts as the unit once some place on it reads as taught."""
    if sighting is None:
        return None
    contents = sure_contents(sighting.contents)
    return None if (contents == HIDDEN).all() or is_foreign(contents) else sighting
