"""What the monitor reports. `prego_edge.transport.envelope` adds who said it, and when."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

MistakeKind = Literal["skipped", "out_of_order", "repeated", "unexpected", "unknown_action", "missing"]
Result = Literal["pass", "fail", "unverified"]
Reason = Literal["complete", "open_mistake", "unseen", "reset", "interrupted"]
VariantSource = Literal["commanded", "inferred"]


class Event(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    type: str
    cycle: str | None
    at: float | None
    revision: str | None = None


class StartedEvent(Event):
    """A live cycle has opened, by command or at its first step."""

    type: Literal["started"] = "started"
    serial: str | None
    procedure: str | None
    variant: str | None
    commanded: bool


class StepEvent(Event):
    type: Literal["step"] = "step"
    index: int
    step: str
    score: float
    scores: dict[str, float]


class MistakeEvent(Event):
    type: Literal["mistake"] = "mistake"
    mistake: str  # its name, for dismissing it and in the verdict
    serial: str | None = None
    index: int | None
    step: str | None
    score: float
    kind: MistakeKind
    expected: tuple[str, ...]
    message: str


class ResolvedEvent(Event):
    """Rework has put a mistake right."""

    type: Literal["resolved"] = "resolved"
    mistake: str


class DismissedEvent(Event):
    type: Literal["dismissed"] = "dismissed"
    mistake: str
    reason: str


class PausedEvent(Event):
    type: Literal["paused"] = "paused"


class ResumedEvent(Event):
    type: Literal["resumed"] = "resumed"


class Mistake(BaseModel):
    """A mistake, as a verdict and a display list it."""

    model_config = ConfigDict(frozen=True)

    mistake: str
    kind: MistakeKind
    step: str | None
    expected: tuple[str, ...]
    message: str
    reason: str | None = None  # why it was dismissed


class VerdictEvent(Event):
    type: Literal["verdict"] = "verdict"
    result: Result
    reason: Reason
    serial: str | None = None
    procedure: str | None = None
    variant: str | None = None
    variant_source: VariantSource | None = None
    # The highest score of the cycle, its end included.
    score: float = 0.0
    open: tuple[Mistake, ...] = ()
    resolved: tuple[Mistake, ...] = ()
    dismissed: tuple[Mistake, ...] = ()
    unseen: tuple[str, ...] = ()


class Progress(BaseModel):
    """Where the work stands, for an operator's display."""

    model_config = ConfigDict(frozen=True)

    cycle: str | None = None
    serial: str | None = None
    procedure: str | None = None
    variant: str | None = None
    paused: bool = False
    step: str | None = None  # the latest one
    done: tuple[str, ...] = ()
    next: tuple[str, ...] = ()  # rework first, while there is any
    remaining: tuple[str, ...] = ()
    unseen: tuple[str, ...] = ()
    open: tuple[Mistake, ...] = ()


MONITOR_EVENTS: tuple[type[Event], ...] = (
    StartedEvent,
    StepEvent,
    MistakeEvent,
    ResolvedEvent,
    DismissedEvent,
    PausedEvent,
    ResumedEvent,
    VerdictEvent,
)
