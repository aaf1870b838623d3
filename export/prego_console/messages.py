"""What the console reads of a station's messages. Fields and types that it does not know are let through."""

from datetime import datetime, timezone
from typing import Annotated

from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict, Field

from prego_edge.core.events import Result, Value, culprits
from prego_edge.daemon.instructions import StepInstruction
from prego_edge.transport.envelope import Mode

EARLIEST, LATEST = (datetime(year, 1, 1, tzinfo=timezone.utc) for year in (2025, 2100))


def storable(text: str) -> str:
    """PostgreSQL's text cannot hold a NUL."""
    return text.replace("\0", "\N{REPLACEMENT CHARACTER}")


Text = Annotated[str, AfterValidator(storable)]
Key = Annotated[str, Field(max_length=300), AfterValidator(storable)]
Seq = Annotated[int, Field(ge=0, lt=2**62)]


class _Message(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


class TimedStep(_Message):
    index: int
    step: Key
    source: str | None = None
    start: float | None = None
    end: float | None = None


class OpenMistake(_Message):
    mistake: str
    kind: str
    step: str | None = None
    expected: tuple[str, ...] = ()
    message: str = ""
    advice: str = ""

    @property
    def culprits(self) -> tuple[str, ...]:
        return culprits(self.kind, self.step, self.expected)


class Event(_Message):
    """An event of any type: docs/mqtt.md says which fields each has."""

    id: Key
    station: Key
    seq: Seq
    type: Key
    time: AwareDatetime
    mode: Mode = "live"
    late: bool = False
    cycle: Key | None = None
    serial: Key | None = None
    bundle: Key | None = None
    revision: str | None = None
    procedure: Key | None = None
    variant: Key | None = None
    index: int | None = None
    step: Key | None = None
    source: str | None = None
    mistake: Annotated[Text, Field(max_length=400)] | None = None
    kind: Key | None = None
    expected: tuple[Key, ...] = ()
    message: Text | None = None
    advice: Text | None = None
    by: str | None = None
    ok: bool | None = None
    values: dict[str, Value] = {}
    result: Result | None = None
    reason: Text | None = None
    replaces: Key | None = None
    open: tuple[OpenMistake, ...] = ()
    unseen: tuple[str, ...] = ()
    resolved: tuple[dict[str, object], ...] = ()
    steps: tuple[TimedStep, ...] = ()

    @property
    def is_verdict(self) -> bool:
        return self.type == "verdict" and self.result is not None and self.cycle is not None

    @property
    def is_alarm(self) -> bool:
        return self.type == "mistake" and self.mistake is not None and self.cycle is not None

    @property
    def culprit(self) -> str | None:
        return next(iter(culprits(self.kind or "", self.step, self.expected)), None)

    def seconds(self, received: float) -> float:
        """Since 1970. A board without a clock battery does not know the time, so `received` stands in."""
        return self.time.timestamp() if EARLIEST <= self.time < LATEST else received


class Outbox(_Message):
    depth: int = 0
    parked: int = 0


class Status(_Message):
    state: str
    checking: bool = False
    paused: bool | None = None
    problems: dict[str, str] = {}
    mode: Mode = "live"
    bundle: str | None = None
    revision: str | None = None
    software: str | None = None
    update: str | None = None
    order: str | None = None
    instance: Key | None = None
    last_seq: Seq = 0
    outbox: Outbox = Outbox()


class LiveProgress(_Message):
    cycle: Key | None = None
    serial: str | None = None
    procedure: str | None = None
    done: tuple[str, ...] = ()
    next: tuple[str, ...] = ()
    remaining: tuple[str, ...] = ()
    unseen: tuple[str, ...] = ()
    open: tuple[OpenMistake, ...] = ()
    advice: str | None = None
    showing: str | None = None


class Instructions(_Message):
    alarm_budget: float = Field(gt=0, lt=1)
    procedures: dict[str, list[StepInstruction]]


class Response(_Message):
    request: str | int | None
    ok: bool
    error: Text | None = None
    cycle: Key | None = None
