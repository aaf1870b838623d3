"""Whether a report is a new step. The camera and a tool may both report one, and a gap may cut one in two."""

from dataclasses import dataclass
from enum import Enum, auto

from prego_edge.core.graph.timing import REST_SECONDS
from prego_edge.core.judge.unit import Unit
from prego_edge.core.observations import StepSeen, Tick


class Novelty(Enum):
    NEW = auto()
    GOES_ON = auto()  # the step that was under way when the view broke off
    AGAIN = auto()  # the last step once more, which nothing counts or asks for
    ECHO = auto()  # the other source, camera or tool, has reported it already


@dataclass
class Reports:
    last: str | None = None  # the camera's latest step
    under_way: bool = False  # no rest has been seen since
    broken_off: bool = False  # the view was lost meanwhile, or the recognizer has yet to notice the step
    working: bool = False  # as the recognizer last said
    idle_since: float | None = None

    def classify(self, seen: StepSeen, unit: Unit) -> Novelty:
        if not seen.tool and seen.step == self.last and self.under_way and self.broken_off:
            return Novelty.GOES_ON
        if _is_echo(seen, unit):
            return Novelty.ECHO
        is_same = seen.step == unit.tracker.state.last or (not seen.tool and seen.step == self.last)
        if is_same and not unit.is_counted(seen.step) and unit.fit(seen.step) not in ("due", "owed"):
            return Novelty.AGAIN
        return Novelty.NEW

    def see(self, step: str) -> None:
        self.last, self.under_way, self.broken_off, self.idle_since = step, True, False, None

    def tick(self, tick: Tick, *, goes_on_faintly: bool) -> None:
        if tick.working or tick.sign:
            self.idle_since = None
        elif self.idle_since is None:
            self.idle_since = tick.at
        has_idled = self.idle_since is not None and tick.at - self.idle_since >= REST_SECONDS
        has_ended = self.working and not tick.working and not goes_on_faintly
        if has_idled or has_ended:
            self.under_way = False
        self.working = tick.working

    def break_off(self) -> None:
        self.broken_off, self.idle_since = True, None

    def restart(self) -> None:
        """A fresh recognizer says idle until it has recognized something, which is no rest."""
        self.break_off()
        self.working = False


def tally(seen: StepSeen, unit: Unit) -> None:
    """Note a new step or its echo."""
    if seen.step in unit.rules.known:
        lead = unit.state.camera_lead
        lead[seen.step] = lead.get(seen.step, 0) + (-1 if seen.tool else 1)


def tally_not_ok(step: str, unit: Unit) -> None:
    """It is the tool's word on one go at the step, so a later OK is no echo of that go."""
    lead = unit.state.camera_lead
    was_seen, counts = lead.get(step, 0) > 0, unit.is_counted(step) and step not in unit.parts
    if was_seen or counts:  # such a screw is not one of the count, even if the camera has yet to report it
        lead[step] = lead.get(step, 0) - 1
    if was_seen and counts:
        for tracker in unit.trackers:
            tracker.take_back(step)


def _is_echo(seen: StepSeen, unit: Unit) -> bool:
    lead = unit.state.camera_lead.get(seen.step, 0)
    if not (lead > 0 if seen.tool else lead < 0):
        return False
    if seen.step == unit.tracker.state.last or unit.is_counted(seen.step):
        return True
    # A tool may report only now and then, so a step that has another meaning is not taken for a late echo.
    begins_next = unit.is_finished and unit.context.openings.skips(seen.step) == 0
    return not begins_next and unit.fit(seen.step) != "owed"
