"""Opening each kind of live source in OpenCV, with a Jetson's hardware decoder where there is one."""

import math
import os
import re
import select
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

import cv2

from prego_edge.system.board import JETSON_RELEASE
from prego_edge.vision.camera.decoder_log import DecoderLog, http_cause
from prego_edge.vision.camera.messages import NO_ANSWER, SILENT, Decoder, Job
from prego_edge.vision.frames import Preview

# All in seconds.
OPEN_TIMEOUT = 4
SLOW_OPEN_TIMEOUT = 15  # for a camera that wakes when it is asked
# A stream shows nothing before its next key frame, which x264's default puts 8.3 s apart at 30 fps.
KEY_FRAME_WAIT = 9
# Short enough that a silent USB or CSI camera is released in good order, before its process is abandoned.
DEVICE_TIMEOUT = 2
# GStreamer lists its plugins when it is first used.
PIPELINE_START = 20

# The default probes would delay a reconnect.
FFMPEG_OPTIONS = "formatprobesize;16384|analyzeduration;500000|fpsprobesize;0"
# The ways to ask for a stream, in turn.
WAYS = {
    # TCP first, because a packet lost over UDP smears the picture.
    "rtsp": ("|rtsp_transport;tcp", "|rtsp_transport;udp+udp_multicast"),
    # ESP32 cameras put the boundary after each picture, which leaves only the JPEG markers to go by.
    "http": ("", "|input_format;mjpeg"),
    "device": ("",),
}
USERS_OPTIONS = os.environ.get("OPENCV_FFMPEG_CAPTURE_OPTIONS")
# Before 4.7, as in Ubuntu's own package, OpenCV tells no frame's type and takes no timeouts for GStreamer.
IS_OLD_OPENCV = not hasattr(cv2, "CAP_PROP_FRAME_TYPE")
MOST_HARDWARE_SCALING = 16  # by the Jetson's video image compositor

Expect = Callable[[float], None]


class Unavailable(Exception):
    """The camera did not open. The message holds no password."""


class Opener:
    """`expect` is told, before each call that blocks, how many seconds that may take."""

    def __init__(self, job: Job, expect: Expect, log: DecoderLog) -> None:
        self.job, self._expect, self._log = job, expect, log
        self._timeout = OPEN_TIMEOUT

    def open(self) -> tuple[cv2.VideoCapture, Decoder]:
        source = self.job.source
        if source.kind == "device":
            return self._open_device()
        if source.kind == "csi":
            if not _has_gstreamer():
                raise Unavailable(
                    "this OpenCV has no GStreamer; use JetPack's, and uninstall the one from PyPI"
                )
            return self._open_pipeline(self.job.mode[:2]), "gstreamer"
        if JETSON_RELEASE.exists() and _has_gstreamer():
            # Software first: it tells an absent camera, and why, from one that the hardware cannot decode.
            probe = self._open_stream(source.address)
            size = int(probe.get(cv2.CAP_PROP_FRAME_WIDTH)), int(probe.get(cv2.CAP_PROP_FRAME_HEIGHT))
            probe.release()
            with suppress(Unavailable):
                return self._open_pipeline(size), "gstreamer"
        return self._open_stream(source.address), "ffmpeg"

    def _open_pipeline(self, size: tuple[int, int]) -> cv2.VideoCapture:
        self._expect(PIPELINE_START)
        read_timeout = DEVICE_TIMEOUT if self.job.source.kind == "csi" else KEY_FRAME_WAIT
        timeouts = [] if IS_OLD_OPENCV else _timeouts(KEY_FRAME_WAIT, read_timeout)
        capture = cv2.VideoCapture(pipeline(self.job, size), cv2.CAP_GSTREAMER, timeouts)
        # A pipeline can start and still fail to agree on a format.
        if not capture.grab():
            capture.release()
            raise Unavailable("the camera does not start at {} x {}, {} fps".format(*self.job.mode))
        return capture

    def _open_stream(self, address: str) -> cv2.VideoCapture:
        # Each decoding thread holds back one frame, and OpenCV would start one for each core.
        os.environ.setdefault("OPENCV_FFMPEG_THREADS", "2")
        for way in WAYS[self.job.source.kind]:
            os.environ["OPENCV_FFMPEG_CAPTURE_OPTIONS"] = USERS_OPTIONS or FFMPEG_OPTIONS + way
            self._expect(self._timeout)
            deadline = time.monotonic() + self._timeout
            capture = cv2.VideoCapture(address, cv2.CAP_FFMPEG, _timeouts(self._timeout, KEY_FRAME_WAIT))
            # When its probe times out, OpenCV still reports success, and then never converts a frame.
            if (has_answered := capture.isOpened()) and capture.get(cv2.CAP_PROP_FRAME_WIDTH) > 0:
                break
            capture.release()
            if time.monotonic() >= deadline:
                self._timeout = SLOW_OPEN_TIMEOUT if self._timeout == OPEN_TIMEOUT else OPEN_TIMEOUT
                raise Unavailable(SILENT if has_answered else NO_ANSWER)
            if cause := self._log.cause():
                raise Unavailable(cause)
        else:
            self._expect(2 * OPEN_TIMEOUT)
            cause = http_cause(address, OPEN_TIMEOUT) if address.startswith("http") else None
            raise Unavailable(cause or "what answers there is no video stream; check the port and the path")
        if address.startswith("http") and capture.get(cv2.CAP_PROP_FRAME_COUNT) > 0:
            capture.release()
            raise Unavailable("this is a recording, not a live stream; download it and name the file")
        return capture

    def _open_device(self) -> tuple[cv2.VideoCapture, Decoder]:
        path = Path(self.job.source.address).resolve()  # anew each time: a replug moves the link
        if not path.exists():
            raise Unavailable("no such device; is the camera plugged in?")
        if not os.access(path, os.R_OK):
            raise Unavailable("permission denied; add this user to the group `video`")
        if path.is_fifo():
            return self._open_pipe(Path(self.job.source.address)), "ffmpeg"

        # V4L2 also on a Jetson: a grab decodes nothing, so only the sampled frames cost anything.
        self._expect(OPEN_TIMEOUT)
        os.environ.setdefault("OPENCV_VIDEOIO_V4L_SELECT_TIMEOUT", str(DEVICE_TIMEOUT))
        capture = cv2.VideoCapture(str(path), cv2.CAP_V4L2)
        if not capture.isOpened():
            raise Unavailable("not a camera, or in use by another program")
        width, height, fps = self.job.mode
        # USB 2 carries HD at full rate only when it is compressed. A driver takes its nearest mode.
        capture.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))
        capture.set(cv2.CAP_PROP_FRAME_WIDTH, width)
        capture.set(cv2.CAP_PROP_FRAME_HEIGHT, height)
        capture.set(cv2.CAP_PROP_FPS, fps)
        return capture, "v4l2"

    def _open_pipe(self, link: Path) -> cv2.VideoCapture:
        """Wait for data first. OpenCV would take the wait for a timeout, and hang up on the writer."""
        try:
            with os.fdopen(os.open(link, os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
                while not select.select([pipe], [], [], 0.5)[0]:
                    self._expect(0.5)
                    if not os.path.samestat(link.stat(), os.fstat(pipe.fileno())):
                        raise Unavailable("the pipe was replaced")
                return self._open_stream(str(link.absolute()))
        except OSError as error:
            raise Unavailable(f"cannot read the pipe: {error.strerror}") from None


def pipeline(job: Job, sent: tuple[int, int]) -> str:
    """Decode and scale in hardware, to about twice the sampling's size: the area average does the rest.

    `sent` is the camera's own size.
    """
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
        small = job.sampling.stored_size(*sent, job.turns)
        # The picture keeps its shape, since the sampling depends on that.
        scale = max(2 * small[0] / sent[0], 2 * small[1] / sent[1], 1 / MOST_HARDWARE_SCALING)
        size = ",width={},height={}".format(*(2 * math.ceil(side * min(1, scale) / 2) for side in sent))
    return (
        f"{source} ! nvvidconv interpolation-method=Smart ! video/x-raw,format=BGRx{size} "
        "! videoconvert ! video/x-raw,format=BGR ! appsink drop=true max-buffers=1 sync=false"
    )


@cache
def _has_gstreamer() -> bool:
    return re.search(r"GStreamer:\s+YES", cv2.getBuildInformation()) is not None


def _timeouts(opening: int, reading: int) -> list[int]:
    return [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, opening * 1000, cv2.CAP_PROP_READ_TIMEOUT_MSEC, reading * 1000]
