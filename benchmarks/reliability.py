"""`python -m benchmarks.reliability [crashes] [recovery] [fleet]`: is anything lost, and for how long?"""

import random
import re
import resource
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import contextmanager, suppress
from datetime import datetime
from itertools import pairwise

from benchmarks.harness import machine, show_limit
from benchmarks.rig import UNIT, rig
from tests.support.broker_fixtures import wait_until
from tests.support.colour_fixtures import STEPS
from tests.support.sender import Sender

EVENTS, FAULTS, STATIONS, VERDICTS_EACH = 10_000, 50, 200, 25


def crashes():
    """The daemon judges unit after unit, while it is killed and the broker is restarted, at random."""
    with rig() as bench:
        subscriber, daemon = bench.broker.subscribe(), bench.daemon()
        feeder, chance = bench.feeder(rate=200), random.Random(1)
        restarts = threading.Thread(target=_restart_often, args=(bench.broker, random.Random(2)))
        restarts.start()
        for _ in range(FAULTS):
            written = _last_seq(daemon)
            daemon.start(feeder)
            wait_until(lambda written=written: _last_seq(daemon) > written, explain=daemon.log)
            time.sleep(chance.uniform(0, 2))
            daemon.kill()
        daemon.start(feeder)
        restarts.join()
        wait_until(lambda: _last_seq(daemon) >= EVENTS, 600)
        bench.stop_file.touch()
        time.sleep(2)
        subscriber.next("status", lambda status: status.get("bundle") and not status["outbox"]["depth"])
        _report_crashes(subscriber, _last_seq(daemon))


def _restart_often(broker, chance):
    for _ in range(FAULTS):
        time.sleep(chance.uniform(0.5, 3))
        broker.stop()
        time.sleep(chance.uniform(0, 0.5))
        broker.start()


def _last_seq(daemon):
    return max((int(file.name.split(",")[1]) for file in daemon.state.glob("bookmark-*")), default=0)


def _report_crashes(subscriber, produced):
    events = subscriber.events()
    numbers = [event["seq"] for event in events]
    lost = len(set(range(1, produced + 1)) - set(numbers))
    disordered = sum(later <= earlier for earlier, later in pairwise(numbers))
    story = [(event["type"], event.get("step") or event["serial"]) for event in events]
    expected = [
        part
        for unit in map(str, range(produced // len(UNIT)))
        for part in [("started", unit), *(("step", step) for step in STEPS), ("verdict", unit)]
    ]
    repeats = sum("seq" in payload for _, payload, _ in subscriber.messages) - len(events)
    print(f"{produced} events across {FAULTS} broker restarts and {FAULTS} SIGKILLs")
    print(f"    {lost} lost, {disordered} out of order, {repeats} repeated under the same id")
    print(f"    every unit has its start, its steps and one verdict: {story == expected}")
    # A unit that a crash cut in two is not scanned again here, so it is unconfirmed.
    print(f"    reasons: {dict(Counter(event['reason'] for event in subscriber.events('verdict')))}")


def recovery():
    with rig() as bench:
        bench.film([("idle", 10)])
        subscriber = bench.broker.subscribe()
        bench.daemon(bench.camera.url).start()
        subscriber.wait_for("status", checking=True)

        def back_in_use(fail, mend, outage):
            fail()
            time.sleep(outage)
            mend()
            mended, now = time.monotonic(), time.time()
            subscriber.next("status", lambda status: _seconds(status["time"]) > now, checking=True)
            return time.monotonic() - mended

        broker, camera = bench.broker, bench.camera
        faults = {
            "A broker that was stopped": (broker.stop, broker.start),
            "A broker that hung": (_signal(broker, signal.SIGSTOP), _signal(broker, signal.SIGCONT)),
            "A camera that was off": (camera.stop, lambda: camera.start(bench.clip, copy=True)),
            "A camera that stalled": (camera.stall, camera.resume),
        }
        for name, (fail, mend) in faults.items():
            seconds = [back_in_use(fail, mend, outage) for outage in (4, 15)]
            show_limit(f"{name} is in use again (slowest: {max(seconds):.1f} s)", seconds, "s", 10)


def _signal(broker, number):
    return lambda: broker.process.send_signal(number)


def _seconds(timestamp):
    return datetime.fromisoformat(timestamp).timestamp()


def fleet():
    """Each station is the daemon's own store, outbox and MQTT session, with no camera."""
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with rig() as bench, _verdict_ids(bench) as verdict_ids:
        stations = [Sender(bench.folder / f"s{n}", f"s{n}", url=bench.broker.url) for n in range(STATIONS)]
        wait_until(lambda: all(station.mqtt.status().connected for station in stations))
        bench.broker.stop()
        for station in stations:
            station.send(*[*["step"] * len(STEPS), "verdict"] * VERDICTS_EACH)
        bench.broker.start()
        wait_until(lambda: not any(station.outbox.status().depth for station in stations), 300)
        with suppress(AssertionError):
            wait_until(lambda: len(verdict_ids()) == STATIONS * VERDICTS_EACH)
        print(f"{STATIONS} stations reconnect at once, each with {stations[0].seq} events waiting")
        print(f"    {len(verdict_ids())} of {STATIONS * VERDICTS_EACH} verdicts arrived")
        for station in stations:
            station.close()


@contextmanager
def _verdict_ids(bench):
    """Listens from another process: paho's own loop fails past 1,024 open descriptors."""
    output = bench.folder / "verdicts"
    options = f"-h 127.0.0.1 -p {bench.broker.port} -c -i mes -q 1 -t prego/+/verdict"
    with (
        output.open("w") as file,
        subprocess.Popen(["mosquitto_sub", *options.split()], stdout=file) as process,
    ):
        try:
            wait_until(lambda: " as mes " in bench.broker.log())
            yield lambda: set(re.findall(r'"id":"([^"]+)"', output.read_text()))
        finally:
            process.kill()


if __name__ == "__main__":
    trials = {trial.__name__: trial for trial in (crashes, recovery, fleet)}
    if not set(sys.argv[1:]) <= trials.keys():
        raise SystemExit(__doc__)
    print(machine())
    for name in sys.argv[1:] or trials:
        trials[name]()
