"""The commands that a station takes, and the answer that each one gets."""

import time
import unicodedata
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import AwareDatetime, BeforeValidator, Field, StrictInt, StrictStr, TypeAdapter, ValidationError
from pydantic_core import from_json

from prego_edge.core.events import Value
from prego_edge.core.strict import StrictModel, first_problem
from prego_edge.errors import PregoError
from prego_edge.system import clock
from prego_edge.transport.envelope import Message

MAX_BYTES = 4096
MAX_ID = 128
STALE_AFTER = 10.0

RequestId = Annotated[StrictStr, Field(min_length=1, max_length=MAX_ID)] | StrictInt
_FRAMING = "".join(map(chr, range(0x21))) + "\x7f\N{NO-BREAK SPACE}\N{BYTE ORDER MARK}"


def _unframed(text: object) -> object:
    """A scanner wraps its code in CR LF, a tab, or STX and ETX. A GS1 code's separators inside it stay."""
    return unicodedata.normalize("NFC", text.strip(_FRAMING)) if isinstance(text, str) else text


Name = Annotated[str, Field(min_length=1, max_length=200), BeforeValidator(_unframed)]


@dataclass(frozen=True)
class Request:
    """A message on the command topic, not yet read."""

    payload: bytes
    retained: bool
    received: float


class _Command(StrictModel):
    id: RequestId = Field(description="the caller's own, new for each command; echoed as `request`")
    expires: AwareDatetime | None = Field(default=None, description="refuse the command after this time")


class Start(_Command):
    command: Literal["start"]
    serial: Name | None = None
    procedure: Name | None = None
    variant: Name | None = None


class Plain(_Command):
    command: Literal["end", "reset", "pause", "resume"]


class Dismiss(_Command):
    command: Literal["dismiss"]
    mistake: str = Field(description="the mistake event's `mistake`")
    reason: str = Field(min_length=1, max_length=1000)


class ReportStep(_Command):
    command: Literal["step"]
    step: Name
    ok: bool = Field(default=True, description="false if the tool has judged its work not-OK")
    values: dict[str, Value] = Field(default={}, description="measurements, such as a torque")


class Resend(_Command):
    command: Literal["resend"]
    first: int = Field(ge=0, lt=2**63, description="the `seq` of the first event to send again")
    last: int = Field(default=2**63 - 1, ge=0, lt=2**63, description="and of the last; by default the newest")


Command = Start | Plain | Dismiss | ReportStep | Resend
COMMAND: TypeAdapter[Command] = TypeAdapter(Annotated[Command, Field(discriminator="command")])
_REQUEST_ID: TypeAdapter[str | int] = TypeAdapter(RequestId)


class Response(Message):
    type: Literal["response"] = "response"
    request: str | int | None = Field(description="the command's `id`, or null if none could be read")
    ok: bool
    error: str | None = Field(default=None, description="why the command was refused, and changed nothing")
    cycle: str | None = Field(default=None, description="the cycle that the command acted on")
    resent: int | None = Field(default=None, description="for `resend`: how many of those events will come")
    repeated: bool = Field(default=False, description="this id came before, and this is the answer it got")


def parse(request: Request) -> Command:
    if request.retained:
        raise PregoError("a retained command is never obeyed; publish it without the retain flag")
    if len(request.payload) > MAX_BYTES:
        raise PregoError(f"over the limit of {MAX_BYTES} bytes")
    try:
        return COMMAND.validate_json(request.payload)
    except ValidationError as error:
        raise PregoError(_explain(error)) from None


def _explain(error: ValidationError) -> str:
    """Where a field may be of several types, pydantic's own words name its internals."""
    first = error.errors()[0]
    if first["type"] == "union_tag_not_found":
        return "command: required, but missing"
    if first["type"] == "union_tag_invalid":
        return f"unknown command '{first['ctx']['tag']}'; expected one of {first['ctx']['expected_tags']}"
    key, problem = first_problem(error)
    if key[1:-1] == ("id",):
        return f"{key[0]}.id: expected text of 1 to {MAX_ID} characters, or a whole number"
    if key[1:2] == ("values",) and len(key) > 2:
        return f"step.values.{key[2]}: expected a number, text, true, false or null"
    return problem


def check_in_time(command: Command, request: Request) -> None:
    if time.monotonic() - request.received > STALE_AFTER:
        raise PregoError(f"expired: the station was busy or cut off for more than {STALE_AFTER:g} s")
    if command.expires and not clock.plausible():
        raise PregoError("the station's clock is not set, so it cannot tell whether this has expired")
    if command.expires and command.expires < clock.now():
        raise PregoError(f"expired: the station's time is {clock.timestamp()}")


def request_id(request: Request) -> str | int | None:
    """The caller's id, as far as it can be read from a command that is malformed or cut off."""
    try:
        return _REQUEST_ID.validate_python(from_json(request.payload, allow_partial=True)["id"])
    except (ValueError, TypeError, KeyError):
        return None
