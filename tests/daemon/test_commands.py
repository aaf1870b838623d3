"""The contract, as an MES meets it. The camera sees an idle bench, and a tool reports the steps."""

import json
import re
import time
from itertools import takewhile
from pathlib import Path

import jsonschema
import pytest

from prego_edge.core.judge.boundaries import MIN_EXCHANGE_SECONDS
from prego_edge.daemon.schemas import schemas
from tests.support.broker_fixtures import Mosquitto
from tests.support.colour_fixtures import STEPS, WITHOUT_WHEEL
from tests.support.daemon_fixtures import DaemonProcess, Mes
from tests.support.programs import edge, refusal

COMMAND = "prego/st1/command"
SCHEMAS = schemas()


@pytest.fixture(scope="module")
def running(tmp_path_factory, colour_bundle, idle_clip):
    broker = Mosquitto(tmp_path_factory.mktemp("broker")).start()
    mes = Mes(broker.subscribe())
    mes.hears.client.publish(
        COMMAND, '{"id": "stale", "command": "pause"}', 1, retain=True
    ).wait_for_publish()
    daemon = DaemonProcess(tmp_path_factory.mktemp("daemon"), colour_bundle, broker.url, idle_clip).start()
    try:
        mes.hears.wait_for("status", checking=True)
        yield mes
        daemon.stop()
        mes.hears.wait_for("status", state="offline")
        assert_every_payload_fits_its_schema(mes.hears.messages)
    finally:
        daemon.kill()
        broker.close()


def assert_every_payload_fits_its_schema(messages):
    validators = {name: jsonschema.Draft202012Validator(schema) for name, schema in SCHEMAS.items()}
    for _, payload, _ in messages:
        validators[payload["type"]].validate(payload)
        assert payload["type"] == "status" or payload.keys() == SCHEMAS[payload["type"]]["properties"].keys()


@pytest.fixture
def mes(running):
    running.ask("reset")
    return running


def send(mes, payload, **options):
    after = len(mes.hears.messages)
    mes.hears.client.publish(COMMAND, payload, qos=1, **options)
    return mes.hears.wait_for("response", after=after)


def test_a_command_retained_before_the_start_is_not_obeyed(mes):
    assert "retained" in mes.hears.wait_for("response", request="stale")["error"]
    assert mes.wait_ready()["paused"] is False


@pytest.mark.parametrize(
    ("command", "error"),
    [
        ({"id": 1, "command": "Start"}, "unknown command 'Start'; expected one of 'start', 'end'"),
        ({"id": 1}, "command: required, but missing"),
        ({"id": 1.5, "command": "end"}, "end.id: expected text of 1 to 128 characters, or a whole number"),
        ({"id": "x" * 129, "command": "end"}, "end.id: expected text of 1 to 128 characters"),
        ({"command": "end"}, "end.id: required, but missing"),
    ],
)
def test_a_wrong_name_or_id_is_explained_in_plain_words(mes, command, error):
    assert send(mes, json.dumps(command))["error"].startswith(error)


def test_a_verdict_says_which_unit_was_judged_by_what(mes):
    verdict = mes.hears.wait_for("verdict", cycle=mes.build("SN 17/#+ü"))
    status = mes.wait_ready()

    assert (verdict["result"], verdict["reason"], verdict["serial"]) == ("pass", "complete", "SN 17/#+ü")
    assert (verdict["bundle"], verdict["revision"]) == (status["bundle"], status["revision"])
    assert (verdict["mode"], verdict["late"]) == ("live", False)


def test_progress_shows_what_is_done_and_what_is_next(mes):
    cycle = mes.do("start", serial="shown")["cycle"]
    mes.steps("base")
    progress = mes.hears.wait_for("progress", cycle=cycle, done=["base"])
    assert (progress["next"], progress["serial"]) == (["wheel"], "shown")


def spoil(mes, serial):
    cycle = mes.do("start", serial=serial)["cycle"]
    mes.steps(*WITHOUT_WHEEL)
    return cycle, mes.hears.wait_for("mistake", cycle=cycle)


def test_a_dismissal_is_an_event_and_clears_the_verdict(mes):
    cycle, mistake = spoil(mes, "dismissed")
    assert "no open mistake" in mes.ask("dismiss", mistake="other", reason="typo")["error"]
    mes.do("dismiss", mistake=mistake["mistake"], reason="the wheel is on")
    mes.do("end")

    assert mes.hears.wait_for("dismissed", cycle=cycle)["reason"] == "the wheel is on"
    verdict = mes.hears.wait_for("verdict", cycle=cycle)
    assert (verdict["result"], len(verdict["dismissed"])) == ("pass", 1)


def test_rework_resolves_a_mistake(mes):
    cycle, mistake = spoil(mes, "reworked")
    mes.steps("wheel", "cover", "label")
    mes.do("end")
    assert mes.hears.wait_for("resolved", cycle=cycle)["mistake"] == mistake["mistake"]
    assert mes.hears.wait_for("verdict", cycle=cycle)["result"] == "pass"


def test_a_reset_is_unverified_but_hides_no_mistake(mes):
    clean = mes.do("start", serial="reset")["cycle"]
    mes.do("reset")
    spoilt, _ = spoil(mes, "spoilt")
    mes.do("reset")
    assert mes.hears.wait_for("verdict", cycle=clean, reason="reset")["result"] == "unverified"
    assert mes.hears.wait_for("verdict", cycle=spoilt)["result"] == "fail"


def test_scanning_a_unit_again_goes_on_and_scanning_another_ends_it(mes):
    cycle = mes.do("start", serial="first")["cycle"]
    mes.steps("base")
    assert mes.do("start", serial="first")["cycle"] == cycle
    assert mes.do("start", serial="second")["cycle"] != cycle
    assert mes.hears.wait_for("verdict", cycle=cycle)["open"][0]["kind"] == "missing"


@pytest.mark.parametrize("framed", ["{}\r\n", "\x02{}\x03", " {}\t"])
def test_what_a_scanner_wraps_a_code_in_is_no_part_of_the_serial(mes, framed):
    serial = f"01\x1d21{len(framed)}{ord(framed[0])}"
    cycle = mes.do("start", serial=serial)["cycle"]
    assert mes.do("start", serial=framed.format(serial))["cycle"] == cycle
    assert mes.hears.wait_for("started", cycle=cycle)["serial"] == serial


def test_a_tool_says_not_ok_and_its_values_reach_the_events(mes):
    cycle = mes.do("start", serial="torqued")["cycle"]
    mes.do("step", step="base", ok=False, values={"torque_nm": 1.1, "program": "P7"})
    mes.do("step", step="base", values={"torque_nm": 2.4})
    assert mes.hears.wait_for("mistake", cycle=cycle)["kind"] == "not_ok"
    assert mes.hears.wait_for("tool", cycle=cycle, ok=False)["values"] == {"torque_nm": 1.1, "program": "P7"}
    assert mes.hears.wait_for("tool", cycle=cycle, ok=True)["serial"] == "torqued"
    assert mes.hears.wait_for("resolved", cycle=cycle)


def test_a_pause_stops_the_recognizer_and_leaves_steps_unseen(mes):
    cycle = mes.do("start", serial="paused")["cycle"]
    mes.steps("base")
    mes.do("pause")
    first, second = (mes.hears.next("status", paused=True, checking=False) for _ in range(2))
    mes.do("resume")
    mes.steps("cover", "label")
    mes.do("end")

    assert first["recognizer"]["frames"] == second["recognizer"]["frames"]
    verdict = mes.hears.wait_for("verdict", cycle=cycle)
    assert (verdict["result"], verdict["unseen"]) == ("unverified", ["wheel"])
    assert {"paused", "resumed"} <= {event["type"] for event in mes.hears.events() if event["cycle"] == cycle}


def test_a_repeated_command_gets_its_first_answer_and_changes_nothing(mes):
    mes.do("start", serial="one")
    first = mes.do("reset", id=41)
    cycle = mes.do("start", serial="two")["cycle"]
    again = mes.do("reset", id=41)

    assert (again["repeated"], again["cycle"]) == (True, first["cycle"])
    assert "another command" in mes.ask("end", id=41)["error"]
    assert mes.do("reset")["cycle"] == cycle


BAD = {
    "retained": ('{"id": "bad", "command": "reset"}', "retained"),
    "expired": ('{"id": "bad", "command": "reset", "expires": "2020-01-01T00:00:00Z"}', "expired"),
    "no time zone": ('{"id": "bad", "command": "reset", "expires": "2999-01-01T00:00:00"}', "timezone"),
    "cut off": ('{"id": "bad", "command": "reset"', "JSON"),
    "unknown command": ('{"id": "bad", "command": "reboot"}', "reboot"),
    "unknown key": ('{"id": "bad", "command": "start", "seriel": "1"}', "seriel: unknown key"),
    "no reason": ('{"id": "bad", "command": "dismiss", "mistake": "1"}', "reason: required"),
    "oversized": (json.dumps({"id": "bad", "command": "start", "serial": "x" * 1_000_000}), "4096 bytes"),
    "unknown step": ('{"id": "bad-step", "command": "step", "step": "weld"}', "weld"),
    "unknown variant": ('{"id": "bad-variant", "command": "start", "variant": "xl"}', "xl"),
    "nested value": (
        '{"id": "bad", "command": "step", "step": "base", "values": {"t": []}}',
        "values.t: expected",
    ),
    "no id": ('{"command": "reset"}', "id: required"),
    "not an object": ("[1]", "object"),
    "not text": (b"\xff\x00\xfe", "JSON"),
    "nested": ("[" * 4000, "JSON"),
}


@pytest.mark.parametrize("case", BAD)
def test_a_bad_command_is_answered_and_changes_nothing(mes, case):
    payload, cause = BAD[case]
    cycle = mes.do("start", serial=case)["cycle"]
    response = send(mes, payload, retain=case == "retained")
    mes.steps(*STEPS)
    mes.do("end")

    assert not response["ok"] and cause in response["error"]
    assert ("bad" in str(payload)) == str(response["request"]).startswith("bad")
    assert mes.hears.wait_for("verdict", cycle=cycle)["result"] == "pass"


def test_a_scan_that_is_refused_is_as_good_as_lost(daemon, mosquitto):
    refused = {"st1": {"variant": "none such"}, "st2": {"operator": "Kim"}}
    stations = {name: Mes(mosquitto.subscribe(), name) for name in refused}
    for name, station in stations.items():
        daemon(station=name).start()
        station.wait_ready()
        station.do("start", serial=f"{name}-1")
        station.steps(STEPS[0])
        assert not station.ask("start", serial=f"{name}-2", **refused[name])["ok"]
    time.sleep(MIN_EXCHANGE_SECONDS + 1)  # out of sight: these stations have no camera
    for name, station in stations.items():
        station.steps(*STEPS[1:])
        station.do("end")
        assert station.hears.wait_for("verdict", serial=f"{name}-1")["reason"] == "unit_unconfirmed"


def test_the_schemas_are_printed_and_the_manual_agrees_with_them():
    printed = json.loads(edge("schema").stdout)
    manual = (Path(__file__).parents[2] / "docs" / "mqtt.md").read_text()
    blocks = "".join(re.findall(r"```json\n(.*?)```", manual, re.DOTALL))
    samples = [json.loads(text) for text in re.split(r"\n(?=\{)", blocks)]
    envelope = dict(takewhile(lambda field: field[0] != "type", samples[0].items()))
    for sample in samples:
        kind = sample.get("type", "command")
        is_event = "seq" in printed[kind].get("properties", ())
        common = envelope if is_event else {key: envelope[key] for key in ("schema", "station", "time")}
        is_whole = kind == "command" or "schema" in sample
        jsonschema.validate(sample if is_whole else common | sample, printed[kind])

    assert {sample.get("type", "command") for sample in samples} == printed.keys()
    assert json.loads(edge("schema", "verdict").stdout) == printed["verdict"]
    assert "verdict" in refusal(edge, "schema", "verdikt")
