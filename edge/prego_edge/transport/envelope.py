"""The envelope of every event: format version, identity, order, sender and time."""

import os
from dataclasses import dataclass
from typing import Any, Final, Literal

from pydantic import BaseModel, Field

from prego_edge.core.events import Event
from prego_edge.system import clock

SCHEMA: Final = 1

Mode = Literal["live", "shadow"]


class Message(BaseModel):
    """What every payload starts with."""

    version: Literal[1] = Field(default=SCHEMA, serialization_alias="schema", description="format version")
    station: str
    time: str = Field(default_factory=clock.timestamp, json_schema_extra={"format": "date-time"})

    def to_json(self) -> str:
        return self.model_dump_json(by_alias=True)


class Envelope(Message):
    id: str = Field(description="unique, and the same on every delivery of the event")
    seq: int = Field(description="counts the station's events, across restarts")
    clock_synced: bool = Field(description="false if no time service vouches for `time`")
    mode: Mode
    bundle: str | None = Field(description="hash of the bundle that judged")
    late: bool = Field(default=False, description="delivered too late to alert anyone")


@dataclass
class Stamper:
    station: str
    seq: int = 0
    mode: Mode = "live"
    bundle: str | None = None
    revision: str | None = None

    def stamp(self, event: Event, age: float = 0.0) -> dict[str, Any]:
        """The event in its `Envelope`, as published. `age` is how long ago its frame was captured."""
        self.seq += 1
        return {
            "schema": SCHEMA,
            "station": self.station,
            "time": clock.timestamp(age),
            "id": _random_uuid(),
            "seq": self.seq,
            "clock_synced": clock.synced(),
            "mode": self.mode,
            "bundle": self.bundle,
            "late": False,
            **event.model_dump(mode="json"),
            "revision": event.revision or self.revision,
        }


def _random_uuid() -> str:
    """Version 4, in a third of the time that `str(uuid.uuid4())` takes."""
    digits = os.urandom(16).hex()
    return f"{digits[:8]}-{digits[8:12]}-4{digits[13:16]}-8{digits[17:20]}-{digits[20:]}"
