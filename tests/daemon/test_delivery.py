"""Outbox and session against a real Mosquitto, a bad network and brokers that refuse."""

import time

import pytest

from prego_edge.errors import PregoError
from prego_edge.transport import archive, connection, delivery, outbox, session
from tests.support.broker_fixtures import free_port, wait_until
from tests.support.proxy import Proxy
from tests.support.sender import Sender


@pytest.fixture
def sender(tmp_path, mosquitto, monkeypatch):
    monkeypatch.setattr(delivery, "RETRY_REFUSED_IN", 0.3)
    monkeypatch.setattr(delivery, "RETRY_HUNG_UP_IN", 0.5)
    monkeypatch.setattr(session, "LONGEST_PAUSE", 0.2)
    made = []

    def make(**settings):
        made.append(
            Sender(tmp_path / f"sender-{len(made)}", **{"url": mosquitto.url, "max_rate": 10_000} | settings)
        )
        return made[-1]

    yield make
    for each in made:
        each.close()


@pytest.fixture
def proxy(mosquitto):
    proxy = Proxy(mosquitto.port)
    yield proxy
    proxy.close()


def arrived(subscriber, count, wanted=None):
    wait_until(lambda: len(subscriber.events(wanted)) >= count, explain=subscriber.events)
    return [event["seq"] for event in subscriber.events(wanted)]


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_events_keep_their_order_through_broker_restarts(sender, mosquitto, protocol):
    subscriber, station = mosquitto.subscribe(), sender(protocol=protocol)
    for _ in range(3):
        wait_until(lambda: station.mqtt.status().connected)
        station.send(*["step", "mistake", "verdict"] * 100)
        mosquitto.restart()
    assert arrived(subscriber, 900) == list(range(1, 901))
    station.wait_for(depth=0)


def test_an_event_that_waited_is_marked_late(sender, mosquitto, monkeypatch):
    subscriber, station = mosquitto.subscribe(), sender()
    monkeypatch.setattr(outbox, "LATE_AFTER", 0.2)
    mosquitto.stop()
    station.send("mistake")
    time.sleep(0.3)
    mosquitto.start()
    assert subscriber.wait_for("mistake")["late"] is True


def test_a_stalled_network_and_then_a_reset_lose_nothing(sender, mosquitto, proxy):
    subscriber, station = mosquitto.subscribe(), sender(url=proxy.url, keepalive=1)
    station.send("step")
    station.wait_for(depth=0)
    proxy.stalled = True
    station.send("step", "verdict")
    wait_until(lambda: not station.mqtt.status().connected)
    assert station.outbox.status().depth == 2
    proxy.resets_after_connack, proxy.stalled = 1, False

    assert arrived(subscriber, 3) == [1, 2, 3]
    assert proxy.resets_after_connack == 0
    assert station.mqtt.status().protocol == "5"


@pytest.mark.parametrize("method", ["_on_connect", "_on_publish", "publish"])
def test_an_exception_in_the_client_does_not_end_delivery(sender, mosquitto, monkeypatch, method):
    working, faults = getattr(connection.Connection, method), [RuntimeError("injected")]

    def raising_once(*arguments, **options):
        if faults:
            raise faults.pop()
        return working(*arguments, **options)

    monkeypatch.setattr(connection.Connection, method, raising_once)
    subscriber, station = mosquitto.subscribe(), sender()
    station.send("verdict")
    station.wait_for(depth=0)
    assert arrived(subscriber, 1) == [1] and not faults


def test_a_refused_topic_blocks_no_other_and_keeps_its_order(sender, mosquitto, tmp_path):
    rules = tmp_path / "acl"
    rules.write_text("topic readwrite prego/#\ntopic deny prego/st1/mistake\n")
    mosquitto.restart(f"acl_file {rules}")
    subscriber, station = mosquitto.subscribe(), sender()
    station.send(*["mistake"] * 30, "verdict")

    assert arrived(subscriber, 1) == [31]
    station.wait_for(depth=30, parked=30)
    assert station.mqtt.status().refused == {"prego/st1/mistake": "Not authorized"}

    rules.write_text("topic readwrite prego/#\n")
    mosquitto.restart()
    station.send("mistake")
    assert arrived(subscriber, 31, "mistake") == [*range(1, 31), 32]
    station.wait_for(depth=0)


@pytest.mark.parametrize(
    ("limit", "protocol"),
    [("max_packet_size", "5"), ("message_size_limit", "5"), ("max_packet_size", "3.1.1")],
)
def test_an_event_too_large_for_the_broker_is_parked_alone(sender, mosquitto, limit, protocol):
    mosquitto.restart(f"{limit} 2000")
    subscriber, station = mosquitto.subscribe(), sender(protocol=protocol)
    station.send("verdict", padding="x" * 3000)
    station.send("verdict", "step", "verdict")
    assert sorted(arrived(subscriber, 3)) == [2, 3, 4]
    station.wait_for(depth=1, parked=1)

    mosquitto.settings.pop()
    mosquitto.restart()
    assert arrived(subscriber, 3, "verdict") == [2, 4, 1]


def test_a_broker_that_hangs_up_on_a_topic_still_gets_the_others(sender, mosquitto, proxy):
    proxy.hangs_up_on = b"prego/st1/step"
    subscriber, station = mosquitto.subscribe(), sender(url=proxy.url)
    station.send(*["step"] * 40, "verdict")
    assert arrived(subscriber, 1) == [41]
    assert station.outbox.status().parked < 10

    proxy.hangs_up_on = None
    assert sorted(arrived(subscriber, 40, "step")) == list(range(1, 41))


def test_two_stations_given_one_client_id_both_deliver(sender, mosquitto):
    subscriber = mosquitto.subscribe()
    stations = [sender(name=name, client_id="cloned") for name in ("st1", "st2")]
    for _ in range(10):
        for station in stations:
            station.send("verdict", station=station.topics.station)
        time.sleep(0.1)

    arrived(subscriber, 20)
    for name in ("st1", "st2"):
        assert [event["seq"] for event in subscriber.events() if event["station"] == name] == list(
            range(1, 11)
        )
    for station in stations:
        assert "another device has the client_id cloned" in wait_until(
            lambda status=station.mqtt.status: "cloned" in (fault := status().fault or "") and fault
        )


@pytest.mark.parametrize(("login", "probes"), [({}, 1), ({"username": "st1"}, 0)])
def test_a_broker_that_takes_one_connection_a_second_is_reached(sender, proxy, login, probes):
    proxy.least_interval = 1
    station = sender(url=proxy.url, **login)
    station.send("verdict")
    station.wait_for(depth=0)
    assert station.mqtt.status().protocol == "5" and proxy.turned_away <= probes


def test_a_backlog_reaches_a_slow_subscriber_through_a_short_queue(sender, mosquitto):
    mosquitto.restart("max_queued_messages 300")
    subscriber = mosquitto.subscribe()
    note = subscriber.client.on_message
    subscriber.client.on_message = lambda *message: (time.sleep(0.001), note(*message))
    sender(max_rate=300).send(*["verdict"] * 1200)
    assert arrived(subscriber, 1200) == list(range(1, 1201))


def test_a_new_alert_passes_a_backlog_of_steps(sender, mosquitto, monkeypatch):
    monkeypatch.setattr(outbox, "LATE_AFTER", 0.2)
    subscriber, station = mosquitto.subscribe(), sender(max_rate=20)
    station.send("mistake", *["step"] * 2000, "mistake")
    time.sleep(0.3)
    station.send("mistake")
    assert arrived(subscriber, 3, "mistake") == [1, 2002, 2003]
    assert station.outbox.status().depth > 0


def test_events_that_wait_follow_a_new_prefix(mosquitto, tmp_path):
    before = Sender(tmp_path / "state", url=f"mqtt://127.0.0.1:{free_port()}", topic_prefix="old site")
    before.send("verdict")
    before.close()
    subscriber = mosquitto.subscribe("acme/prego/#")
    after = Sender(tmp_path / "state", url=mosquitto.url, topic_prefix="acme/prego/")
    assert arrived(subscriber, 1) == [1]
    after.close()


def test_the_archive_keeps_its_last_events_and_outlives_damage(sender, mosquitto):
    subscriber, station = mosquitto.subscribe(), sender(archive_limit=3)
    station.send(*["verdict"] * 5)
    station.wait_for(depth=0)
    with pytest.raises(PregoError, match="keeps no event from 1 to 2"):
        station.outbox.resend(1, 2)
    assert [station.outbox.resend(1, 4), station.outbox.resend(4, 9)] == [2, 2]
    station.send()
    wait_until(lambda: len(subscriber.messages) == 8)
    assert [(event["seq"], event["late"]) for _, event, _ in subscriber.messages[5:]] == [
        (seq, True) for seq in (3, 4, 5)
    ]
    station.wait_for(depth=0)
    station.outbox.close()
    (station.store.folder / archive.FILE).write_bytes(b"damaged" * 1000)
    with pytest.raises(PregoError, match="keeps no event"):
        station.outbox.resend(1, 9)
    station.send("verdict")
    station.wait_for(depth=0)
    assert station.outbox.resend(1, 9) == 1


def test_no_command_is_lost_while_the_will_is_renewed(sender, mosquitto, monkeypatch):
    monkeypatch.setattr(session, "WILL_STANDS_FOR", 0)
    subscriber, station = mosquitto.subscribe(), sender()
    station.send("step")
    station.wait_for(depth=0)
    for number in range(60):
        if number % 10 == 0:
            station.mqtt.set_will(session.Offline(station="st1", update=str(number)))
        subscriber.client.publish(station.topics.command, str(number), qos=1).wait_for_publish()
        time.sleep(0.002)
    heard = set()
    wait_until(
        lambda: (each := station.mqtt.next_request()) and (heard.add(each.payload) or len(heard) == 60)
    )
    assert mosquitto.log().count("as prego-st1-") > 3


def test_the_will_of_an_older_connection_does_not_stand(sender, mosquitto):
    subscriber, station = mosquitto.subscribe(), sender()
    station.mqtt.retain(station.topics.status, '{"type": "status", "state": "online"}')
    subscriber.wait_for("status", state="online")
    after = len(subscriber.messages)
    will = session.Offline(station="st1").model_dump_json(by_alias=True)
    subscriber.client.publish(station.topics.status, will, qos=1, retain=True)
    assert subscriber.wait_for("status", state="online", after=after)


def test_a_flood_of_commands_is_turned_away_with_answers(sender, mosquitto, monkeypatch):
    monkeypatch.setattr(session, "MAX_WAITING_COMMANDS", 5)
    subscriber, station = mosquitto.subscribe(), sender()
    station.send("step")
    station.wait_for(depth=0)
    for number in range(6):
        subscriber.client.publish(station.topics.command, f'{{"id": {number}, "command": "end"}}', qos=1)
    assert "busy" in subscriber.wait_for("response", request=5, ok=False)["error"]
    assert b'"id": 0' in station.mqtt.next_request().payload


def test_a_full_outbox_gives_up_steps_first_and_verdicts_last(sender, mosquitto):
    subscriber = mosquitto.subscribe()
    mosquitto.stop()
    station = sender(outbox_limit=4)
    station.send("verdict", "mistake", "paused", "step", "step")
    station.wait_for(depth=4, dropped=1)
    station.send("verdict", "verdict", "step")
    mosquitto.start()

    assert arrived(subscriber, 4) == [1, 2, 6, 7]
    station.wait_for(depth=0, dropped=4)


def test_state_is_not_queued_for_a_subscriber_that_is_away(sender, mosquitto):
    mosquitto.restart("max_queued_messages 5")
    away, present, station = mosquitto.subscribe(), mosquitto.subscribe(), sender()
    away.close()
    for number in range(30):
        station.mqtt.retain(station.topics.status, f'{{"type": "status", "uptime": {number}}}')
        present.wait_for("status", uptime=number)
    station.send("verdict")
    present.wait_for("verdict")
    away.client.reconnect()
    away.client.loop_start()
    assert arrived(away, 1) == [1]
