"""Whether each step's part, its motion or both are the evidence, decided on runs that were not trained on."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from prego_edge.core.observations import PlacesSeen
from prego_edge.core.places import PartCheck, Place
from prego_edge.core.runs import Run
from prego_edge.vision.frames import Frame
from prego_edge.vision.unit.spec import UnitSpec
from prego_edge.vision.unit.tracker import UnitTracker

LABEL_SLACK = 1.0  # seconds
MOSTLY = 0.8


@dataclass
class Readings:
    """How one step's places were read in correct runs."""

    runs: int = 0
    runs_seen_done: int = 0
    right: int = 0  # frames
    wrong: int = 0

    @property
    def doubt(self) -> str | None:
        if not self.runs:
            return "it was not tested, since only runs that were trained on have it"
        if self.wrong:
            return f"its place was misread in {self.wrong} of {self.right + self.wrong} frames"
        if self.runs_seen_done < self.runs:
            return f"its part was never clearly seen in {self.runs - self.runs_seen_done} of {self.runs} runs"
        return None

    @property
    def is_mostly_right(self) -> bool:
        return self.right >= MOSTLY * (self.right + self.wrong)

    @property
    def is_never_seen(self) -> bool:
        """One run may just end too soon after its last step."""
        return not self.runs_seen_done and (self.runs > 1 or (self.runs == 1 and not self.right))


def read_runs(tracker: UnitTracker, runs: Iterable[tuple[Run, Iterable[Frame]]]) -> dict[str, Readings]:
    places = Counter(each.place.step for each in tracker.locators[0].unit.places)
    readings = {step: Readings() for step in places}
    for run, frames in runs:
        tracker.reset()
        sightings = list(filter(None, map(tracker.see, frames)))
        for step, count in places.items():
            _score(readings[step], step, count, run, sightings)
    return readings


def choose_checks(
    unit: UnitSpec, readings: Mapping[str, Readings], reliable_motions: Iterable[str]
) -> dict[str, PartCheck]:
    """A part gives way reluctantly: a motion alone would pass a step that was only mimed."""
    reliable, checks = set(reliable_motions), {}
    for step, read in readings.items():
        if not read.is_mostly_right or (read.is_never_seen and step in reliable):
            continue
        own = [each for each in unit.places if each.place.step == step]
        covers = dict.fromkeys(unit.places[cover].place.step for each in own for cover in each.covered_by)
        checks[step] = PartCheck(
            evidence="both" if step in reliable else "part", places=len(own), covered_by=tuple(covers)
        )
    return checks


def _score(readings: Readings, step: str, places: int, run: Run, sightings: Sequence[PlacesSeen]) -> None:
    labels = [each for each in run.steps if each.step == step]
    seen_done: set[Place] = set()
    for sighting in sightings:
        own = {place: content for place, content in sighting.contents.items() if place.step == step}
        found = Counter(own.values())
        begun = sum((each.start or 0) - LABEL_SLACK <= sighting.at for each in labels)
        ended = sum((each.end or 0) + LABEL_SLACK <= sighting.at for each in labels)
        may_be_empty = places - ended * places // max(1, len(labels))
        is_wrong = found["other"] or found["done"] > begun or found["empty"] > may_be_empty
        readings.wrong += bool(is_wrong)
        readings.right += bool(own and not is_wrong)
        seen_done.update(place for place, content in own.items() if content == "done")
    if labels:
        readings.runs += 1
        readings.runs_seen_done += len(seen_done) == places
