"""What each place on a unit was last seen to hold, and what follows for a place that is hidden now."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from prego_edge.core.graph.timing import Timing
from prego_edge.core.judge.visibility import UNKNOWN_SECONDS
from prego_edge.core.places import Content, PartCheck, Place

FRESH_SECONDS = 1.0  # for which the latest frame still tells how the unit is
RETURN_SECONDS = 3.0  # in which the places of a unit that has come into view show up, one by one
MOST_MOTIONS = 20


@dataclass
class PlaceState:
    content: Content | None = None
    seen_at: float | None = None
    empty_clock: int = 0  # the tracker's clock when it was last seen empty
    had_no_time: bool = False  # a later step came too soon after it was seen empty for both to be done
    maybe_gone: bool = False  # seen empty after done, while too little else was visible to tell on which unit
    mistake: str | None = None  # the wrong part that lies here
    needs_part: bool = False  # that mistake is not put right by an empty place


@dataclass
class PlaceLog:
    procedure: str | None = None
    places: dict[str, list[PlaceState]] = field(default_factory=dict)
    seen_at: float | None = None
    away_seconds: float = 0.0  # how long the unit was last out of view
    back_at: float | None = None
    motions: list[tuple[str, float]] = field(default_factory=list)  # begun, and waiting for their parts

    def __getitem__(self, place: Place) -> PlaceState:
        states = self.places.get(place.step, ())
        return states[place.number] if place.number < len(states) else PlaceState()

    def __iter__(self) -> Iterator[tuple[Place, PlaceState]]:
        for step, states in self.places.items():
            yield from ((Place(step, number), state) for number, state in enumerate(states))

    def begin(self, procedure: str, checks: Mapping[str, PartCheck]) -> None:
        """Have a state for every place, and keep those that are there."""
        kept = self.places if procedure == self.procedure else {}
        self.procedure = procedure
        self.places = {
            step: [*kept.get(step, ()), *(PlaceState() for _ in range(check.places))][: check.places]
            for step, check in checks.items()
        }

    def filled(self) -> list[Place]:
        return [place for place, state in self if state.content == "done"]

    def away(self, at: float) -> float:
        """For how long the unit was out of view, if it has only just come back."""
        if self.seen_at is None:
            return UNKNOWN_SECONDS
        is_just_back = self.back_at is not None and at - self.back_at <= RETURN_SECONDS
        return max(at - self.seen_at, self.away_seconds if is_just_back else 0.0)

    def note_view(self, at: float) -> None:
        if self.seen_at is None or at - self.seen_at > FRESH_SECONDS:
            self.away_seconds, self.back_at = self.away(at), at
        self.seen_at = at

    def note_motion(self, step: str, began: float) -> None:
        self.motions[:] = [*self.motions, (step, began)][-MOST_MOTIONS:]

    def forget_times(self) -> None:
        """Times start again with the daemon."""
        self.seen_at, self.back_at, self.motions = None, None, []
        for _, state in self:
            state.seen_at = None

    def since_seen(self, state: PlaceState, at: float | None) -> float:
        return UNKNOWN_SECONDS if at is None or state.seen_at is None else at - state.seen_at

    def rule_out(self, step: str, at: float | None, timing: Timing, later_seconds: float) -> None:
        """A step that needs this one has come, which itself took at least `later_seconds`."""
        for state in self.places.get(step, ()):
            if (
                state.content == "empty"
                and self.since_seen(state, at) < timing.shortest(step) + later_seconds
            ):
                state.had_no_time = True

    def absent(self, step: str, at: float | None, *, for_good: bool) -> int:
        """How many of the step's parts are known to be absent. `for_good`: no further look will come."""
        return sum(
            (state.seen_at == self.seen_at and self.since_seen(state, at) <= FRESH_SECONDS)
            or (for_good and state.had_no_time)
            for state in self.places.get(step, ())
            if state.content == "empty"
        )
