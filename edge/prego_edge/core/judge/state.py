"""All that is known of one unit, as plain data. Its field names are keys of the saved state."""

from dataclasses import dataclass, field
from typing import Any, Literal

from prego_edge.core.events import Reason, StepRecord, VerdictEvent
from prego_edge.core.graph.stated import UNNAMED
from prego_edge.core.judge.mistakes import Mistakes
from prego_edge.core.judge.place_log import PlaceLog
from prego_edge.core.judge.tracker_state import TrackerState

# waiting: it has no cycle until there is work. open: its cycle goes on. closed: it has had its verdict.
Phase = Literal["waiting", "open", "closed"]
# unnamed: nobody announced it. scanned: a command did. rescanned: a command did so again after its last step.
Identity = Literal["unnamed", "scanned", "rescanned"]
Origin = Literal["live", "video", "list"]


@dataclass
class UnitState:
    # One for each graph that the unit may still be following, the likeliest first.
    trackers: list[TrackerState]
    origin: Origin = "live"
    phase: Phase = "waiting"
    cycle: str | None = None

    identity: Identity = "unnamed"
    unconfirmed: bool = False  # some of its steps may have been done on another unit
    serial: str | None = None
    named_procedure: str | None = None
    named_variant: str | None = None

    count: int = 0
    steps: list[StepRecord] = field(default_factory=list)  # the latest ones
    camera_lead: dict[str, int] = field(default_factory=dict)  # the camera's reports less a tool's
    signs: set[str] = field(default_factory=set)  # steps that may have been done, by a faint sign
    places: PlaceLog = field(default_factory=PlaceLog)

    mistakes: Mistakes = field(default_factory=Mistakes)
    worst: float = 0.0
    paper_rule: bool = False
    overdue: str | None = None  # the last step, once the operator has been reminded of it
    judged_in: str | None = None  # the cycle of its latest verdict
    reason: Reason | None = None  # of that verdict

    @property
    def procedure(self) -> str | None:
        """Its name, once only one is left."""
        names = {tracker.procedure for tracker in self.trackers}
        return names.pop() if len(names) == 1 and UNNAMED not in names else None

    @property
    def variant(self) -> str | None:
        """As it was named, or else the only one that is left."""
        left = {(tracker.procedure, tracker.variant) for tracker in self.trackers}
        return self.named_variant or (self.trackers[0].variant if len(left) == 1 else None)

    @property
    def has_passed(self) -> bool:
        return self.reason in ("complete", "dismissed")

    def dismiss(self, name: str, reason: str) -> None:
        """The operator vouches for what the mistake was about."""
        is_missing = name in self.mistakes.open and self.mistakes.open[name].kind == "missing"
        self.mistakes.dismiss(name, reason)
        for tracker in self.trackers:
            owed = tracker.repairs.pop(name, set())
            if is_missing:
                tracker.reported |= owed - tracker.done.keys()
            elif name in self.mistakes.stood_in:
                # But not for the step whose place a wrong action took.
                tracker.unseen |= owed & tracker.reported

    def leave(self) -> None:
        """Work on it is over, and a scan for repair no longer says that it is at the station."""
        self.phase = "closed"
        self.identity = "scanned" if self.identity == "rescanned" else self.identity

    def close(self, at: float | None, reason: Reason, **details: Any) -> VerdictEvent:
        """An open mistake outweighs every other reason."""
        mistakes, replaced = self.mistakes, self.judged_in
        variant = None if reason == "variant_unknown" else self.variant
        self.leave()
        self.judged_in = self.cycle
        self.reason = "open_mistake" if mistakes.open else reason
        return VerdictEvent(
            cycle=self.cycle,
            at=at,
            result="fail" if mistakes.open else "pass" if self.has_passed else "unverified",
            reason=self.reason,
            serial=self.serial,
            procedure=self.procedure,
            variant=variant,
            variant_source="commanded" if self.named_variant else "inferred" if variant else None,
            score=self.worst,
            open=tuple(mistakes.open.values()),
            resolved=tuple(mistakes.resolved),
            dismissed=tuple(mistakes.dismissed),
            steps=tuple([StepRecord(**vars(each)) for each in self.steps]),
            replaces=replaced,
            **details,
        )
