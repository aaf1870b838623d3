"""`python -m benchmarks.console [pages|delay|kills]...`: the console at a plant's size, live, and killed."""

import json
import random
import shutil
import sqlite3
import statistics
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, closing, contextmanager
from datetime import datetime, timedelta, timezone
from itertools import pairwise
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks.harness import machine, show_limit
from prego_console.history import tables
from prego_console.history.database import FILE, open_database
from prego_console.history.recorder import Recorder
from tests.support.broker_fixtures import Mosquitto, wait_until
from tests.support.colour_fixtures import STEPS, write_colour_bundle
from tests.support.console_fixtures import TABLET, ColourCamera, ConsoleProcess, Line, store
from tests.support.daemon_fixtures import DaemonProcess, Mes

STATIONS, DAYS, UNITS_A_DAY = 200, 30, 83
UNITS_TIMED, KILLS = 100, 20
NOTE_HEADLINES = """
window.shown = {};
new MutationObserver(() => {
  const key = ["aside h2", "#stage h2"].map((each) => document.querySelector(each)?.textContent).join("/");
  requestAnimationFrame(() => (shown[key] ??= Date.now()));
}).observe(document.getElementById("live"), { childList: true, characterData: true, subtree: true });
"""


def pages(folder, broker, console):
    """The broker carries 200 stations' heartbeats meanwhile."""
    print(f"{_fill(console.folder):,} events of {STATIONS} stations", flush=True)
    with _heartbeats(broker):
        console.start()
        wait_until(lambda: all(each["state"] == "checking" for each in console.get("/api/stations")))
        unit = console.get("/api/units/b7-faulty")
        paths = "/ /stations/b7 /units /units?serial=b7-1 /units/b7-faulty /api/units/b7-faulty /review"
        paths += f" /review/{unit['attempts'][0]['alarms'][0]['id']} /results /results?station=b7"
        for path in [*paths.split(), "/results?product=cart", "/metrics"]:
            times = []
            for _ in range(11):
                began = time.perf_counter()
                assert console.request(path)[0] == 200, path
                times.append(1000 * (time.perf_counter() - began))
            show_limit(path, times, "ms", 300)


def delay(folder, broker, console):
    """From the `time` of a step's event to the frame in which Chromium draws the next step."""
    with _station(folder, broker) as mes, _heartbeats(broker), sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(viewport=TABLET)
        tab.goto(f"{console.start().url}/stations/st1")
        tab.wait_for_selector("#stage.ready")
        tab.evaluate(NOTE_HEADLINES)
        for number in range(UNITS_TIMED):
            mes.do("start", serial=f"SN-{number}")
            for step in STEPS:
                time.sleep(0.25)
                mes.steps(step)
        shown = tab.evaluate("shown")
    after = dict(pairwise(STEPS))
    delays = [
        shown.get(f"{each['serial']}/{after[each['step']]}", float("inf"))
        - 1000 * datetime.fromisoformat(each["time"]).timestamp()
        for each in mes.hears.events("step")
        if each["step"] in after
    ]
    print(f"{len(delays)} steps, with a median of {statistics.median(delays):.0f} ms")
    show_limit("99th percentile", [sorted(delays)[int(0.99 * len(delays)) - 1]], "ms", 150)


def kills(folder, broker, console):
    """A real station works throughout. At every fifth kill, the broker forgets what it had kept, too."""
    chance, done = random.Random(0), threading.Event()

    def work():
        while not done.wait(0.05):
            mes.build(f"SN-{chance.random()}")

    with _station(folder, broker) as mes:
        (worker := threading.Thread(target=work)).start()
        for number in range(KILLS):
            console.start()
            time.sleep(chance.uniform(0.2, 2))
            console.kill()
            if number % 5 == 4:
                (console.folder / "client-id").unlink()
        done.set()
        worker.join()
        newest = mes.hears.next("status", lambda status: status["station"] == "st1")["last_seq"]
        console.start()
        with closing(sqlite3.connect(console.folder / FILE)) as database:
            wait_until(lambda: database.execute("SELECT count(*) FROM events").fetchone()[0] >= newest, 600)
            stored = sorted(name for (name,) in database.execute("SELECT id FROM events"))
        assert stored == sorted(each["id"] for each in mes.hears.events())
        counted = sum(console.get("/api/results")["verdicts"].values())
        assert counted == len(mes.hears.events("verdict"))
    print(f"{KILLS} SIGKILLs: all {newest:,} events are stored once, and {counted:,} verdicts counted once")


@contextmanager
def _station(folder, broker):
    mes = Mes(broker.subscribe("prego/st1/#"))
    with closing(ColourCamera()) as camera:
        daemon = DaemonProcess(
            folder / "daemon", write_colour_bundle(folder / "bundle"), broker.url, camera.url
        )
        try:
            daemon.start()
            mes.hears.wait_for("status", checking=True)
            yield mes
        finally:
            daemon.kill()


@contextmanager
def _heartbeats(broker):
    client, done = broker.subscribe("nothing").client, threading.Event()
    status = json.dumps({"state": "online", "checking": True, "bundle": "2166432bc73d5bf1"})

    def beat():
        number = 0
        while not done.wait(2 / STATIONS):
            client.publish(f"prego/b{(number := number + 1) % STATIONS}/status", status)

    threading.Thread(target=beat, daemon=True).start()
    try:
        yield
    finally:
        done.set()


def _fill(folder):
    """One station's month goes through the recorder, and its rows are then copied for the others."""
    folder.mkdir()
    engine, line, chance = open_database(folder), Line("b0"), random.Random(0)
    recorder = Recorder(engine)
    for day in reversed(range(DAYS)):
        made = []
        for number in range(UNITS_A_DAY):
            line.time = datetime.now(timezone.utc) - timedelta(day, 60 * (UNITS_A_DAY - number))
            result = chance.choices(["pass", "fail", "unverified"], [92, 5, 3])[0]
            alarm = f"step-{chance.randrange(8)}" if result == "fail" or chance.random() < 0.03 else None
            seconds = [chance.lognormvariate(1.5 + step / 5, 0.3) for step in range(8)]
            product = ("cart", "crane", "lamp")[number % 3]
            made += line.unit(f"b0-{day}-{number}", result, alarm=alarm, seconds=seconds, procedure=product)
        store(recorder, made)
    store(recorder, line.unit("b0-faulty", "fail", alarm="step-1"))
    engine.dispose()
    with closing(sqlite3.connect(folder / FILE)) as database:
        database.executescript(
            "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -2000000"
        )
        copied = {
            "station": ":name",
            "name": ":name",
            "id": ":name || id",
            "verdict": ":name || verdict",
            "serial": "replace(serial, 'b0', :name)",
            "payload": """replace(replace(payload, '"b0', '"' || :name), '"id": "', '"id": "' || :name)""",
        }
        for table in (
            tables.events,
            tables.serials,
            tables.verdicts,
            tables.cases,
            tables.tallies,
            tables.stations,
        ):
            whose = "name" if table is tables.stations else "station"
            database.execute(f"CREATE TEMP TABLE own AS SELECT * FROM {table.name} WHERE {whose} = 'b0'")
            values = ", ".join(copied.get(column.name, column.name) for column in table.c)
            names = [{"name": f"b{number}"} for number in range(1, STATIONS)]
            database.executemany(f"INSERT INTO {table.name} SELECT {values} FROM own", names)
            database.execute("DROP TABLE own")
        database.execute("UPDATE tallies SET total = total * ? WHERE station = ''", [STATIONS])
        database.commit()
        return database.execute("SELECT count(*) FROM events").fetchone()[0]


if __name__ == "__main__":
    print(machine())
    for name in sys.argv[1:] or ["pages", "delay", "kills"]:
        with ExitStack() as stack:
            scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            mosquitto = stack.enter_context(closing(Mosquitto(scratch / "broker").start()))
            stack.callback((process := ConsoleProcess(scratch, mosquitto.url)).kill)
            {"pages": pages, "delay": delay, "kills": kills}[name](scratch, mosquitto, process)
