"""The daemon: look, obey, save, publish."""

import logging
import signal
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Protocol, TypeVar

from prego_edge.config import Config, ConfigError
from prego_edge.core.events import Event
from prego_edge.daemon.event_log import EventLog
from prego_edge.daemon.handler import CommandHandler
from prego_edge.daemon.health import Health
from prego_edge.daemon.instructions import instructions_of
from prego_edge.daemon.loading import Updater
from prego_edge.daemon.orders import OrderFollower
from prego_edge.daemon.station import Station
from prego_edge.daemon.status import offline_status
from prego_edge.errors import PregoError
from prego_edge.system.sound import Speaker
from prego_edge.system.systemd import Notifier
from prego_edge.transport.session import MqttSession
from prego_edge.transport.update_source import UpdateSource

COMMAND_TIME = 0.05  # seconds a pass, so that a flood of commands cannot starve the camera

log = logging.getLogger(__name__)


class _HasClose(Protocol):
    def close(self) -> None: ...


Closable = TypeVar("Closable", bound=_HasClose)


def run(config: Config) -> None:
    notifier = Notifier()
    with ExitStack() as stack:
        _on_stop_signal(sys.exit)
        with notifier.starting():
            daemon = Daemon(config, notifier, stack)
            _on_stop_signal(daemon.stop)
        stack.callback(notifier.stopping)
        daemon.run()
    if daemon.undelivered:
        log.warning("%d events wait in %s for the next start", daemon.undelivered, config.state_folder)


class Daemon:
    def __init__(self, config: Config, notifier: Notifier, stack: ExitStack) -> None:
        """Whatever is opened here is closed by `stack`."""

        def opened(part: Closable) -> Closable:
            stack.callback(part.close)
            return part

        _check_credentials(config)
        topics, audible = config.topics, config.mode == "live"
        self._notifier, self._topics, self._stopping = notifier, topics, False
        self._speaker = (
            opened(Speaker(config.sound, config.cache_folder)) if config.sound and audible else None
        )
        self._event_log = opened(EventLog(config))
        # The broker comes before the bundle: old events need not wait for an engine to be built.
        self._mqtt = opened(
            MqttSession(config.broker, topics, self._event_log.outbox, offline_status(config))
        )
        orders = opened(OrderFollower(config, config.updates)) if config.updates else None
        self._health = opened(Health(config, self._event_log, self._mqtt, notifier, self._speaker, orders))
        self._updater = Updater(config)
        loaded = self._updater.load(self._event_log.cycle_was_open, self._health.starting)
        self._station = opened(Station(config, loaded, self._event_log.units))
        self._handler = CommandHandler(
            config.name, self._station, self._event_log.store, self._event_log.outbox
        )
        self._pictures = None
        if config.pictures:
            from prego_edge.daemon.pictures import Pictures  # it brings OpenCV into this process

            self._pictures = opened(Pictures(config, config.pictures))
            self._station.on_frame = self._pictures.see
        self._take_up_work()
        log.info("%s is watching with bundle %s, in %s mode", config.name, loaded.bundle.hash, config.mode)

    def run(self) -> None:
        station = self._station
        try:
            while not self._stopping and not station.camera.finished:
                if not self._mqtt.hears_commands:
                    station.monitor.lose_commands()
                self._publish(station.look(), station.delay)
                self._serve_commands()
                self._take_update()
                self._notifier.made_progress()
        except PregoError:
            self._publish(station.interrupt())
            raise
        self._publish(station.end() if station.camera.finished else station.interrupt())
        self._wait_for_delivery()

    def stop(self) -> None:
        self._stopping = True

    @property
    def undelivered(self) -> int:
        return self._event_log.outbox.status().depth

    def _take_up_work(self) -> None:
        station, event_log = self._station, self._event_log
        event_log.recover(station.monitor, may_resume=not station.camera.is_file)
        self._announce_bundle()
        self._publish(station.begin())

    def _announce_bundle(self) -> None:
        loaded, topics = self._station.loaded, self._topics
        self._event_log.now_judging(loaded.bundle.hash, loaded.rules.revision)
        instructions = instructions_of(topics.station, loaded.bundle.hash, loaded.rules)
        self._mqtt.retain(topics.of("instructions"), instructions.to_json())
        if self._pictures:
            self._pictures.announce(loaded)

    def _publish(self, events: list[Event], age: float = 0.0) -> None:
        self._event_log.record(events, age)
        if news := self._event_log.commit(self._station.monitor):
            self._mqtt.wake()
        for sound in ("mistake", "reminder"):
            if self._speaker and any(event.type == sound for event in events):
                self._speaker.play(sound)
        if news or self._health.wants_reading:
            self._health.note(self._station.reading())
        if self._pictures:
            self._pictures.note(events)

    def _serve_commands(self) -> None:
        deadline = time.monotonic() + COMMAND_TIME
        while time.monotonic() < deadline and (request := self._mqtt.next_request()):
            response, events = self._handler.serve(request)
            self._publish(events)
            self._mqtt.respond(response.to_json())
            self._take_update()  # the next command may begin the next unit

    def _take_update(self) -> None:
        station = self._station
        if loaded := self._updater.poll(
            lambda: station.monitor.is_between_units and not station.camera.is_file
        ):
            # A complete unit gets its verdict from the bundle that watched it.
            self._publish(station.interrupt())
            station.switch_to(loaded)
            self._announce_bundle()
            self._publish([])
        self._event_log.record(self._updater.refusals())

    def _wait_for_delivery(self) -> None:
        """After a video file, until the broker has every event. Once stopped, the rest waits on disk."""
        while not self._stopping and self.undelivered:
            time.sleep(0.05)
            self._publish([])
            self._notifier.made_progress()


def _on_stop_signal(stop: Callable[[], None]) -> None:
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop())


def _check_credentials(config: Config) -> None:
    try:
        config.mqtt.password()
        config.mqtt.tls_context()
        if config.updates:
            UpdateSource(config.updates)
    except PregoError as error:
        raise ConfigError(str(error)) from None
