"""The console as a program: its history through kills and outages, and whom it lets in."""

import csv
import io
import json
import sqlite3
import subprocess
from contextlib import closing

from tests.support.broker_fixtures import wait_until
from tests.support.console_fixtures import Line

COMMANDS = "/api/stations/st1/commands"


def stored_ids(console):
    with closing(sqlite3.connect(console.folder / "console.sqlite")) as database:
        return sorted(name for (name,) in database.execute("SELECT id FROM events"))


def publish(mes, payloads):
    for each in payloads:
        mes.hears.client.publish(
            f"prego/{each['station']}/{each['type']}", json.dumps(each), 1
        ).wait_for_publish()


def test_what_the_broker_did_not_keep_is_fetched_from_the_station(console, daemon, mes, mosquitto):
    daemon().start()
    mes.wait_ready()
    mes.build("before")
    running = console().start()
    running.wait_for_unit("before", "pass")
    running.kill()
    mes.build("missed")
    mes.hears.wait_for("verdict", serial="missed")
    mosquitto.restart("persistence false")
    running.start().wait_for_unit("missed", "pass")
    wait_until(lambda: stored_ids(running) == sorted(each["id"] for each in mes.hears.events()))
    assert 'prego_verdicts_total{mode="live",result="pass",station="st1"} 2' in running.request("/metrics")[1]
    assert running.get("/api/units/unknown") is None


def test_the_broker_keeps_events_for_a_killed_console_and_rubbish_stops_nothing(console, mes):
    running, line = console().start().wait_connected(), Line()
    running.kill()
    mes.hears.client.publish("prego/st1/verdict", '{"type": "verdict"}', 1)
    publish(mes, sent := line.unit("=1+1") + line.unit("007", "fail", alarm="wheel"))
    running.start().wait_for_unit("007", "fail")
    assert stored_ids(running) == sorted(each["id"] for each in sent)
    rows = csv.DictReader(io.StringIO(running.request("/api/cycles.csv")[1]))
    assert {row["serial"]: row["result"] for row in rows} == {"'=1+1": "pass", "'007": "fail"}
    assert "/api/units/{serial}" in running.get("/api/openapi.json")["paths"]


def test_with_postgresql(console, mes, postgresql):
    running = console("--database", postgresql()).start().wait_connected()
    publish(mes, Line().unit("SN-1", "fail", alarm="wheel"))
    case = running.wait_for_unit("SN-1", "fail")["attempts"][0]["alarms"][0]["id"]
    for path in ("/", "/units", "/units/SN-1", "/review", f"/review/{case}", "/results", "/api/review.csv"):
        assert running.request(path)[0] == 200, path
    assert not (running.folder / "console.sqlite").exists()


def test_another_site_cannot_use_a_users_browser(console, daemon, mes):
    daemon().start()
    running = console().start()
    wait_until(lambda: [each for each in running.get("/api/stations") if each["bundle"]])
    pause = {"command": "pause"}
    for foreign in (
        {"Origin": "http://other.example"},
        {"Sec_Fetch_Site": "same-site"},
        {"Host": "other.example"},
    ):
        assert running.request(COMMANDS, pause, **foreign)[0] == 403
    assert running.request(COMMANDS, pause, Origin=running.url)[0] == 200
    assert running.request(COMMANDS, pause) == (409, '{"detail":"The station refuses: already paused"}')


def test_beyond_loopback_it_does_not_start_without_logins(console, mosquitto):
    command = console().command("--broker", mosquitto.url, "--host", "0.0.0.0")
    refused = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert refused.returncode == 1 and "--add-engineer" in refused.stderr
