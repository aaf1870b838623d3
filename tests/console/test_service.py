"""The console as a program: its history through kills and outages, and whom it lets in."""

import csv
import io
import json
import sqlite3
import subprocess
from contextlib import closing

from prego_console.history.database import open_database
from prego_console.history.logins import Logins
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


def test_a_failing_database_keeps_no_verdict_from_the_floor_and_loses_none(console, mes):
    running, line = console().start().wait_connected(), Line()
    with closing(sqlite3.connect(running.folder / "console.sqlite")) as database:
        database.execute("ALTER TABLE events RENAME TO away")
        sent = [each for number in range(20) for each in line.unit(f"SN-{number}")]
        publish(mes, sent := sent + line.unit("last", "fail", alarm="wheel"))
        wait_until(lambda: [each["last_result"] for each in running.get("/api/stations")] == ["fail"])
        wait_until(lambda: "Events are waiting to be stored" in running.request("/")[1])
        database.execute("ALTER TABLE away RENAME TO events")
    wait_until(lambda: stored_ids(running) == sorted(each["id"] for each in sent))


def test_a_station_that_lost_its_state_unheard_is_fetched_from_its_first_event(console, daemon, mes):
    station, running = daemon().start(), console()
    mes.wait_ready()
    mes.build("old")
    running.start().wait_for_unit("old", "pass")
    running.kill()
    station.stop()
    (running.folder / "client-id").unlink()
    daemon().start()
    mes.wait_ready()
    mes.build("new")
    mes.build("newer")
    running.start().wait_for_unit("new", "pass")
    wait_until(lambda: stored_ids(running) == sorted(each["id"] for each in mes.hears.events()))


def test_over_tls_a_login_is_needed_and_guessing_is_slowed(console, tmp_path, monkeypatch):
    pem = tmp_path / "console.pem"
    request = (
        "openssl req -x509 -nodes -newkey rsa:2048 -subj /CN=console -addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run([*request.split(), "-keyout", tmp_path / "key.pem", "-out", pem], check=True)
    running = console("--logins", "--tls-cert", pem, "--tls-key", tmp_path / "key.pem")
    running.folder.mkdir()
    Logins(open_database(running.folder)).add("ola", "operator", "long enough")
    monkeypatch.setenv("SSL_CERT_FILE", str(pem))
    running.start().url = running.url.replace("http", "https")
    for path in ("/", "/live", "/units/A", "/api/stations", f"/pictures/{'0' * 32}.jpg", "/metrics"):
        assert running.request(path)[0] == 401, path
    assert running.request("/api/stations", login=("ola", "long enough")) == (200, "[]")
    assert running.request("/api/review/x", {"mark": "false"}, "PUT", ("ola", "long enough"))[0] == 403
    assert {running.request("/", login=("ola", "mistyped"))[0] for _ in range(22)} == {401, 429}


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
