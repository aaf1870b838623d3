"""The real daemon with a real broker and RTSP camera on loopback, for the benchmarks that run one."""

import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil

from tests.support.broker_fixtures import Mosquitto
from tests.support.colour_fixtures import STEPS, write_colour_bundle, write_colour_clip
from tests.support.daemon_fixtures import DaemonProcess
from tests.support.stream_fixtures import RtspCamera

# Commands of one unit, in turn. Each causes one event.
UNIT = [{"command": "start"}, *({"command": "step", "step": step} for step in STEPS), {"command": "end"}]

# Hands the daemon commands without the broker, so that it goes on producing events through an outage.
# After a crash it starts again a few commands early, as a caller who missed the answers would.
_FEEDER = """
import json, os, time
from prego_edge.daemon.handler import CommandHandler
from prego_edge.transport.commands import Request
from prego_edge.transport.session import MqttSession

def commands(number):
    began, first = time.monotonic(), number
    while True:
        stopped = number % len({unit}) == 0 and (number >= {count} or os.path.exists({stop_file!r}))
        if stopped or number - first > {rate} * (time.monotonic() - began):
            yield None
            continue
        unit, place = divmod(number, len({unit}))
        command = {{"id": number, **{unit}[place], **({{"serial": str(unit)}} if place == 0 else {{}})}}
        yield Request(json.dumps(command).encode(), False, time.monotonic())
        number += 1

def open_handler(handler, name, station, store, *rest, open_handler=CommandHandler.__init__):
    open_handler(handler, name, station, store, *rest)
    feed = commands(max(0, max((int(key[8:]) for key in store.under("request/")), default=0) - 3))
    MqttSession.next_request = lambda _: next(feed)

CommandHandler.__init__ = open_handler
"""


class Rig:
    def __init__(self, folder, stack):
        self.folder, self._stack = folder, stack
        self.broker = Mosquitto(folder / "broker").start()
        stack.callback(self.broker.close)
        self.camera = RtspCamera(folder)
        stack.callback(self.camera.stop)
        self.bundle = write_colour_bundle(folder / "bundle")
        self.stop_file = folder / "stop-feeding"

    def daemon(self, source=None, **settings):
        folder, bundle = Path(tempfile.mkdtemp(dir=self.folder)), settings.pop("bundle", self.bundle)
        settings["mqtt"] = {"max_rate": 100_000} | settings.get(
            "mqtt", {}
        )  # the feeder packs a day into minutes
        daemon = DaemonProcess(folder, bundle, self.broker.url, source, **settings)
        self._stack.callback(daemon.kill)
        return daemon

    def film(self, scenes):
        """Serve `scenes` for ever, at 720p and 30 frames a second."""
        self.clip = write_colour_clip(self.folder / "film.mp4", scenes, 30, (1280, 720))
        self.camera.start(self.clip, copy=True)

    def feeder(self, count=10**9, rate=10**9):
        """For `DaemonProcess.start`: feed `count` commands, `rate` a second, or until `stop_file` exists."""
        return _FEEDER.format(unit=UNIT, count=count, rate=rate, stop_file=str(self.stop_file))


@contextmanager
def rig():
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        yield Rig(Path(folder), stack)


def usage(daemon):
    """Summed over the daemon and its children. Resident memory counts shared libraries in each."""
    total = dict.fromkeys(["MiB", "threads", "descriptors", "processes", "cpu"], 0)
    parent = psutil.Process(daemon.process.pid)
    for process in [parent, *parent.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            total["MiB"] += process.memory_info().rss / 2**20
            total["threads"] += process.num_threads()
            total["descriptors"] += process.num_fds()
            total["processes"] += 1
            total["cpu"] += sum(process.cpu_times()[:2])
    return total
