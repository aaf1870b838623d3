"""The real daemon in a plant that has its own topic tree, programs in C and subscribers that lag."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from prego_edge import __version__
from prego_edge.bundle import Bundle
from prego_edge.transport.topics import checked_prefix
from tests.support.broker_fixtures import wait_until
from tests.support.colour_fixtures import STEPS, write_colour_bundle
from tests.support.daemon_fixtures import Mes
from tests.support.programs import edge, export

EXAMPLES = Path(__file__).parents[2] / "examples"
PREFIX = "acme/plant 1/prego"


def test_every_program_follows_the_topic_prefix(daemon, mosquitto, listen, tmp_path):
    (tmp_path / "acl").write_text(f"topic readwrite {PREFIX}/#\n")
    mosquitto.restart(f"acl_file {tmp_path / 'acl'}")
    mes, station = Mes(mosquitto.subscribe(f"{PREFIX}/#")), daemon(mqtt={"topic_prefix": PREFIX}).start()
    watch = [sys.executable, "-m", "prego_edge", "watch"]
    example = [sys.executable, EXAMPLES / "subscriber.py", "127.0.0.1", mosquitto.port]
    outputs = [listen(*program, "--topic-prefix", PREFIX) for program in ([*watch, mosquitto.url], example)]
    outputs.append(listen(*watch, station.config))
    mes.wait_ready()
    wait_until(lambda: all(output() for output in outputs))
    mes.do("start", serial="SN-1")
    mes.steps(STEPS[0])
    wait_until(lambda: "SN-1: 1 done" in outputs[0]())  # only the latest progress is sent
    mes.steps(*STEPS[1:])
    mes.do("end")
    wait_until(lambda: all("SN-1 pass" in output().replace(":", "") for output in outputs))
    report = edge("doctor", "--config", station.config, check=False).stdout
    assert "it judges with bundle" in report
    assert f"read and write {PREFIX}/st1/#, and nothing else" in report


@pytest.mark.parametrize("prefix", ["", "a/+", "a/#", "a//b", "$SYS", "a\0", "a" * 201])
def test_a_prefix_that_is_no_topic_is_refused(prefix):
    with pytest.raises(ValueError, match="expected topic levels"):
        checked_prefix(prefix)


def test_delivered_events_are_sent_again_on_request_after_a_restart(daemon, mes):
    station = daemon().start()
    mes.wait_ready()
    verdict = mes.hears.wait_for("verdict", cycle=mes.build("SN-1"))
    station.stop()
    station.start()
    assert mes.wait_ready()["last_seq"] >= verdict["seq"]
    wanted = [event for event in mes.hears.events() if 2 <= event["seq"] <= verdict["seq"]]
    after = len(mes.hears.messages)
    assert mes.do("resend", first=2, last=verdict["seq"])["resent"] == len(wanted)
    mes.hears.wait_for("verdict", after=after)
    again = [event for _, event, _ in mes.hears.messages[after:] if "seq" in event]
    assert again == [event | {"late": True} for event in wanted]
    assert "keeps no event" in mes.ask("resend", first=verdict["seq"] + 10**9)["error"]


def test_the_status_and_the_will_name_software_bundle_and_update(
    daemon, mes, mosquitto, colour_bundle, tmp_path
):
    old, new = (
        Bundle.open(each) for each in (colour_bundle, write_colour_bundle(tmp_path / "new", STEPS[::-1]))
    )
    station = daemon().start()
    assert mes.wait_ready()["update"] is None
    mes.do("start", serial="SN-1")
    mes.steps(STEPS[0])
    assert edge("update", new.path, "--config", station.config, "--wait", 0, check=False).returncode == 75
    named = {"software": __version__, "bundle": old.hash, "update": new.hash}
    mes.hears.wait_for("status", state="online", **named)
    wait_until(lambda: mosquitto.log().count("as prego-st1-") >= 3)  # the probe, and one for each will
    station.kill()
    mes.hears.wait_for("status", state="offline", **named)


def test_doctor_says_which_bundle_judges_when_its_folder_was_replaced(daemon, mes, colour_bundle, tmp_path):
    old = Bundle.open(shutil.copytree(colour_bundle, tmp_path / "bundle"))
    station = daemon(bundle=old.path).start()
    mes.wait_ready()
    new = Bundle.open(write_colour_bundle(old.path, STEPS[::-1]))
    mes.hears.wait_for("status", bundle=old.hash, update=new.hash)
    report = edge("doctor", "--config", station.config, check=False).stdout
    assert f"changed to {new.hash}, but {old.hash} still judges" in report


@pytest.mark.parametrize(
    ("before", "after"), [(b"", b"\0"), (b"", b"\0\xa5 old}"), (b"\xef\xbb\xbf", b"\r\n")]
)
def test_a_command_as_c_or_windows_sends_it_is_obeyed(daemon, mes, before, after):
    daemon().start()
    mes.wait_ready()
    command = json.dumps({"id": 1, "command": "start", "serial": "SN-1"}).encode()
    mes.hears.client.publish("prego/st1/command", before + command + after, qos=1)
    assert mes.hears.wait_for("response", request=1)["ok"]


@pytest.mark.parametrize(("program", "name"), [(edge, "prego-edge"), (export, "prego-export")])
def test_both_programs_say_their_version(program, name):
    assert program("--version").stdout == f"{name} {__version__}\n"
