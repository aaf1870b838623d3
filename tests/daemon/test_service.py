"""The daemon as a service: systemd's notifications, the journal, sounds, modes and updates."""

import io
import itertools
import os
import subprocess
import sys
import wave
from contextlib import closing

import numpy as np
import pytest

from prego_edge.bundle import Bundle, seal
from prego_edge.bundle.updates import BundleSlot
from tests.support import mjpeg
from tests.support.broker_fixtures import wait_until
from tests.support.colour_fixtures import COLOURS, STEPS, write_colour_bundle
from tests.support.notify import NotifySocket

SLOW_LOADER = """
import os, time
from prego_edge.daemon import loading
def load_slowly(bundle, settings, cache, on_progress, load=loading.load_recognizer):
    on_progress("building the engine")
    while not os.path.exists({gate!r}):
        time.sleep(0.05)
    return load(bundle, settings, cache)
loading.load_recognizer = load_slowly
"""
JAMMING_RECOGNIZER = """
import os, time
from prego_edge.vision.inference.recognizer import Recognizer
def recognize(self, frame, recognize=Recognizer.recognize):
    while os.path.exists({gate!r}):
        time.sleep(0.05)
    return recognize(self, frame)
Recognizer.recognize = recognize
"""


def test_a_slow_start_is_extended_and_ready_comes_once_after_it(daemon, mes, tmp_path):
    notify, gate = NotifySocket(), tmp_path / "gate"
    station = daemon().start(SLOW_LOADER.format(gate=str(gate)), notify.environment())
    wait_until(lambda: len(notify.times("EXTEND_TIMEOUT_USEC=30000000")) >= 3)
    wait_until(lambda: notify.times("STATUS=not checking; building the engine"))
    mes.hears.wait_for("status", checking=False, problems={"start": "building the engine"})
    assert not notify.times("READY") and not notify.times("WATCHDOG")

    gate.touch()
    wait_until(lambda: notify.times("WATCHDOG=1"))
    station.stop()
    wait_until(lambda: notify.times("STOPPING=1"))
    [ready] = notify.times("READY=1")
    assert max(notify.times("EXTEND")) <= ready


def test_a_stop_during_the_start_is_a_clean_one(daemon, mes, tmp_path):
    station = daemon().start(SLOW_LOADER.format(gate=str(tmp_path / "gate")))
    mes.hears.wait_for("status", problems={"start": "building the engine"})
    station.stop()
    assert mes.hears.wait_for("status", state="offline")


def test_the_watchdog_is_fed_without_camera_and_broker(daemon, mosquitto):
    mosquitto.stop()
    notify = NotifySocket()
    station = daemon().start(env=notify.environment(watchdog=1))
    wait_until(lambda: "broker" in station.log() and "camera" in station.log())
    pings = len(notify.times("WATCHDOG=1"))
    wait_until(lambda: len(notify.times("WATCHDOG=1")) >= pings + 4)


def test_a_stuck_recognizer_starves_the_watchdog_and_shows_in_the_status(daemon, mes, idle_clip, tmp_path):
    notify, gate = NotifySocket(), tmp_path / "gate"
    daemon(idle_clip).start(JAMMING_RECOGNIZER.format(gate=str(gate)), notify.environment(watchdog=1))
    mes.hears.wait_for("status", checking=True)
    gate.touch()
    stuck = mes.hears.next("status", lambda status: "loop" in status["problems"], checking=False)
    pings = len(notify.times("WATCHDOG=1"))

    assert mes.hears.next("status")["inference_age"] > stuck["inference_age"] >= 2.5
    assert len(notify.times("WATCHDOG=1")) == pings
    gate.unlink()
    wait_until(lambda: len(notify.times("WATCHDOG=1")) > pings)


def test_journal_lines_have_a_priority_and_no_time(tmp_path):
    program = "from prego_edge.system.systemd import *; log_to_stderr(); logging.warning('two\\nlines')"
    with (tmp_path / "journal").open("w") as journal:
        stream = os.fstat(journal.fileno())
        environment = os.environ | {"JOURNAL_STREAM": f"{stream.st_dev}:{stream.st_ino}"}
        subprocess.run([sys.executable, "-c", program], stderr=journal, env=environment, check=True)
    assert (tmp_path / "journal").read_text() == "<4>two\\nlines\n"


@pytest.fixture
def played(tmp_path):
    """A folder into which the configured player copies each sound, for want of a loudspeaker."""
    folder = tmp_path / "played"
    folder.mkdir()
    return folder


def test_the_operator_hears_mistakes_and_blindness_without_a_broker(daemon, mosquitto, faulty_clip, played):
    mosquitto.stop()
    sound = {"player": f"cp -t {played}"}
    watching = daemon(faulty_clip, sound=sound).start()
    wait_until(lambda: "faulty: fail" in watching.log())
    watching.stop()
    assert [file.name for file in played.iterdir()] == ["mistake.wav"]
    with wave.open(str(played / "mistake.wav")) as tone:
        assert any(tone.readframes(1000))

    daemon(sound=sound).start()
    wait_until((played / "not_checking.wav").exists)


def test_a_player_that_fails_shows_in_the_status(daemon, mes, faulty_clip):
    daemon(faulty_clip, sound={"player": "no-such-player"}).start().wait()
    assert mes.hears.wait_for(
        "status", lambda status: "no-such-player" in status["problems"].get("sound", "")
    )


def test_shadow_mode_judges_everything_and_alerts_nobody(daemon, mes, faulty_clip, played):
    station = daemon().start()
    mes.wait_ready()
    live_cycle = mes.do("start")["cycle"]
    station.kill()
    mes.hears.wait_for("status", state="offline")
    station.settings |= {
        "mode": "shadow",
        "camera": {"source": faulty_clip},
        "sound": {"player": f"cp -t {played}"},
    }
    station.start().wait()

    assert mes.hears.wait_for("verdict", cycle="faulty")["result"] == "fail"
    assert mes.hears.wait_for("verdict", cycle=live_cycle, mode="live")["result"] == "unverified"
    assert mes.hears.wait_for("mode", mode="shadow", previous="live")
    topics = {topic for topic, payload, _ in mes.hears.messages if payload.get("cycle") == "faulty"}
    assert topics == {f"prego/st1/shadow/{name}" for name in ("step", "mistake", "verdict", "progress")}
    assert "prego/st1/mode" in {topic for topic, _, _ in mes.hears.messages}
    assert not list(played.iterdir())


def stage(bundle, station):
    files = {name: io.BytesIO(bundle.file(name).read_bytes()) for name in bundle.checksums}
    BundleSlot(station.settings["bundle"], station.state).stage(bundle, files)


@pytest.fixture
def label_in_view(monkeypatch):
    """A live camera that shows the last step for ever."""

    def picture(number):
        stripes = np.roll(np.repeat([35, -35, 35, -35], 40), 3 * number)[:, None]
        return np.tile(COLOURS["label"] + stripes, (120, 1, 1)).astype(np.uint8)

    monkeypatch.setattr(mjpeg, "numbered", picture)
    with closing(mjpeg.MjpegCamera()) as camera:
        yield camera.url


@pytest.mark.parametrize("break_", ["update", "pause"])
def test_the_step_still_in_view_after_a_break_opens_no_cycle(daemon, mes, label_in_view, break_, tmp_path):
    station = daemon(label_in_view).start()
    mes.hears.wait_for("step", step="label")
    mes.do("end")
    if break_ == "update":
        stage(Bundle.open(write_colour_bundle(tmp_path / "update", rate=5)), station)
        mes.hears.wait_for("bundle", outcome="switched")
    else:
        mes.do("pause")
        mes.do("resume")
    since = mes.hears.next("status", checking=True)["uptime"]
    mes.hears.next("status", lambda status: status["uptime"] > since + 3)

    assert len(mes.hears.events("step")) == 1


def test_an_update_waits_for_the_cycle_and_a_broken_one_is_refused(daemon, mes, tmp_path):
    order = ("label", "cover", "wheel", "base")
    update = Bundle.open(write_colour_bundle(tmp_path / "update", order, rate=5))
    write_colour_bundle(tmp_path / "broken").joinpath("colours.onnx").write_text("no model")
    broken = seal(tmp_path / "broken")
    station = daemon().start()
    old = mes.wait_ready()["bundle"]

    stage(broken, station)
    refusal = mes.hears.wait_for("bundle", outcome="refused", refused=broken.hash)
    assert "colours.onnx" in refusal["reason"]
    cycle = mes.do("start")["cycle"]
    stage(update, station)
    assert mes.wait_ready()["bundle"] == mes.wait_ready()["bundle"] == old
    mes.do("reset")

    switch = mes.hears.wait_for("bundle", outcome="switched", previous=old, bundle=update.hash)
    assert mes.hears.wait_for("verdict", cycle=cycle, bundle=old)["seq"] < switch["seq"]
    assert (
        mes.hears.wait_for("verdict", cycle=mes.build("new", order), bundle=update.hash)["result"] == "pass"
    )


def test_an_update_lands_between_two_units_though_each_is_scanned_at_once(daemon, mes, tmp_path):
    update = Bundle.open(write_colour_bundle(tmp_path / "update", rate=5))
    station = daemon().start()
    mes.wait_ready()
    mes.do("start", serial="0")
    stage(update, station)
    serials = itertools.count(1)

    def has_switched():
        mes.steps(*STEPS)
        mes.do("start", serial=str(next(serials)))
        return mes.hears.events("bundle")

    wait_until(has_switched)
    assert {verdict["result"] for verdict in mes.hears.events("verdict")} == {"pass"}
    bundles = {(event["cycle"], event["bundle"]) for event in mes.hears.events() if event["cycle"]}
    assert len(bundles) == len(dict(bundles))
