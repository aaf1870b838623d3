"""The two retained messages: a station's health, and where its work stands."""

from dataclasses import dataclass
from typing import Literal

from pydantic import Field

from prego_edge import __version__
from prego_edge.anticipate.model import LlmStatus
from prego_edge.bundle.updates import BundleSlot
from prego_edge.config import Config
from prego_edge.core.events import Progress
from prego_edge.transport.envelope import Message, Mode
from prego_edge.transport.outbox import OutboxStatus
from prego_edge.transport.session import MqttStatus, Offline
from prego_edge.vision.camera.capture import CameraStatus
from prego_edge.vision.inference.recognizer import RecognizerStatus


@dataclass(frozen=True)
class Reading:
    """How the station was at one pass of the main loop. Times are on the monotonic clock."""

    taken: float
    bundle: str
    revision: str
    progress: Progress
    showing: str | None
    picture: str | None
    camera: CameraStatus
    recognizer: RecognizerStatus
    llm: LlmStatus | None
    llm_fault: str | None
    delay: float
    inferred_at: float | None


class Status(Message):
    """A station's health."""

    type: Literal["status"] = "status"
    state: Literal["online"] = "online"
    checking: bool = Field(default=False, description="true only while frames are being judged")
    problems: dict[str, str] = Field(
        default={}, description="one sentence for each part that needs attention"
    )
    mode: Mode
    instance: str = Field(description="new at each start of the daemon")
    software: str = Field(default=__version__, description="PREGO's version")
    update: str | None = Field(default=None, description="hash of the bundle that waits to take over")
    order: str | None = Field(default=None, description="id of the last order taken from `updates`")
    last_seq: int = Field(default=0, description="the `seq` of the station's newest event")
    uptime: float
    clock_synced: bool
    temperature: float | None = Field(
        default=None, description="degrees Celsius, in the board's hottest zone"
    )
    outbox: OutboxStatus
    mqtt: MqttStatus
    # The rest is null while the station starts.
    paused: bool | None = None
    bundle: str | None = None
    revision: str | None = None
    picture: str | None = Field(
        default=None, description="ok, away, unfamiliar, turned, dark, covered, frozen or lost"
    )
    fps: float | None = Field(default=None, description="frames recognized a second")
    delay: float | None = Field(
        default=None, description="seconds from the last frame's capture to its decision"
    )
    inference_age: float | None = Field(
        default=None, description="seconds since the recognizer last answered"
    )
    camera: CameraStatus | None = None
    recognizer: RecognizerStatus | None = None
    llm: LlmStatus | None = None


def offline_status(config: Config, judging: str | None = None) -> Offline:
    """`judging` is the loaded bundle. Another one in its folder waits, for the next start."""
    current, wanted = BundleSlot(config.bundle, config.state_folder).hashes()
    bundle = judging or current
    return Offline(
        station=config.name, bundle=bundle, update=wanted or (None if current == bundle else current)
    )


class ProgressMessage(Progress, Message):
    """Where the work stands, for an operator's display."""

    type: Literal["progress"] = "progress"
    mode: Mode
    showing: str | None = Field(description="the step that the camera sees right now")
