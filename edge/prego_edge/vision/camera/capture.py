"""A station's camera: its settings, its status, and the one interface that every source has."""

from typing import Literal, Protocol

from pydantic import BaseModel, ConfigDict, Field, field_validator

from prego_edge.core.strict import StrictModel
from prego_edge.vision.camera.source import Source, parse_source
from prego_edge.vision.frames import Frame


class CameraSettings(StrictModel):
    model_config = ConfigDict(hide_input_in_errors=True)

    source: str = Field(repr=False, max_length=2048)
    # The mode asked of a USB or CSI camera.
    width: int = Field(default=1280, ge=16, le=8192)
    height: int = Field(default=720, ge=16, le=8192)
    fps: int = Field(default=30, ge=1, le=240)
    # Degrees clockwise that set a live camera's picture upright. A file says that itself.
    rotate: int = Field(default=0, ge=0, le=270, multiple_of=90)

    @field_validator("source")
    @classmethod
    def _is_understood(cls, source: str) -> str:
        parse_source(source)
        return source

    @property
    def parsed(self) -> Source:
        return parse_source(self.source)


class CameraStatus(BaseModel):
    source: str = Field(description="The device, the file, or the stream's host. Never a password.")
    state: Literal["connecting", "up", "down", "finished"]
    fault: str | None = Field(default=None, description="Why the camera is down.")
    decoder: Literal["file", "v4l2", "ffmpeg", "gstreamer"] | None = None
    size: tuple[int, int] | None = Field(
        default=None, description="Width and height as a live camera sends them."
    )
    frames: int = Field(default=0, description="Sampled frames received.")
    dropped: int = Field(
        default=0, description="Sampled frames that a newer one replaced before they were read."
    )
    damaged: int = Field(
        default=0, description="Sampled frames of a live camera left out for decoding errors."
    )
    outages: int = 0
    frame_age: float | None = Field(default=None, description="Seconds since the last frame.")


class Camera(Protocol):
    is_file: bool

    @property
    def finished(self) -> bool:
        """A file has played to its end. A live camera never finishes."""

    def read(self, timeout: float) -> Frame | None:
        """The newest sampled frame, or None if no new one came in `timeout` seconds. A file drops none."""

    def now(self) -> float:
        """Seconds into the source, on the clock of `Frame.at`."""

    def status(self) -> CameraStatus: ...

    def close(self) -> None: ...
