"""What went unseen since the last step. A dead picture, a pause, a restart and an update are all gaps."""

from dataclasses import dataclass, field

UNKNOWN_SECONDS = 1e9  # longer than anything that it is compared with, and still a JSON number


@dataclass(frozen=True)
class Gap:
    hides: bool = False  # long enough to hide a step
    seconds: float = 0.0  # the longest time out of sight, with no work seen in between
    deaf: bool = False  # a scan or a tool's signal may have been lost
    signs: frozenset[str] = frozenset()  # steps of which there was a sign, but no more


@dataclass
class Visibility:
    paused: bool = False
    worked_at: float | None = None
    has_seen: bool = False  # anything at all, since the unit was announced
    hid_until: float | None = None  # the end of the last gap that could hide a step
    counted_until: float = 0.0
    stretch: float = 0.0  # gaps add up until work is seen: a step can hide behind a flickering picture
    longest: float = 0.0
    hides: bool = False
    deaf: bool = False
    signs: set[str] = field(default_factory=set)

    def gap(self) -> Gap:
        return Gap(self.hides or self.paused, self.longest, self.deaf, frozenset(self.signs))

    def idle_seconds(self, at: float | None) -> float:
        return 0.0 if at is None or self.worked_at is None else at - self.worked_at

    def lose_sight(self, began: float, at: float, min_gap_seconds: float) -> None:
        self.stretch += max(0.0, at - max(began, self.counted_until))
        self.longest, self.counted_until = max(self.longest, self.stretch), at
        if self.stretch >= min_gap_seconds:
            self.hides, self.hid_until = True, at

    def lose_commands(self) -> None:
        self.deaf = True

    def may_have_missed(self, step: str) -> None:
        self.signs.add(step)

    def may_have_missed_steps(self) -> None:
        self.hides = True

    def pause(self, at: float | None) -> None:
        self.paused, self.counted_until = True, at or 0.0

    def pass_time(self, at: float | None) -> None:
        """No observations come during a pause, so whoever acts then has to say what time it is."""
        if self.paused:
            self.lose_sight(self.counted_until, at or self.counted_until, 0.0)

    def resume(self, at: float | None) -> None:
        self.pass_time(at)
        self.paused, self.worked_at = False, at

    def come_back(self, at: float | None, downtime: float | None) -> None:
        """After an update, or after a restart, whose length no clock on a board can be trusted to know."""
        now = at or 0.0
        self.counted_until = now - (UNKNOWN_SECONDS if downtime is None else downtime)
        self.lose_sight(self.counted_until, now, 0.0)
        self.deaf |= downtime is None
        self.worked_at = at

    def see_work(self, at: float | None) -> None:
        self.worked_at = self.worked_at if at is None else at
        self.stretch, self.has_seen = 0.0, True

    def rule_out_exchange(self) -> None:
        self.stretch, self.longest, self.deaf = 0.0, 0.0, False

    def account_for_gap(self, at: float | None) -> None:
        """A step has been judged with it."""
        self.see_work(at)
        self.longest, self.hides, self.deaf, self.signs = 0.0, False, False, set()

    def start_afresh(self, at: float | None) -> None:
        """A unit is announced: nothing that went unseen before concerns it."""
        self.account_for_gap(at)
        self.has_seen, self.counted_until = False, at or 0.0
