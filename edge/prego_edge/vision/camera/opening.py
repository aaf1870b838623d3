"""Opening each kind of live source in OpenCV, with a Jetson's hardware decoder where there is one."""

import os
import re
import select
from collections.abc import Callable
from functools import cache
from pathlib import Path

import cv2

from prego_edge.system.board import JETSON_RELEASE
from prego_edge.vision.camera.messages import Decoder, Job
from prego_edge.vision.frames import Preview

# All in seconds.
OPEN_TIMEOUT = 4
# A stream shows nothing before its next key frame, which x264's default puts 8.3 s apart at 30 fps.
KEY_FRAME_WAIT = 9
# Short enough that a silent USB or CSI camera is released in good order, before its process is abandoned.
DEVICE_TIMEOUT = 2
# GStreamer lists its plugins when it is first used.
PIPELINE_START = 20

# TCP, because a packet lost over UDP smears the picture. The default probes would delay a reconnect.
FFMPEG_OPTIONS = "rtsp_transport;tcp|formatprobesize;16384|analyzeduration;500000|fpsprobesize;0"

Expect = Callable[[float], None]


class Unavailable(Exception):
    """The camera did not open. The message holds no password."""


def open_capture(job: Job, expect: Expect) -> tuple[cv2.VideoCapture, Decoder]:
    """`expect` is told, before each call that blocks, how many seconds that may take."""
    if job.source.kind == "device":
        return _open_device(job, expect)
    if job.source.kind == "csi":
        if not _has_gstreamer():
            raise Unavailable("this OpenCV has no GStreamer; use JetPack's, and uninstall the one from PyPI")
        return _open_pipeline(job, expect), "gstreamer"
    if JETSON_RELEASE.exists() and _has_gstreamer():
        # Software first: it tells an absent camera, and why, from one that the hardware cannot decode.
        _open_stream(job.source.address, expect).release()
        try:
            return _open_pipeline(job, expect), "gstreamer"
        except Unavailable:
            pass
    return _open_stream(job.source.address, expect), "ffmpeg"


def pipeline(job: Job) -> str:
    """Decode and scale in hardware, to twice the sampling's size: the area average does the rest."""
    width, height, fps = job.mode
    address = job.source.address
    source = {
        "csi": f"nvarguscamerasrc sensor-id={address} "
        f"! video/x-raw(memory:NVMM),width={width},height={height},framerate={fps}/1",
        "rtsp": f'rtspsrc location="{address}" protocols=tcp latency=100 '
        "! application/x-rtp,media=video ! decodebin",
        "http": f'souphttpsrc location="{address}" is-live=true do-timestamp=true ! decodebin',
    }[job.source.kind]
    size = ""
    if not isinstance(job.sampling, Preview):
        small_width, small_height = job.sampling.stored_size(width, height, job.turns)
        size = f",width={2 * small_width},height={2 * small_height}"
    return (
        f"{source} ! nvvidconv interpolation-method=Smart ! video/x-raw,format=BGRx{size} "
        "! videoconvert ! video/x-raw,format=BGR ! appsink drop=true max-buffers=1 sync=false"
    )


@cache
def _has_gstreamer() -> bool:
    return re.search(r"GStreamer:\s+YES", cv2.getBuildInformation()) is not None


def _open_pipeline(job: Job, expect: Expect) -> cv2.VideoCapture:
    expect(PIPELINE_START)
    read_timeout = DEVICE_TIMEOUT if job.source.kind == "csi" else KEY_FRAME_WAIT
    timeouts = _timeouts(KEY_FRAME_WAIT, read_timeout)
    capture = cv2.VideoCapture(pipeline(job), cv2.CAP_GSTREAMER, timeouts)
    # A pipeline can start and still fail to agree on a format.
    if not capture.grab():
        capture.release()
        raise Unavailable("the camera does not start at {} x {}, {} fps".format(*job.mode))
    return capture


def _open_stream(address: str, expect: Expect) -> cv2.VideoCapture:
    expect(OPEN_TIMEOUT)
    os.environ.setdefault("OPENCV_FFMPEG_CAPTURE_OPTIONS", FFMPEG_OPTIONS)
    # Each decoding thread holds back one frame, and OpenCV would start one for each core.
    os.environ.setdefault("OPENCV_FFMPEG_THREADS", "2")
    capture = cv2.VideoCapture(address, cv2.CAP_FFMPEG, _timeouts(OPEN_TIMEOUT, KEY_FRAME_WAIT))
    if not capture.isOpened():
        raise Unavailable("no video stream answers there")
    # When its probe times out, OpenCV still reports success, and then never converts a frame.
    if capture.get(cv2.CAP_PROP_FRAME_WIDTH) <= 0:
        capture.release()
        raise Unavailable("the camera answers, but sends no frames")
    if address.startswith("http") and capture.get(cv2.CAP_PROP_FRAME_COUNT) > 0:
        capture.release()
        raise Unavailable("this is a recording, not a live stream; download it and name the file")
    return capture


def _open_device(job: Job, expect: Expect) -> tuple[cv2.VideoCapture, Decoder]:
    path = Path(job.source.address).resolve()  # anew each time: the link moves when the camera is replugged
    if not path.exists():
        raise Unavailable("no such device; is the camera plugged in?")
    if not os.access(path, os.R_OK):
        raise Unavailable("permission denied; add this user to the group `video`")
    if path.is_fifo():
        return _open_pipe(Path(job.source.address), expect), "ffmpeg"

    # V4L2 also on a Jetson: a grab decodes nothing, so only the sampled frames cost anything.
    expect(OPEN_TIMEOUT)
    os.environ.setdefault("OPENCV_VIDEOIO_V4L_SELECT_TIMEOUT", str(DEVICE_TIMEOUT))
    capture = cv2.VideoCapture(str(path), cv2.CAP_V4L2)
    if not capture.isOpened():
        raise Unavailable("not a camera, or in use by another program")
    width, height, fps = job.mode
    # USB 2 carries HD at full rate only when it is compressed. A driver keeps the nearest mode that it has.
    capture.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))
    capture.set(cv2.CAP_PROP_FRAME_WIDTH, width)
    capture.set(cv2.CAP_PROP_FRAME_HEIGHT, height)
    capture.set(cv2.CAP_PROP_FPS, fps)
    return capture, "v4l2"


def _open_pipe(link: Path, expect: Expect) -> cv2.VideoCapture:
    """Wait for data first. OpenCV would count the wait as a timeout, and hang up on the writer as it came."""
    try:
        with os.fdopen(os.open(link, os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
            while not select.select([pipe], [], [], 0.5)[0]:
                expect(0.5)
                if not os.path.samestat(link.stat(), os.fstat(pipe.fileno())):
                    raise Unavailable("the pipe was replaced")
            return _open_stream(str(link.absolute()), expect)
    except OSError as error:
        raise Unavailable(f"cannot read the pipe: {error.strerror}") from None


def _timeouts(opening: int, reading: int) -> list[int]:
    return [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, opening * 1000, cv2.CAP_PROP_READ_TIMEOUT_MSEC, reading * 1000]
