"""The config's `pictures:` block, the picture message, and the connection that carries it."""

import logging
import time
import uuid
from typing import Literal

from pydantic import Base64Bytes, Field

from prego_edge.core.strict import StrictModel
from prego_edge.errors import PregoError
from prego_edge.system.secrets import mask
from prego_edge.transport.connection import Ack, Connection, connect
from prego_edge.transport.envelope import Message
from prego_edge.transport.settings import MqttSettings
from prego_edge.transport.topics import Topics

MAX_DAYS = 3660
MAX_UNSENT = 8
RETRY_IN, FAREWELL_TIME = 3.0, 1.0

PictureKind = Literal["step", "alarm", "clip", "taught"]

log = logging.getLogger(__name__)


class PictureSettings(StrictModel):
    keep_days: float = Field(default=14, gt=0, le=MAX_DAYS)
    stills: bool = True
    clips: bool = True


class Picture(Message):
    """A still or a clip. A station sends none unless its config has `pictures`."""

    type: Literal["picture"] = "picture"
    kind: PictureKind
    subject: str = Field(description="step: CYCLE/INDEX; alarm and clip: the mistake; taught: BUNDLE/STEP")
    keep_days: float = Field(gt=0, le=MAX_DAYS, description="after which every copy is to be deleted")
    data: Base64Bytes = Field(description="MP4 for a clip, and otherwise JPEG")


class PictureSender:
    """No event waits behind a picture, since it has its own connection. At QoS 0, no broker queues one.

    A picture that cannot go at once is dropped.
    """

    def __init__(self, settings: MqttSettings, topics: Topics) -> None:
        self._settings, self._topics = settings, topics
        self._client_id = (
            f"{settings.client_id or f'prego-{topics.station}-{uuid.uuid4().hex[:12]}'}-pictures"
        )
        self._connection: Connection | None = None
        self._taught: list[Picture] = []
        self._unsent: set[int] = set()
        self._retry_at = 0.0
        self._is_failing = False

    def send(self, picture: Picture) -> None:
        if len(self._unsent) < MAX_UNSENT:
            self._publish(picture.kind, picture)

    def retain(self, taught: list[Picture]) -> None:
        """Publish a bundle's taught pictures, now and after every reconnect."""
        self._taught = taught
        for number, picture in enumerate(taught, 1):
            self._publish(f"taught/{number}", picture, retain=True)

    def work(self, seconds: float) -> None:
        """Keep the connection going for up to that long."""
        try:
            if not self._connection and time.monotonic() >= self._retry_at:
                self._connection, self._is_failing = connect(self._settings, self._client_id), False
                self.retain(self._taught)
            if self._connection:
                self._unsent -= {ack.mid for ack in self._connection.receive(seconds) if isinstance(ack, Ack)}
            else:
                time.sleep(seconds)
        except (OSError, PregoError) as error:
            if not self._is_failing:
                log.warning("pictures are not being sent: %s", mask(str(error)))
            if self._connection:
                self._connection.close()
            self._connection, self._unsent, self._is_failing = None, set(), True
            self._retry_at = time.monotonic() + RETRY_IN

    def close(self) -> None:
        deadline = time.monotonic() + FAREWELL_TIME
        while self._unsent and time.monotonic() < deadline:
            self.work(0.05)
        if self._connection:
            self._connection.close(politely=True)

    def _publish(self, levels: str, picture: Picture, *, retain: bool = False) -> None:
        topic, payload = self._topics.of(f"pictures/{levels}"), picture.to_json()
        if self._connection and self._connection.fits(topic, payload):
            self._unsent.add(self._connection.publish(topic, payload, retain=retain, qos=0))
