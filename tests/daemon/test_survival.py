"""The daemon through outages, crashes, a full disk, damaged state and a clock that jumps."""

import shutil
import subprocess
import time
from contextlib import suppress

import pytest

from prego_edge.system import clock
from prego_edge.system.store import FILE
from tests.support.broker_fixtures import wait_until
from tests.support.colour_fixtures import STEPS, write_colour_clip
from tests.support.daemon_fixtures import Mes
from tests.support.programs import replay

FAULTY = ["step", "step", "mistake", "step", "verdict"]


def types(subscriber):
    return [event["type"] for event in subscriber.events()]


def test_a_broker_that_is_down_at_the_start_gets_everything_later(daemon, faulty_clip, mosquitto, mes):
    mosquitto.stop()
    station = daemon(faulty_clip).start()
    wait_until(lambda: "faulty: fail" in station.log())
    time.sleep(0.01)
    broker_started = clock.timestamp()
    mosquitto.start()
    station.wait()

    verdict = mes.hears.wait_for("verdict")
    assert types(mes.hears) == FAULTY
    assert verdict["time"] < broker_started
    assert station.log().count("cannot use the broker") <= 2


def test_status_and_commands_come_back_after_each_broker_restart(daemon, mosquitto):
    station = daemon().start()
    for number in range(3):
        mosquitto.restart("persistence false")
        mes = Mes(mosquitto.subscribe())
        mes.wait_ready()
        assert mes.hears.wait_for("verdict", cycle=mes.build(f"unit-{number}"))
    station.kill()
    mes.hears.wait_for("status", state="offline")
    assert mosquitto.subscribe().wait_for("status")["state"] == "offline"


@pytest.fixture(scope="module")
def fifty_events(tmp_path_factory):
    """Twelve builds in one file, which is one cycle: steps, mistakes and a verdict."""
    return write_colour_clip(
        tmp_path_factory.mktemp("clips") / "many.mp4", [(step, 0.5) for step in STEPS * 12]
    )


FAST_FORWARD = """
import time, types
from prego_edge.vision.camera import file as camera_file
camera_file.time = types.SimpleNamespace(monotonic=lambda: 20 * time.monotonic(), sleep=lambda _: None)
"""


@pytest.mark.parametrize("limit", [1000, 20])
def test_unsent_events_survive_a_kill(daemon, fifty_events, colour_bundle, mosquitto, mes, limit):
    count = len(replay(colour_bundle, fifty_events))
    mosquitto.stop()
    station = daemon(fifty_events, mqtt={"outbox_limit": limit}).start(FAST_FORWARD)
    wait_until(lambda: list(station.state.glob(f"bookmark-*,{count},")), explain=station.log)
    station.kill()
    mosquitto.start()
    station.settings["camera"] = daemon().settings["camera"]
    station.start()

    assert mes.hears.wait_for("verdict")["late"]
    kept = [event["seq"] for event in mes.hears.events()]
    assert count >= 50 and len(kept) == min(count, limit) and kept == sorted(kept)
    assert mes.hears.next("status", outbox={"depth": 0, "parked": 0, "dropped": count - len(kept)})


def crash_mid_cycle(daemon, mes):
    station = daemon().start()
    mes.wait_ready()
    cycle = mes.do("start", serial="half-built", id="scan")["cycle"]
    mes.steps("base", "wheel")
    mes.hears.wait_for("step", step="wheel")
    station.kill()
    mes.hears.wait_for("status", state="offline")
    return station, cycle


def test_a_cycle_goes_on_after_a_crash_and_old_commands_stay_known(daemon, mes):
    station, cycle = crash_mid_cycle(daemon, mes)
    station.start()
    mes.wait_ready()
    assert mes.do("start", serial="half-built", id="scan")["repeated"]
    mes.steps("label")
    mes.do("end")

    verdict = mes.hears.wait_for("verdict", cycle=cycle, serial="half-built")
    assert (verdict["result"], verdict["unseen"]) == ("unverified", ["cover"])
    assert [event["seq"] for event in mes.hears.events()] == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("files", ["*", f"{FILE}-wal"])
def test_zeroed_state_ends_the_cycle_unverified_and_reuses_no_number(daemon, mes, files):
    station, cycle = crash_mid_cycle(daemon, mes)
    for file in station.state.glob(files):
        file.write_bytes(bytes(file.stat().st_size))
    station.start()

    assert mes.hears.wait_for("verdict", cycle=cycle)["result"] == "unverified"
    assert types(mes.hears) == ["started", "step", "step", "damage", "verdict"]
    assert [event["seq"] for event in mes.hears.events()] == [1, 2, 3, 4, 5]


def test_a_station_that_starts_in_the_middle_of_a_build_blames_nobody(daemon, mes):
    camera_in_time = "from prego_edge.daemon.station import Station\nStation._miss = lambda _: []"
    daemon().start(camera_in_time)
    mes.wait_ready()
    mes.steps("cover", "label")
    mes.do("end")
    verdict = mes.hears.wait_for("verdict")
    assert (verdict["result"], verdict["unseen"]) == ("unverified", ["base", "wheel"])


def test_a_stop_ends_the_open_cycle_at_once(daemon, mes):
    station = daemon().start()
    mes.wait_ready()
    cycle = mes.do("start")["cycle"]
    station.stop()
    assert mes.hears.wait_for("verdict", cycle=cycle, reason="interrupted")["result"] == "unverified"
    assert mes.hears.wait_for("status", state="offline")


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", disk], capture_output=True
    ).returncode:
        pytest.skip("needs the right to mount a tmpfs")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def fill(disk):
    with suppress(OSError), open("/dev/zero", "rb") as zeros, (disk / "filler").open("wb") as filler:  # noqa: PTH123
        shutil.copyfileobj(zeros, filler)


def test_a_full_disk_stops_nothing_and_storage_comes_back(daemon, mes, small_disk, idle_clip):
    station = daemon(idle_clip, state_dir=small_disk / "state").start()
    mes.wait_ready()
    fill(small_disk)
    cycle = mes.build("while full", ["base", "cover", "label"])

    assert mes.hears.wait_for("mistake", cycle=cycle)["kind"] == "skipped"
    assert "full" in mes.hears.wait_for("status", lambda s: "storage" in s["problems"])["problems"]["storage"]
    cycle = mes.do("start", serial="kept")["cycle"]
    (small_disk / "filler").unlink()
    mes.hears.next("status", problems={})
    station.kill()
    fill(small_disk)
    station.start()
    assert mes.hears.wait_for("verdict", cycle=cycle)["serial"] == "kept"
    assert "damage" not in types(mes.hears)


JUMPING_CLOCK = """
import itertools, time
from prego_edge.transport.envelope import Stamper
real, stamp, offsets = time.time, Stamper.stamp, itertools.cycle([-time.time() + 100, 60 * 365 * 86400])
def stamp_after_a_jump(*arguments):
    offset = next(offsets)
    time.time = lambda: real() + offset
    return stamp(*arguments)
Stamper.stamp = stamp_after_a_jump
"""


def test_a_clock_that_jumps_changes_only_the_times(daemon, faulty_clip, mes):
    daemon(faulty_clip).start(JUMPING_CLOCK).wait()
    mes.hears.wait_for("verdict", result="fail")
    events = mes.hears.events()

    assert types(mes.hears) == FAULTY
    assert events[0]["time"].startswith("1970") and events[1]["time"] > "2080"
    assert not any(event["clock_synced"] for event in events)
    assert mes.hears.wait_for("status", lambda status: "clock" in status["problems"])


def test_two_devices_under_one_name_both_deliver_and_say_so(daemon, mes, good_clip, mosquitto):
    daemon().start()
    mes.wait_ready()
    daemon(good_clip).start().wait()

    assert mes.hears.wait_for("verdict", cycle="good")["result"] == "pass"
    assert mes.hears.wait_for("status", lambda status: "name" in status.get("problems", {}))
    assert "already connected" not in mosquitto.log()


def test_frames_that_give_nan_or_show_nothing_never_pass_a_build(daemon, mes, tmp_path):
    scenes = ["base", ("nan", 2), ("dark", 1.5), "cover", "label"]
    daemon(write_colour_clip(tmp_path / "damaged.mp4", scenes)).start().wait()

    verdict = mes.hears.wait_for("verdict")
    assert (verdict["result"], verdict["unseen"]) == ("unverified", ["wheel"])
    assert types(mes.hears) == ["step", "step", "step", "verdict"]
    pictures = [payload.get("picture") for _, payload, _ in mes.hears.messages]
    assert "lost" not in pictures[pictures.index("dark") :]
    assert mes.hears.wait_for("status", checking=False, picture="dark")["recognizer"]["non_finite"] > 0
