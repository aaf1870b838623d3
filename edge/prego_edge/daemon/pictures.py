"""A still for each step and a clip for each alarm. They are made on a thread, and never touch the disk."""

import base64
import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from functools import partial

from prego_edge.config import Config
from prego_edge.core.events import Event, MistakeEvent, PausedEvent, StepEvent
from prego_edge.daemon.loading import LoadedBundle
from prego_edge.transport.pictures import Picture, PictureKind, PictureSender, PictureSettings
from prego_edge.vision.closeup import CLIP_RATE, CloseUp, close_up
from prego_edge.vision.frames import Frame
from prego_edge.vision.perception import Perception
from prego_edge.vision.unit.locate import Sighting
from prego_edge.vision.video_writer import encoded_video

# All in seconds.
BEFORE, AFTER = 6.0, 1.5  # a clip, around its alarm
STILL_WITHIN = 2.0
TICK = 0.02

MAX_WAITING = 32  # frames and events

log = logging.getLogger(__name__)


class Pictures:
    """The main loop only hands things over. If the thread falls behind, the oldest of them are dropped."""

    def __init__(self, config: Config, settings: PictureSettings) -> None:
        self._station, self._settings = config.name, settings
        self._sender = PictureSender(config.broker, config.topics)
        self._tasks: deque[Callable[[], None]] = deque(maxlen=MAX_WAITING)
        self._bundles: deque[LoadedBundle] = deque(maxlen=1)
        self._recent: deque[tuple[float, CloseUp]] = deque()
        self._clips_due: deque[tuple[float, str]] = deque(maxlen=MAX_WAITING)
        self._sighting: Sighting | None = None
        self._paused_at = float("-inf")
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._work, name="pictures", daemon=True)
        self._thread.start()

    def announce(self, loaded: LoadedBundle) -> None:
        self._bundles.append(loaded)

    def see(self, frame: Frame, perception: Perception) -> None:
        # A head that is turned away from the work may be looking at people.
        if not perception.fault and (self._settings.stills or self._settings.clips):
            self._tasks.append(partial(self._keep, time.monotonic(), frame, perception.unit))

    def note(self, events: Iterable[Event]) -> None:
        for event in events:
            if isinstance(event, PausedEvent):
                self._paused_at = time.monotonic()
            elif isinstance(event, StepEvent | MistakeEvent):
                self._tasks.append(partial(self._illustrate, time.monotonic(), event))

    def close(self) -> None:
        self._closing.set()
        self._thread.join(5)

    def _work(self) -> None:
        is_last = False
        while not is_last:
            is_last = self._closing.is_set()
            try:
                self._sender.work(TICK)
                while self._bundles:
                    self._sender.retain(self._taught(self._bundles.popleft()))
                while self._tasks:
                    self._tasks.popleft()()
                while self._clips_due and (is_last or self._clips_due[0][0] + AFTER < time.monotonic()):
                    self._send_clip(*self._clips_due.popleft())
            except Exception:
                log.exception("a picture could not be made")
                self._closing.wait(1)
        self._sender.close()

    def _keep(self, at: float, frame: Frame, sighting: Sighting | None) -> None:
        self._sighting = sighting or self._sighting
        self._recent.append((at, close_up(frame.image, self._sighting, is_current=sighting is not None)))
        while self._recent[0][0] < at - BEFORE - AFTER:
            self._recent.popleft()

    def _since(self, start: float) -> list[tuple[float, CloseUp]]:
        """A pause withdraws all that was not yet sent."""
        return [(at, each) for at, each in self._recent if at > max(start, self._paused_at)]

    def _illustrate(self, at: float, event: StepEvent | MistakeEvent) -> None:
        latest_first = [each for _, each in reversed(self._since(at - STILL_WITHIN))]
        if isinstance(event, MistakeEvent) and self._settings.clips:
            self._clips_due.append((at, event.mistake))
        if not latest_first or not self._settings.stills:
            return
        best = max(latest_first, key=lambda each: each.unit is not None)
        if isinstance(event, StepEvent):
            self._sender.send(self._picture("step", f"{event.cycle}/{event.index}", best.jpeg()))
        else:
            self._sender.send(self._picture("alarm", event.mistake, best.jpeg(event.culprits)))

    def _send_clip(self, alarm_at: float, mistake: str) -> None:
        if alarm_at > self._paused_at and (kept := self._since(alarm_at - BEFORE)):
            frames = [Frame(each.image, at - kept[0][0]) for at, each in kept]
            self._sender.send(self._picture("clip", mistake, encoded_video(frames, CLIP_RATE)))

    def _taught(self, loaded: LoadedBundle) -> list[Picture]:
        bundle = loaded.bundle
        files = {step: f"steps/{number}.jpg" for number, step in enumerate(loaded.recognizer.spec.steps, 1)}
        return [
            self._picture("taught", f"{bundle.hash}/{step}", bundle.file(name).read_bytes())
            for step, name in files.items()
            if bundle.has(name)
        ]

    def _picture(self, kind: PictureKind, subject: str, content: bytes) -> Picture:
        days, data = self._settings.keep_days, base64.b64encode(content)
        return Picture(station=self._station, kind=kind, subject=subject, keep_days=days, data=data)
