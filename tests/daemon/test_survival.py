"""The daemon through outages, crashes, a full disk, damaged state and a clock that jumps."""

import resource
import shutil
import signal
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
    camera_in_time = (
        "from prego_edge.daemon import station\nassert station.LOST_AFTER\nstation.LOST_AFTER = float('inf')"
    )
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


def test_a_failed_unit_is_repaired_after_another_unit_and_a_stop(daemon, mes):
    station = daemon().start()
    mes.wait_ready()
    failed = mes.build("SN-1", STEPS[:-1])
    mes.do("start", serial="SN-2")
    mes.steps(*STEPS)
    station.stop()
    assert mes.hears.wait_for("verdict", serial="SN-2")["result"] == "pass"
    station.start()
    mes.wait_ready()
    repair = mes.build("SN-1", STEPS[-1:])
    assert mes.hears.wait_for("verdict", cycle=repair, replaces=failed)["result"] == "pass"


def test_a_command_that_waited_while_the_station_hung_is_not_obeyed(daemon, mes):
    impatient = (
        "from prego_edge.transport import commands, session\ncommands.STALE_AFTER = session.LONG_SILENCE = 3"
    )
    station = daemon(mqtt={"keepalive": 60}).start(impatient)
    mes.wait_ready()
    mes.wait_ready()
    station.process.send_signal(signal.SIGSTOP)
    mes.hears.client.publish("prego/st1/command", '{"id": "old", "command": "start"}', qos=1)
    time.sleep(3.5)
    station.process.send_signal(signal.SIGCONT)
    assert "expired" in mes.hears.wait_for("response", request="old")["error"]
    mes.wait_ready()
    assert mes.hears.next("status") and mes.do("start")


# From when the file `gate` exists, nothing in the state folder can be written. Root ignores its permissions.
READ_ONLY = """
import errno, os, sys
from prego_edge.system.store import Store
def refuse(path):
    if str(path).startswith({state!r}) and os.path.exists({gate!r}):
        raise OSError(errno.EROFS, "Read-only file system")
def audit(event, arguments):
    is_write = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
    if is_write or event in ("os.rename", "os.remove", "sqlite3.connect"):
        refuse(arguments[0])
sys.addaudithook(audit)
write = Store._write_changes
Store._write_changes = lambda store, database: refuse(store._file) or write(store, database)
"""


def test_a_state_folder_that_turns_read_only_forgets_no_verdict_and_no_number(daemon, mes, tmp_path):
    station, gate = daemon(), tmp_path / "gate"
    station.start(READ_ONLY.format(state=str(station.state), gate=str(gate)))
    mes.wait_ready()
    cycle = mes.do("start", serial="SN-1")["cycle"]
    mes.steps("base")
    gate.touch()
    mes.steps("cover", "label")
    mes.do("end")
    mes.hears.wait_for("verdict", cycle=cycle, result="fail")
    station.kill()
    mes.hears.wait_for("status", state="offline")
    station.start()
    mes.wait_ready()
    mes.steps(*STEPS[1:])
    mes.do("end")

    assert mes.hears.wait_for("verdict", serial=None)["result"] == "unverified"
    assert len(mes.hears.events("verdict")) == 2
    numbers = [event["seq"] for event in mes.hears.events()]
    assert numbers == sorted(set(numbers))
    assert not list((station.folder / "cache").glob("reserve*"))


def test_after_a_power_cut_numbers_jump_past_any_that_were_not_recorded(daemon, mes):
    boot = "from prego_edge.system import board\nboard.boot_id = lambda: {!r}"
    station = daemon()
    for name, stop in (("first", station.stop), ("second", station.kill), ("third", station.kill)):
        station.start(boot.format(name))
        mes.wait_ready()
        mes.hears.wait_for("verdict", cycle=mes.build(name))
        heard = len(mes.hears.messages)
        stop()
        mes.hears.wait_for("status", after=heard, state="offline")
    assert [event["seq"] for event in mes.hears.events("started")] == [1, 7, 2_000_001]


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


def test_a_crash_on_a_full_disk_keeps_the_mistake_and_the_serial(daemon, mes):
    station = daemon().start()
    mes.wait_ready()
    # The database cannot be written, as on a full disk, and the start of a file that is there can.
    resource.prlimit(station.process.pid, resource.RLIMIT_FSIZE, (4096, 4096))
    cycle = mes.do("start", serial="SN-1")["cycle"]
    mes.steps("base", "cover")
    mes.hears.wait_for("status", lambda status: "storage" in status["problems"])
    mes.hears.wait_for("mistake")
    station.kill()
    station.start()

    assert mes.hears.wait_for("verdict", cycle=cycle, serial="SN-1")["result"] == "fail"
    mes.steps("label")
    mes.do("end")
    assert mes.hears.wait_for("verdict", replaces=cycle)["serial"] == "SN-1"


def crash_on_a_full_disk(station, mes):
    """SN-1 fails before the disk fills, and SN-2 after. Returns their cycles."""
    mes.wait_ready()
    before = mes.build("SN-1", STEPS[:-1])
    mes.build("another")
    resource.prlimit(station.process.pid, resource.RLIMIT_FSIZE, (4096, 4096))
    after = mes.build("SN-2", STEPS[:-1])
    mes.hears.wait_for("verdict", cycle=mes.build("a third"))
    station.kill()
    return before, after


def test_units_are_still_known_after_two_crashes_on_a_full_disk(daemon, mes):
    station = daemon().start()
    failed = crash_on_a_full_disk(station, mes)
    station.start(FULL_DISK)
    mes.hears.wait_for("damage")
    mes.wait_ready()
    station.kill()
    heard = len(mes.hears.messages)
    station.start()
    mes.hears.wait_for("damage", after=heard)
    mes.wait_ready()
    for serial, cycle in zip(("SN-1", "SN-2"), failed, strict=True):
        repair = mes.build(serial, STEPS[-1:])
        assert mes.hears.wait_for("verdict", cycle=repair, replaces=cycle)["result"] == "pass"


def test_units_that_overflow_the_reserve_are_all_forgotten(daemon, mes):
    station = daemon().start("from prego_edge.daemon import fallbacks\nfallbacks.RESERVE_SIZE = 100")
    crash_on_a_full_disk(station, mes)
    station.start()
    mes.hears.wait_for("damage")
    mes.wait_ready()
    assert mes.hears.wait_for("verdict", cycle=mes.build("SN-1", STEPS[-1:]))["result"] != "pass"


FULL_DISK = """
import sqlite3
from prego_edge.system.store import Store
def refuse(*_):
    raise sqlite3.OperationalError("database or disk is full")
Store._write_changes = Store._write_afresh = refuse
"""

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
