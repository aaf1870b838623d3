"""The Jetson's pipelines, run by real GStreamer in Debian's OpenCV, with NVIDIA's elements replaced."""

import json
import os
import subprocess
from pathlib import Path

import pytest

import prego_edge
from prego_edge.vision.camera import open_camera
from prego_edge.vision.camera.capture import CameraSettings
from prego_edge.vision.camera.messages import Job
from prego_edge.vision.camera.opening import pipeline
from prego_edge.vision.camera.source import parse_source
from prego_edge.vision.frames import Sampling
from tests.support.broker_fixtures import wait_until
from tests.support.mjpeg import MjpegCamera

SYSTEM_PYTHON = "/usr/bin/python3"
PROGRAM = """
import json, sys
from pathlib import Path
from prego_edge.vision.camera import opening, worker
from prego_edge.vision.camera.decoder_log import DecoderLog
from prego_edge.vision.camera.messages import Job
from prego_edge.vision.camera.source import parse_source
from prego_edge.vision.frames import Sampling

source, has_nvidia = sys.argv[1], sys.argv[2] == "True"
opening.JETSON_RELEASE = Path("/")
pipeline = opening.pipeline
if has_nvidia:
    opening.pipeline = lambda *arguments: (
        pipeline(*arguments)
        .replace("nvarguscamerasrc sensor-id=1", "videotestsrc is-live=true")
        .replace("(memory:NVMM)", "")
        .replace("nvvidconv interpolation-method=Smart", "videoconvert ! videoscale")
    )
job = Job(parse_source(source), Sampling(5, 64, 48), (320, 240, 30), turns=1, origin=0)
opened, decoder = opening.Opener(job, lambda seconds: None, DecoderLog()).open()
assert opened.grab() and worker._is_key_frame(opened, decoder) in (True, False)
print(json.dumps([decoder, opened.read()[1].shape]))
"""


@pytest.fixture(scope="module")
def open_on_a_jetson():
    probe = "import cv2, re; assert re.search('GStreamer: +YES', cv2.getBuildInformation())"
    if not Path(SYSTEM_PYTHON).exists() or subprocess.run([SYSTEM_PYTHON, "-c", probe]).returncode:
        pytest.skip("needs Debian's python3-opencv and gstreamer1.0-{plugins-good,plugins-bad,libav}")

    def run(source, has_nvidia=True):
        environment = os.environ | {"PYTHONPATH": str(Path(prego_edge.__file__).parents[1])}
        command = [SYSTEM_PYTHON, "-B", "-c", PROGRAM, source, str(has_nvidia)]
        return json.loads(subprocess.check_output(command, env=environment, timeout=120))

    return run


SCALED = ["gstreamer", [128, 228, 3]]  # twice the sampling, turned, in the shape that the camera sends


def test_csi_is_scaled_in_the_pipeline(open_on_a_jetson):
    assert open_on_a_jetson("csi://1") == ["gstreamer", [128, 172, 3]]


def test_rtsp_is_decoded_in_the_pipeline_or_else_in_software(open_on_a_jetson, rtsp):
    rtsp.start(login=("viewer", 'a ! b"@%'))
    url = rtsp.url.replace("//", '//viewer:a ! b"@%@')
    assert open_on_a_jetson(url) == SCALED
    assert open_on_a_jetson(url, has_nvidia=False) == ["ffmpeg", [180, 320, 3]]


def test_http_is_decoded_in_the_pipeline(open_on_a_jetson):
    server = MjpegCamera()
    try:
        assert open_on_a_jetson(server.url) == SCALED
    finally:
        server.close()


def test_the_hardware_is_asked_to_scale_by_16_at_most():
    job = Job(parse_source("rtsp://camera/"), Sampling(5, 64, 32), (1280, 720, 30), turns=0, origin=0)
    assert "BGRx,width=240,height=136 " in pipeline(job, (3840, 2160))


@pytest.mark.skipif(Path("/etc/nv_tegra_release").exists(), reason="needs a machine without a CSI camera")
def test_repeated_csi_failures_name_the_overlay_and_the_argus_daemon():
    camera = open_camera(CameraSettings(source="csi://0"), Sampling(5, 64, 48))
    try:
        wait_until(lambda: "nvargus-daemon" in (camera.status().fault or ""), explain=camera.status)
        assert "jetson-io.py" in camera.status().fault
    finally:
        camera.close()
