"""Says how the station is: on MQTT, in the log, to systemd and aloud.

It runs on a thread of its own, so that a main loop that is stuck is reported too.
"""

import logging
import threading
import time
from collections import deque

from prego_edge.config import Config
from prego_edge.core.events import Progress
from prego_edge.daemon.diagnosis import add_problems, add_readings, delivery_problems
from prego_edge.daemon.event_log import EventLog
from prego_edge.daemon.orders import OrderFollower
from prego_edge.daemon.status import ProgressMessage, Reading, Status, offline_status
from prego_edge.system import board, clock
from prego_edge.system.sound import Speaker
from prego_edge.system.systemd import Notifier
from prego_edge.transport.envelope import Mode
from prego_edge.transport.session import MqttSession

# All in seconds.
TICK = 0.25
HEARTBEAT = 2.0
WARN_AFTER, WARN_EVERY = 3.0, 30.0
LOG_AGAIN_AFTER = 300.0

# These parts write their own log lines.
SELF_LOGGING = ("camera", "llm", "start")

log = logging.getLogger(__name__)


class Health:
    def __init__(
        self,
        config: Config,
        event_log: EventLog,
        mqtt: MqttSession,
        notifier: Notifier,
        speaker: Speaker | None,
        orders: OrderFollower | None,
    ) -> None:
        self._config, self._event_log, self._mqtt = config, event_log, mqtt
        self._notifier, self._speaker, self._orders = notifier, speaker, orders
        self._topics = config.topics
        self._began = time.monotonic()
        self._activity = "loading the bundle"
        self._readings: deque[Reading] = deque(maxlen=20)
        self._published: tuple[object, float] = None, 0.0
        self._journal = _Journal()
        self._next_warning: float | None = None
        self._closing = threading.Event()
        if event_log.earlier_mode != config.mode:
            self._show_progress(event_log.earlier_mode, Progress())
        self._thread = threading.Thread(target=self._keep_reporting, name="health", daemon=True)
        self._thread.start()

    def starting(self, activity: str) -> None:
        self._activity = activity

    @property
    def wants_reading(self) -> bool:
        return not self._readings or time.monotonic() - self._readings[-1].taken >= TICK

    def note(self, reading: Reading) -> None:
        last = self._readings[-1] if self._readings else None
        self._readings.append(reading)
        if not last or (last.progress, last.showing) != (reading.progress, reading.showing):
            self._show_progress(self._config.mode, reading.progress, reading.showing)

    def close(self) -> None:
        self._closing.set()
        self._thread.join()

    def _keep_reporting(self) -> None:
        while True:
            try:
                self._report(self._status())
            except Exception:
                self._journal.fault("the status could not be made")
            if self._closing.wait(TICK):
                return

    def _report(self, status: Status) -> None:
        gist = status.checking, status.paused, status.problems, status.picture, status.bundle, status.update
        if gist != self._published[0] or time.monotonic() - self._published[1] >= HEARTBEAT:
            self._published = gist, time.monotonic()
            status.temperature = board.temperature()
            self._mqtt.retain(self._topics.status, status.to_json())
            doing = "paused" if status.paused else "checking" if status.checking else "not checking"
            self._notifier.status("; ".join([doing, *status.problems.values()]))
        if status.camera:  # a start that fails says one line only
            self._journal.note(status.problems)
            self._warn_aloud(not status.checking and not status.paused and status.camera.state != "finished")

    def _warn_aloud(self, blind: bool) -> None:
        if not blind or not self._speaker:
            self._next_warning = None
        elif self._next_warning is None:
            self._next_warning = time.monotonic() + WARN_AFTER
        elif time.monotonic() >= self._next_warning:
            self._next_warning = time.monotonic() + WARN_EVERY
            self._speaker.play("not_checking")

    def _status(self) -> Status:
        status = Status(
            station=self._config.name,
            mode=self._config.mode,
            instance=self._mqtt.instance,
            last_seq=self._event_log.last_seq,
            uptime=round(time.monotonic() - self._began, 1),
            clock_synced=clock.synced(),
            outbox=self._event_log.outbox.status(),
            mqtt=self._mqtt.status(),
        )
        if readings := self._readings.copy():
            add_readings(status, readings)
        else:
            add_problems(status, {"start": self._activity})
        if self._orders:
            status.order, problem = self._orders.status()
            add_problems(status, {"updates": problem})
        self._mqtt.set_will(will := offline_status(self._config, status.bundle))
        status.update = will.update
        add_problems(status, delivery_problems(status, self._config.mqtt))
        sound = self._speaker.fault if self._speaker else None
        add_problems(status, {"storage": self._event_log.store.fault, "sound": sound})
        return status

    def _show_progress(self, topic_mode: Mode, progress: Progress, showing: str | None = None) -> None:
        config = self._config
        message = ProgressMessage(**dict(progress), station=config.name, mode=config.mode, showing=showing)
        self._mqtt.retain(self._topics.of("progress", topic_mode), message.to_json())


class _Journal:
    """Logs a problem when it begins and when it ends, and one that comes and goes only now and then."""

    def __init__(self) -> None:
        self._open: dict[str, str] = {}
        self._logged_at: dict[str, float] = {}

    def note(self, problems: dict[str, str]) -> None:
        for part, text in problems.items():
            if part not in SELF_LOGGING and self._open.get(part) != text and self._is_due(text):
                self._open[part] = text
                log.warning("%s", text)
        for part in self._open.keys() - problems.keys():
            # A camera that is down has no picture to find fault with, which is no recovery.
            if part != "picture" or "camera" not in problems:
                log.info("cleared: %s", self._open.pop(part))

    def fault(self, text: str) -> None:
        if self._is_due(text):
            log.exception("%s", text)

    def _is_due(self, text: str) -> bool:
        now = time.monotonic()
        self._logged_at = {each: at for each, at in self._logged_at.items() if now - at < LOG_AGAIN_AFTER}
        return self._logged_at.setdefault(text, now) == now
