"""The daemon from end to end, on the colour bundle."""

import asyncio
import os
import threading

import pytest

from tests.support.broker_fixtures import Subscriber, free_port, is_listening, wait_until
from tests.support.colour_fixtures import STEPS
from tests.support.programs import edge, replay


def decided(events):
    return [{key: event[key] for key in event.keys() - {"id", "time", "station", "late"}} for event in events]


def test_the_smallest_config_gives_the_events_of_replay(tmp_path, colour_bundle, faulty_clip, mosquitto):
    config = tmp_path / "edge.yaml"
    config.write_text(
        "station: line1-st4\n"
        f"bundle: {colour_bundle}\n"
        f"camera: {{source: {os.path.relpath(faulty_clip, tmp_path)}}}\n"
        f'mqtt: {{url: "{mosquitto.url}"}}\n'
    )
    subscriber = mosquitto.subscribe()
    done = edge("run", "--config", config, env=os.environ | {"XDG_STATE_HOME": str(tmp_path)})

    subscriber.wait_for("status", state="offline")
    assert decided(subscriber.events()) == decided(replay(colour_bundle, faulty_clip))
    assert [event["type"] for event in subscriber.events()] == ["step", "step", "mistake", "step", "verdict"]
    assert all(topic == f"prego/line1-st4/{payload['type']}" for topic, payload, _ in subscriber.messages)
    assert subscriber.wait_for("status", checking=True)["mqtt"]["protocol"] == "5"
    assert "faulty: fail" in done.stderr
    assert (tmp_path / "prego" / "line1-st4").is_dir()


@pytest.fixture
def amqtt_ports():
    from amqtt.broker import Broker

    ports, stop = {kind: free_port() for kind in ("tcp", "ws")}, threading.Event()

    async def serve():
        anonymous = {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}}
        listeners = {kind: {"type": kind, "bind": f"127.0.0.1:{port}"} for kind, port in ports.items()}
        listeners["default"] = listeners.pop("tcp")
        await Broker({"listeners": listeners, "plugins": anonymous}).start()
        await asyncio.to_thread(stop.wait)

    threading.Thread(target=asyncio.run, args=(serve(),), daemon=True).start()
    wait_until(lambda: all(map(is_listening, ports.values())))
    yield ports
    stop.set()


@pytest.mark.parametrize("url", ["mqtt://127.0.0.1:{tcp}", "ws://127.0.0.1:{ws}/mqtt"])
def test_a_broker_without_mqtt_5_needs_no_setting_over_tcp_or_websockets(daemon, good_clip, amqtt_ports, url):
    subscriber = Subscriber(amqtt_ports["tcp"], "prego/#")
    daemon(good_clip, mqtt={"url": url.format(**amqtt_ports)}).start().wait()

    assert subscriber.wait_for("verdict")["result"] == "pass"
    assert tuple(event["step"] for event in subscriber.events("step")) == STEPS
    assert subscriber.wait_for("status", checking=True)["mqtt"]["protocol"] == "3.1.1"
    subscriber.close()
