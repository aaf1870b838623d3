"""Live capture against real servers on loopback."""

import functools
import http.server
import logging
import os
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import psutil
import pytest

from prego_edge.doctor.camera import check_camera
from prego_edge.vision.camera import live as camera_live
from prego_edge.vision.camera import open_camera
from prego_edge.vision.camera import source as camera_source
from prego_edge.vision.camera.capture import CameraSettings
from prego_edge.vision.frames import Sampling
from prego_edge.vision.video import read_frames
from tests.support.broker_fixtures import wait_until
from tests.support.clips import pattern
from tests.support.mjpeg import FPS, MjpegCamera, number_in

SAMPLING = Sampling(10, 64, 48)
PASSWORD = "kw7!zq@x%vb"


@pytest.fixture
def opened():
    cameras = []

    def open_one(source, **settings):
        cameras.append(open_camera(CameraSettings(source=str(source), **settings), SAMPLING))
        return cameras[-1]

    yield open_one
    for camera in cameras:
        camera.close()
    assert not workers()


@pytest.fixture
def mjpeg():
    server = MjpegCamera()
    yield server
    server.close()


def workers(parent=None):
    children = psutil.Process(parent).children()
    return [
        child for child in children if child.status() != "zombie" and "camera.worker" in str(child.cmdline())
    ]


def next_frame(camera):
    asked = camera.now()
    return wait_until(
        lambda: (frame := camera.read(0.2)) and frame.at > asked and frame, explain=camera.status
    )


def wait_for_fault(camera, words):
    wait_until(lambda: words in (camera.status().fault or ""), explain=camera.status)
    assert camera.status().state == "down"


def resources():
    process = psutil.Process()
    return threading.active_count(), process.num_fds(), len(workers())


def test_a_stalled_stream_is_reported_abandoned_and_resumed(rtsp, opened):
    rtsp.start()
    camera = opened(rtsp.url)
    assert next_frame(camera).image.shape == (48, 64, 3)
    before, [worker] = resources(), workers()
    rtsp.stall()
    wait_for_fault(camera, "no frames arrive")
    # The next connection completes its handshake, and gets no frames either.
    wait_for_fault(camera, "answers, but sends no frames")
    assert not worker.is_running()
    rtsp.resume()
    next_frame(camera)
    status = camera.status()
    assert (status.state, status.fault, status.decoder, status.size) == ("up", None, "ffmpeg", (320, 180))
    assert resources() == before


def test_crashing_decoders_leak_nothing(mjpeg, opened, monkeypatch):
    monkeypatch.setattr(camera_live, "RESTART_PAUSE", 0)
    camera = opened(mjpeg.url)
    next_frame(camera)
    before = resources()
    for _ in range(5):
        [worker] = workers()
        worker.kill()
        wait_until(lambda worker=worker: not worker.is_running())
        next_frame(camera)
    assert camera.status().outages >= 5
    wait_until(lambda: resources() == before, explain=resources)


def test_an_absent_camera_is_waited_for_quietly(rtsp, opened, caplog):
    caplog.set_level(logging.INFO)
    camera = opened(rtsp.url)
    wait_for_fault(camera, "refused")
    assert camera.read(1) is None
    assert len(caplog.records) <= 2
    rtsp.start()
    next_frame(camera)
    rtsp.stop()
    wait_until(lambda: camera.status().state == "down")
    rtsp.start()
    next_frame(camera)


def test_a_slow_reader_gets_the_newest_frame(mjpeg, opened):
    camera = opened(mjpeg.url)
    next_frame(camera)
    shown_when_last_read = mjpeg.number
    wait_until(lambda: camera.status().dropped >= 20)
    frame = camera.read(0)
    assert number_in(frame.image) > shown_when_last_read + FPS
    assert frame.at <= camera.now()


def test_the_mounting_angle_turns_the_picture_clockwise(mjpeg, opened):
    image = next_frame(opened(mjpeg.url, rotate=90)).image
    assert image.shape == (48, 64, 3)
    assert (np.argmax(image[4, 4]), np.argmax(image[-4, 4])) == (2, 0)  # red, then blue


def test_damaged_frames_are_left_out_and_counted(mjpeg, opened):
    camera = opened(mjpeg.url)
    next_frame(camera)
    mjpeg.damaged = True
    wait_for_fault(camera, "damaged")
    camera.read(0)
    assert camera.read(0.5) is None
    assert camera.status().damaged > 5
    mjpeg.damaged = False
    next_frame(camera)


def test_a_stable_path_is_resolved_at_each_reopen(tmp_path, opened):
    link = tmp_path / "usb-camera-video-index0"
    link.symlink_to(tmp_path / "video0")
    camera = opened(link)
    wait_for_fault(camera, "plugged in")
    for name, colour, channel in (("video0", "red", 2), ("video1", "blue", 0)):
        os.mkfifo(tmp_path / name)
        link.unlink()
        link.symlink_to(tmp_path / name)
        feed = f"ffmpeg -nostdin -v error -y -re -f lavfi -i color={colour}:s=64x48:r=30 -f mpjpeg"
        with subprocess.Popen([*feed.split(), tmp_path / name]) as ffmpeg:
            try:
                wait_until(lambda channel=channel: np.argmax(next_frame(camera).image[0, 0]) == channel)
            finally:
                (tmp_path / name).unlink()
                ffmpeg.kill()


def test_a_numbered_device_is_pinned_to_its_stable_name(tmp_path, monkeypatch):
    monkeypatch.setattr(camera_source, "STABLE_NAMES", tmp_path / "by-id")
    (tmp_path / "by-id").mkdir()
    for number, name in enumerate(["usb-head", "usb-door"]):
        os.mkfifo(tmp_path / f"video{number}")
        (tmp_path / "by-id" / name).symlink_to(tmp_path / f"video{number}")
    pinned = camera_source.parse_source(str(tmp_path / "video0")).pinned()
    assert pinned.address == str(tmp_path / "by-id" / "usb-head")


def test_a_recording_on_a_web_server_is_not_taken_for_a_camera(tmp_path, opened):
    pattern(tmp_path / "run.mp4", "-movflags faststart", seconds=1)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        wait_for_fault(opened(f"http://127.0.0.1:{server.server_port}/run.mp4"), "a recording")
        server.shutdown()


def test_a_password_works_as_typed_and_is_shown_nowhere(rtsp, opened, caplog, capfd):
    caplog.set_level(logging.DEBUG)
    camera = opened(rtsp.url.replace("//", f"//viewer:{PASSWORD}@"))
    shown = []
    wait_for_fault(camera, "connection was refused")
    shown.append(camera.status())
    rtsp.start(login=("viewer", "another"))
    wait_for_fault(camera, "user name or password")
    shown += [camera.status(), workers()[0].cmdline(), workers()[0].environ()]
    rtsp.stop()
    rtsp.start(login=("viewer", PASSWORD))
    next_frame(camera)
    assert "kw7" not in str([*shown, camera.status(), caplog.text, capfd.readouterr()])


def test_a_killed_program_leaves_no_capture_behind(rtsp):
    rtsp.start(max_readers=1)
    program = f"""if True:
        import time
        from prego_edge.vision.camera import open_camera
        from prego_edge.vision.camera.capture import CameraSettings
        from prego_edge.vision.frames import Sampling
        open_camera(CameraSettings(source="{rtsp.url}"), Sampling(5, 32, 32))
        time.sleep(600)"""
    with subprocess.Popen([sys.executable, "-c", program]) as process:
        try:
            wait_until(lambda: rtsp.readers == 1)
            [worker] = workers(process.pid)
        finally:
            process.kill()
    wait_until(lambda: rtsp.readers == 0)
    wait_until(lambda: not worker.is_running() or worker.status() == "zombie")


def test_the_daemon_waits_for_its_camera_and_releases_it_however_it_ends(
    rtsp, daemon, mosquitto, faulty_clip
):
    subscriber = mosquitto.subscribe()
    failing = (
        "import signal\ndef fail(*_): raise RuntimeError('injected')\nsignal.signal(signal.SIGUSR1, fail)"
    )
    for number, ending in enumerate([signal.SIGTERM, signal.SIGINT, signal.SIGUSR1]):
        station = daemon(rtsp.url).start(before=failing)
        if number == 0:
            wait_until(lambda station=station: "refused" in station.log())
            rtsp.start(faulty_clip, copy=True, max_readers=1)
            assert subscriber.wait_for("mistake")
        wait_until(lambda station=station: "receiving" in station.log(), explain=station.log)
        [worker] = workers(station.process.pid)
        station.process.send_signal(ending)
        station.process.wait(60)
        assert not worker.is_running()
        wait_until(lambda: rtsp.readers == 0)


def test_a_file_plays_in_real_time_and_drops_nothing(tmp_path, opened):
    clip = pattern(tmp_path / "run.mp4", seconds=1)
    camera, frames, started = opened(clip), [], time.monotonic()
    while not camera.finished:
        if frame := camera.read(0.03):
            assert frame.at == camera.now() <= time.monotonic() - started
            frames.append(frame)
            time.sleep(0.35 if len(frames) == 2 else 0)
    expected = list(read_frames(clip, SAMPLING))
    assert [frame.at for frame in frames] == [frame.at for frame in expected]
    assert np.array_equal([frame.image for frame in frames], [frame.image for frame in expected])
    assert (camera.is_file, camera.status().state) == (True, "finished")


def test_the_capture_process_gets_no_display(opened, mjpeg, monkeypatch):
    monkeypatch.setenv("DISPLAY", "localhost:10.0")
    next_frame(opened(mjpeg.url))
    environment = wait_until(workers)[0].environ()
    assert "PYTHONPATH" in environment and "DISPLAY" not in environment


def test_python_files_in_the_working_folder_are_not_run(tmp_path, opened, monkeypatch):
    for name in ("cv2", "random", "prego_edge"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit(1)")
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry not in ("", ".")])
    monkeypatch.chdir(tmp_path)
    os.mkfifo("camera")
    feed = "ffmpeg -nostdin -v error -y -re -f lavfi -i color=red:s=64x48:r=30 -f mpjpeg camera"
    with subprocess.Popen(feed.split()) as ffmpeg:
        try:
            assert np.argmax(next_frame(opened("camera")).image[0, 0]) == 2
        finally:
            ffmpeg.kill()


@pytest.mark.parametrize(
    "part",
    [
        b"Content-Type: image/jpeg\r\nContent-Length: %(size)d\r\n\r\n%(jpeg)s\r\n--frame\r\n",
        b"\r\n--frame\r\nContent-Type: image/jpeg\r\nX-Timestamp: 1.5\r\n\r\n%(jpeg)s",
        b"frame\nContent-Length: %(size)d\n\n%(jpeg)s\n",
    ],
    ids=["boundary last", "no length", "no dashes or type"],
)
def test_mjpeg_is_read_however_a_camera_frames_it(mjpeg, opened, part):
    mjpeg.part = part
    camera = opened(mjpeg.url)
    numbers = [number_in(next_frame(camera).image) for _ in range(5)]
    assert numbers == sorted(set(numbers)) and numbers[-1] <= mjpeg.number
    assert camera.status().damaged == 0


def test_a_camera_that_offers_udp_only_is_read(rtsp, opened):
    rtsp.transport = "udp"
    rtsp.start()
    assert next_frame(opened(rtsp.url)).image.any()


@pytest.mark.parametrize(
    ("status", "cause"),
    [(401, "password"), (404, "this path"), (503, "too many viewers"), (500, "its own"), (200, "a web page")],
)
def test_a_camera_that_cannot_be_used_gets_its_true_cause(mjpeg, opened, status, cause):
    mjpeg.status, mjpeg.kind = status, "text/html"
    camera = opened(mjpeg.url)
    assert cause in wait_until(lambda: camera.status().fault)


def test_doctor_waits_as_the_service_does_for_a_camera_that_wakes_slowly(mjpeg):
    mjpeg.wakes_in = 5
    assert [each.level for each in check_camera(CameraSettings(source=mjpeg.url), None)] == ["ok"]
