"""A real RTSP camera on loopback: MediaMTX, fed by ffmpeg."""

import base64
import hashlib
import json
import shutil
import signal
import subprocess
import urllib.request

import pytest

from tests.support.broker_fixtures import free_port, wait_until

STREAM_ENCODING = ["-c:v", "libx264", "-preset", "ultrafast", "-tune", "zerolatency", "-pix_fmt", "yuv420p"]


class RtspCamera:
    """Nothing listens at `url` until `start`. It can be stopped, stalled and started again."""

    def __init__(self, folder):
        self._folder = folder
        self.port, self._api_port = free_port(), free_port()
        self.url = f"rtsp://127.0.0.1:{self.port}/camera"
        self._server = self._feed = None
        self.transport = "tcp"

    def start(self, video=None, *, loop=True, copy=False, login=None, max_readers=0):
        """Serve a file in real time, an HTTP camera or a test pattern. `copy` sends H.264 as it is.

        `login` is the user and password that readers must give.
        """
        self._start_server(login, max_readers)
        source = ["-re", "-f", "lavfi", "-i", "testsrc2=size=320x180:rate=30"]
        if str(video).startswith("http://"):
            source = ["-use_wallclock_as_timestamps", "1", "-i", video, "-r", "30"]
        elif video:
            source = ["-re", "-stream_loop", "-1" if loop else "0", "-i", str(video)]
        encoding = ["-c:v", "copy"] if copy else [*STREAM_ENCODING, "-g", "10", "-threads", "1"]
        output = ["-an", *encoding, "-f", "rtsp", "-rtsp_transport", self.transport, self.url]
        self._feed = subprocess.Popen(["ffmpeg", "-nostdin", "-v", "error", *source, *output])
        wait_until(lambda: self._path().get("ready"))

    def stop(self):
        for process in filter(None, (self._feed, self._server)):
            process.kill()
            process.wait()
        self._server = self._feed = None

    def stall(self):
        """Handshakes still succeed, and no frames follow."""
        self._feed.send_signal(signal.SIGSTOP)

    def resume(self):
        self._feed.send_signal(signal.SIGCONT)

    @property
    def readers(self):
        return len(self._path()["readers"])

    def _start_server(self, login, max_readers):
        user, password = login or ("any", "")
        config = {
            "logLevel": "error",
            "readTimeout": "1h",
            "rtspAddress": f"127.0.0.1:{self.port}",
            "rtspTransports": [self.transport],
            "rtpAddress": f"127.0.0.1:{(even := free_port() & ~1)}",
            "rtcpAddress": f"127.0.0.1:{even + 1}",
            "api": True,
            "apiAddress": f"127.0.0.1:{self._api_port}",
            **dict.fromkeys(["rtmp", "hls", "webrtc", "srt"], False),
            "authInternalUsers": [
                {"user": "any", "permissions": [{"action": "publish"}, {"action": "api"}]},
                {"user": user, "pass": _hashed(password), "permissions": [{"action": "read"}]},
            ],
            "paths": {"camera": {"maxReaders": max_readers}},
        }
        file = self._folder / "mediamtx.yml"
        file.write_text(json.dumps(config))
        self._server = subprocess.Popen(["mediamtx", str(file)], cwd=self._folder)
        wait_until(self._path)

    def _path(self):
        assert self._server.poll() is None, "MediaMTX has exited"
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with direct.open(f"http://127.0.0.1:{self._api_port}/v3/paths/get/camera") as answer:
                return json.load(answer)
        except OSError:
            return {}


def _hashed(password):
    """MediaMTX takes a plain password only if it is made of certain characters."""
    return password and "sha256:" + base64.b64encode(hashlib.sha256(password.encode()).digest()).decode()


@pytest.fixture
def rtsp(tmp_path):
    if not shutil.which("mediamtx"):
        pytest.skip("needs mediamtx on the PATH: conda-forge has it")
    camera = RtspCamera(tmp_path)
    yield camera
    camera.stop()
