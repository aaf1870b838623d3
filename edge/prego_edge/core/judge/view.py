"""What the camera has and has not seen since the last piece of work."""

from dataclasses import dataclass

from prego_edge.core.observations import Unseen


@dataclass
class View:
    worked_at: float | None = None
    # Gaps add up: a step can hide behind a picture that only flickers on.
    blind_seconds: float = 0.0
    blind_until: float = 0.0
    has_rested: bool = False
    has_seen: bool = False  # anything at all
    # A first step is still going on, whose cycle was reset: it may be the next unit's.
    is_unclaimed: bool = False

    def work(self, at: float | None) -> None:
        self.worked_at = self.worked_at if at is None else at
        self.blind_seconds, self.has_rested, self.has_seen = 0.0, False, True

    def step(self, at: float | None) -> None:
        self.work(at)
        self.is_unclaimed = False

    def rest(self) -> None:
        self.has_rested = self.has_seen = True
        self.is_unclaimed = False

    def gap(self, gap: Unseen) -> None:
        self.blind_seconds += max(0.0, gap.at - max(gap.began, self.blind_until))
        self.blind_until = gap.at

    def idle_seconds(self, at: float | None) -> float:
        return 0.0 if at is None or self.worked_at is None else at - self.worked_at
