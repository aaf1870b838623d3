"""`prego-edge watch` and the examples, against the real daemon."""

import io
import json
import shutil
import sys
from pathlib import Path

import pytest
from rich.console import Console

from prego_edge.watch.dashboard import Dashboard
from tests.support.broker_fixtures import free_port, wait_until
from tests.support.colour_fixtures import STEPS, WITHOUT_WHEEL
from tests.support.daemon_fixtures import Mes
from tests.support.programs import edge, refusal

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_watch_and_the_python_example_show_a_mistake_and_its_verdict(
    daemon, mes, mosquitto, idle_clip, listen
):
    watch = [sys.executable, "-m", "prego_edge", "watch", mosquitto.url]
    lines, screen = listen(*watch), listen(*watch, FORCE_COLOR="1", TERM="xterm", COLUMNS="160")
    example = listen(sys.executable, EXAMPLES / "subscriber.py", "127.0.0.1", mosquitto.port)
    daemon(idle_clip).start()
    wait_until(lambda: "st1 checking" in lines() and "checking" in screen() and "connected" in example())
    mes.do("reset")
    cycle = mes.do("start", serial="SN-7")["cycle"]
    mes.steps(WITHOUT_WHEEL[0])
    wait_until(lambda: "SN-7: 1 done, 3 ahead, next: wheel" in lines())  # only the latest progress is sent
    mes.steps(*WITHOUT_WHEEL[1:])
    mes.do("end")
    message = mes.hears.wait_for("mistake", cycle=cycle)["message"]

    wait_until(lambda: "SN-7: fail" in lines() and "SN-7: fail" in screen() and "SN-7 fail" in example())
    assert "Last verdict" in screen()
    assert all(output().count(message) >= 1 for output in (lines, screen, example))


def test_watch_names_a_broker_that_is_not_there():
    port = free_port()
    assert f"127.0.0.1:{port}: Connection refused" in refusal(edge, "watch", f"mqtt://127.0.0.1:{port}")


def drawn(dashboard, height=24):
    console = Console(file=io.StringIO(), width=160)
    console.print(dashboard.picture(height))
    return console.file.getvalue()


def hear(dashboard, **payload):
    return dashboard.hear(f"prego/{payload['station']}/{payload['type']}", json.dumps(payload).encode())


def test_watch_shows_text_as_text_and_each_alert_once():
    dashboard, alert = Dashboard(), {"station": "a", "type": "mistake", "id": "1", "message": "[/red]\x1b[2J"}
    assert hear(dashboard, **alert) and not hear(dashboard, **alert)
    assert dashboard.hear("prego/a/command", b"\xff not JSON") is None
    assert drawn(dashboard).count("[/red] [2J") == 1


def test_watch_makes_room_for_the_station_in_trouble():
    dashboard = Dashboard()
    for number in range(200):
        hear(dashboard, station=f"st{number:03}", type="status", state="online", checking=True)
    hear(dashboard, station="st199", type="status", state="offline")
    assert "offline" in drawn(dashboard) and "180 more stations" in drawn(dashboard)


@pytest.mark.skipif(not shutil.which("node-red"), reason="needs node-red on the PATH")
@pytest.mark.parametrize("prefix", [None, "acme/plant1/prego"])
def test_the_node_red_flow_turns_a_barcode_into_a_light_and_a_verdict(
    daemon, mosquitto, idle_clip, listen, tmp_path, prefix
):
    mes, heard = Mes(mosquitto.subscribe(f"{prefix or 'prego'}/#")), []
    mes.hears.client.message_callback_add("factory/#", lambda _, __, message: heard.append(message))
    mes.hears.client.subscribe([("factory/st1/light", 1), ("factory/st1/result", 1)])
    flow = shutil.copy(EXAMPLES / "node-red.json", tmp_path)
    options = ["--userDir", tmp_path, "--port", free_port(), "-D", "uiHost=127.0.0.1", "--no-telemetry"]
    broker = {"MQTT_HOST": "127.0.0.1", "MQTT_PORT": str(mosquitto.port)}
    output = listen("node-red", *options, flow, **broker, **({"MQTT_TOPIC_PREFIX": prefix} if prefix else {}))
    station = daemon(idle_clip, mqtt={"topic_prefix": prefix or "prego"}).start()

    def wait_for_light(colour):
        lights = lambda: [message.payload for message in heard if message.topic.endswith("light")]  # noqa: E731
        wait_until(lambda: lights()[-1:] == [colour], explain=output)

    wait_for_light(b"green")
    for serial, steps, light in [("good", STEPS, b"green"), ("bad", WITHOUT_WHEEL, b"red")]:
        mes.hears.client.publish("factory/st1/barcode", f"{serial}\r\n", qos=1)
        mes.hears.wait_for("started", serial=serial)
        mes.steps(*steps)
        wait_for_light(light)
        mes.do("end")
    station.kill()
    wait_for_light(b"amber")

    results = [json.loads(message.payload) for message in heard if message.topic.endswith("result")]
    assert [(each["serial"], each["result"]) for each in results[-2:]] == [("good", "pass"), ("bad", "fail")]
