"""What the monitor reports. `prego_edge.transport.envelope` adds who said it, and when."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

MistakeKind = Literal[
    "skipped",
    "out_of_order",
    "repeated",
    "unexpected",
    "unknown_action",
    "missing",
    "wrong_part",
    "came_off",
    "not_ok",
]
Result = Literal["pass", "fail", "unverified"]
Reason = Literal[
    "complete",
    "dismissed",
    "open_mistake",
    "unseen",
    "unit_unconfirmed",
    "variant_unknown",
    "reset",
    "interrupted",
]
Source = Literal["motion", "part", "tool", "list"]
Value = bool | int | float | str | None
VariantSource = Literal["commanded", "inferred"]
Score = Annotated[
    float,
    Field(
        description="how sure the station is of a mistake, and no mark of quality: 0 for no sign of one, "
        "100 for certain. At the default alarm budget, more than 3.04 raises an alarm"
    ),
]


def culprits(kind: str, step: str | None, expected: tuple[str, ...]) -> tuple[str, ...]:
    """The steps at fault in a mistake: those that were left out, or else the one that was done."""
    return expected if kind in ("skipped", "missing") or step is None else (step,)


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
    commanded: bool = Field(description="false where a first step opened the cycle")


class StepEvent(Event):
    type: Literal["step"] = "step"
    serial: str | None = None
    index: int = Field(description="counts the unit's steps, from 0")
    step: str
    source: Source = "motion"
    start: float | None = Field(default=None, description="on the scale of `at`")
    end: float | None = Field(default=None, description="null for a motion, which still goes on")
    confidence: float | None = Field(default=None, description="of a motion, from 0 to 1")
    score: Score
    scores: dict[str, float] = Field(description="the task graph's own, and a language model's if in time")


class MistakeEvent(Event):
    type: Literal["mistake"] = "mistake"
    mistake: str = Field(description="its name, for dismissing it and in the verdict")
    serial: str | None = None
    index: int | None = Field(description="of the step that raised it, or null where none was done")
    step: str | None
    score: Score
    kind: MistakeKind
    expected: tuple[str, ...]
    message: str
    advice: str = Field(default="", description="what to do about it")

    @property
    def culprits(self) -> tuple[str, ...]:
        return culprits(self.kind, self.step, self.expected)


class ResolvedEvent(Event):
    """Rework has put a mistake right, or its step has turned out to be the next unit's."""

    type: Literal["resolved"] = "resolved"
    mistake: str
    by: Literal["rework", "next_unit"] = "rework"


class ToolEvent(Event):
    """A tool has sent values, or has said not-OK."""

    type: Literal["tool"] = "tool"
    serial: str | None
    step: str
    ok: bool
    values: dict[str, Value]


class ReminderEvent(Event):
    """Only the last step is left, and it is overdue. That is no mistake yet."""

    type: Literal["reminder"] = "reminder"
    serial: str | None
    step: str
    advice: str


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
    advice: str = ""
    reason: str | None = Field(default=None, description="why it was dismissed")


@dataclass
class StepRecord:
    """A step, as a verdict lists it."""

    index: int
    step: str
    source: Source | None = None
    start: float | None = None
    end: float | None = None


class VerdictEvent(Event):
    type: Literal["verdict"] = "verdict"
    result: Result
    reason: Reason
    serial: str | None = None
    procedure: str | None = None
    variant: str | None = None
    variant_source: VariantSource | None = None
    # The highest score of the cycle, its end included.
    score: Score = 0.0
    open: tuple[Mistake, ...] = ()
    resolved: tuple[Mistake, ...] = ()
    dismissed: tuple[Mistake, ...] = ()
    unseen: tuple[str, ...] = Field(default=(), description="required, and perhaps done out of sight")
    advice: str | None = Field(default=None, description="what would settle an `unverified`")
    steps: tuple[StepRecord, ...] = Field(default=(), description="the unit's last 2,000")
    replaces: str | None = Field(default=None, description="the cycle of this unit's verdict until now")


class Progress(BaseModel):
    """Where the work stands, for an operator's display."""

    model_config = ConfigDict(frozen=True)

    cycle: str | None = None
    serial: str | None = None
    procedure: str | None = None
    variant: str | None = None
    paused: bool = False
    step: str | None = Field(default=None, description="the latest one")
    done: tuple[str, ...] = ()
    next: tuple[str, ...] = Field(default=(), description="the steps that are right to do now, rework first")
    remaining: tuple[str, ...] = ()
    unseen: tuple[str, ...] = ()
    look: tuple[str, ...] = Field(default=(), description="steps whose places the camera needs to see")
    open: tuple[Mistake, ...] = ()
    advice: str | None = Field(default=None, description="what the operator should do, beyond the next step")


MONITOR_EVENTS: tuple[type[Event], ...] = (
    StartedEvent,
    StepEvent,
    MistakeEvent,
    ResolvedEvent,
    DismissedEvent,
    ToolEvent,
    ReminderEvent,
    PausedEvent,
    ResumedEvent,
    VerdictEvent,
)
