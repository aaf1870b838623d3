"""The places on a unit, and which evidence each step is judged by."""

from typing import Literal, NamedTuple

from pydantic import Field

from prego_edge.core.strict import StrictModel

Content = Literal["empty", "done", "other"]


class Place(NamedTuple):
    """The spot that a step changes. A step that fits four screws has four, filled in any order."""

    step: str
    number: int = 0


class PartCheck(StrictModel):
    """A step that leaves a part. Under `both`, its motion is reliable too, and dates the step."""

    evidence: Literal["part", "both"]
    places: int = Field(default=1, ge=1)
    covered_by: tuple[str, ...] = ()  # steps whose parts hide it for good


class PartChecks(StrictModel):
    """For each procedure, its steps that leave a part. Every other step is known by its motion."""

    format: Literal[1] = 1
    procedures: dict[str, dict[str, PartCheck]] = Field(default_factory=dict)
