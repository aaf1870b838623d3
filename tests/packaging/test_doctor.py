import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import closing

import cv2
import numpy as np
import pytest

from prego_edge.config import load_config
from prego_edge.doctor import machine
from prego_edge.doctor.broker import check_broker
from prego_edge.doctor.checkup import checkup
from prego_edge.system import clock
from prego_edge.vision.inference.cpu import CpuSession
from tests.support.broker_fixtures import free_port
from tests.support.colour_fixtures import write_colour_clip
from tests.support.mjpeg import MjpegCamera
from tests.support.programs import edge

NOBODY = 65534


@pytest.fixture
def config(tmp_path, colour_bundle, mosquitto):
    def write(**changes):
        settings = {
            "station": "st1",
            "bundle": colour_bundle,
            "state_dir": "state",
            "cache_dir": "cache",
            "camera": {"source": f"rtsp://127.0.0.1:{free_port()}/none"},
            "mqtt": {"url": mosquitto.url},
        }
        (tmp_path / "edge.yaml").write_text(json.dumps(settings | changes, default=str, indent=1))
        return tmp_path / "edge.yaml"

    return write


def first(config_path, wanted):
    """The checks after it never run."""
    with closing(checkup(config_path)) as report:
        return next(finding for check, finding in report if check == wanted)


def test_a_sound_station_passes_and_publishes_no_event(config, mosquitto, tmp_path):
    heard = mosquitto.subscribe()
    clip = write_colour_clip(tmp_path / "bench.mp4", ["base"])
    done = edge("doctor", "--config", config(camera={"source": clip}), "--snapshot", tmp_path / "aim.png")

    checks = {line.split()[1] for line in done.stdout.splitlines() if not line.startswith(" ")}
    assert checks >= {
        "config",
        "bundle",
        "backend",
        "speed",
        "llm",
        "camera",
        "broker",
        "acl",
        "disk",
        "clock",
    }
    blue, _, red = cv2.imread(str(tmp_path / "aim.png")).mean(axis=(0, 1))
    assert red > 180 and blue < 70
    heard.wait_for("response")
    assert not heard.events() and not (tmp_path / "state").exists()


def test_every_failure_is_listed_with_a_fix_and_no_password(config, colour_bundle, tmp_path):
    (shutil.copytree(colour_bundle, tmp_path / "bundle") / "colours.onnx").write_bytes(b"cut")
    (tmp_path / "file").touch()
    login = f"user:s3cr%21t@127.0.0.1:{free_port()}"
    broken = config(
        bundle="bundle",
        state_dir="file/state",
        camera={"source": f"rtsp://{login}/a"},
        mqtt={"url": f"mqtt://{login}"},
    )
    done = edge("doctor", "--config", broken, check=False)

    lines = done.stdout.splitlines()
    failures = {line.split()[1]: lines[at + 1] for at, line in enumerate(lines) if line.startswith("FAIL")}
    assert failures.keys() == {"bundle", "camera", "broker", "disk"}
    assert all("Fix: " in line for line in failures.values())
    assert done.returncode == 1 and len(done.stderr.splitlines()) == 1
    assert "s3cr" not in done.stdout + done.stderr


def test_a_bad_config_names_its_line(config):
    finding = first(config(mode="quiet"), "config")
    assert finding.level == "FAIL" and "edge.yaml:12: mode" in finding.text


def test_a_missing_opencv_fails_before_the_snapshot_needs_it(config, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "cv2", None)
    [(check, finding)] = checkup(config(), tmp_path / "aim.jpg")
    assert (check, finding.level) == ("libraries", "FAIL") and "libopencv-python" in finding.fix


def test_a_backend_that_answers_wrongly_fails(config, monkeypatch):
    infer = CpuSession.infer
    monkeypatch.setattr(CpuSession, "infer", lambda self, frame: infer(self, frame[..., ::-1].copy()))
    finding = first(config(), "backend")
    assert finding.level == "FAIL" and "off the reference outputs" in finding.text


def test_a_backend_slower_than_the_camera_fails(config, monkeypatch):
    infer = CpuSession.infer
    monkeypatch.setattr("prego_edge.doctor.models.TIMED_FRAMES", 1)
    monkeypatch.setattr(CpuSession, "infer", lambda *arguments: time.sleep(0.11) or infer(*arguments))
    assert first(config(), "speed").level == "FAIL"


def test_the_language_model_is_asked_and_its_memory_given(config, gguf):
    finding = first(config(llm={"model": gguf}), "llm")
    assert finding.level == "ok" and "MiB are left" in finding.text


def test_a_language_model_too_large_for_the_memory_fails(config, gguf, tmp_path):
    huge = shutil.copyfile(gguf, tmp_path / "huge.gguf")
    os.truncate(huge, 1 << 40)  # sparse
    finding = first(config(llm={"model": huge}), "llm")
    huge.unlink()
    assert finding.level == "FAIL" and "does not fit" in finding.text and "smaller model" in finding.fix


def test_a_live_camera_is_watched_for_its_picture(config, monkeypatch):
    monkeypatch.setattr("prego_edge.doctor.camera.WATCH_SECONDS", 0.2)
    with closing(MjpegCamera()) as camera:
        settings = config(camera={"source": camera.url})
        assert "sends 320 x 180" in first(settings, "camera").text
        monkeypatch.setattr("tests.support.mjpeg.numbered", lambda _: np.zeros((180, 320, 3), np.uint8))
        assert "the picture is dark" in first(settings, "camera").text


@pytest.mark.parametrize(
    ("rules", "protocol", "level", "words"),
    [
        ("topic readwrite prego/st1/#", "auto", "ok", "not as another station"),
        ("topic readwrite prego/#", "auto", "warn", "any other station"),
        ("topic readwrite prego/st2/#", "auto", "FAIL", "may not publish to prego/st1/"),
        ("topic write prego/st1/#", "auto", "FAIL", "may not read prego/st1/command"),
        ("topic write prego/st1/response", "auto", "warn", "read prego/st1/command cannot be tested"),
        ("topic readwrite prego/st2/#", "3.1.1", "warn", "cannot be tested"),
    ],
)
def test_the_acl_is_tried(config, mosquitto, tmp_path, rules, protocol, level, words):
    (tmp_path / "acl").write_text(rules + "\n")
    mosquitto.restart(f"acl_file {tmp_path / 'acl'}")
    findings = dict(check_broker(load_config(config(mqtt={"url": mosquitto.url, "protocol": protocol}))))
    assert findings["acl"].level == level and words in findings["acl"].text


def test_a_running_daemon_is_asked_about_its_camera_and_refused_topics(daemon, mosquitto, tmp_path):
    (tmp_path / "acl").write_text("topic readwrite prego/#\ntopic deny prego/st1/verdict\n")
    mosquitto.restart(f"acl_file {tmp_path / 'acl'}")
    heard, station = mosquitto.subscribe(), daemon().start()
    heard.wait_for("status", lambda status: "camera" in status.get("problems", ()))
    heard.command("st1", "start")
    heard.command("st1", "reset")
    heard.wait_for("status", lambda status: "refused" in status.get("problems", ()))
    failures = {check: found.text for check, found in checkup(station.config) if found.level == "FAIL"}
    assert failures.keys() == {"camera", "acl"} and "prego/st1/verdict" in failures["acl"]


def test_the_probe_for_commands_is_not_taken_for_a_lost_scan(daemon, mes):
    station = daemon().start()
    mes.wait_ready()
    assert all(finding.level != "FAIL" for _, finding in check_broker(load_config(station.config)))
    answer = mes.hears.wait_for("response", lambda response: str(response["request"]).startswith("doctor-"))
    assert "keeps no event" in answer["error"] and not mes.hears.events()


def test_a_refused_login_points_at_the_login(config, mosquitto):
    mosquitto.settings = ["allow_anonymous false"]
    mosquitto.restart()
    assert "mqtt.username" in dict(check_broker(load_config(config())))["broker"].fix


def test_a_clock_in_1970_fails(monkeypatch):
    monkeypatch.setattr(clock.time, "time", lambda: 13.0)
    assert [finding.level for finding in machine.check_clock()] == ["FAIL"]


def test_s5_a_device_node_that_the_service_cannot_open_is_named(tmp_path):
    """Root could open it, so the check has to run as the owner of the state folder."""
    for folder in ("dev/dri", "state"):
        (tmp_path / folder).mkdir(parents=True)
    for node, mode in (("nvmap", 0o000), ("dri/renderD128", 0o666)):
        (tmp_path / "dev" / node).touch()
        (tmp_path / "dev" / node).chmod(mode)
    tmp_path.chmod(0o755)
    if os.geteuid() == 0:
        os.chown(tmp_path / "state", NOBODY, NOBODY)
    program = """
from pathlib import Path
from prego_edge.doctor.machine import check_devices, gpu_nodes
from prego_edge.daemon.installation import become_owner_of
become_owner_of(Path("state"))
for finding in check_devices(gpu_nodes(Path("dev"))):
    print(finding.lines("devices"))"""
    said = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    assert said.startswith("FAIL") and "cannot open dev/nvmap" in said and "renderD128" not in said
