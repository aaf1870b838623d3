"""An HTTP camera on loopback, whose pictures show their own number."""

import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import cv2
import numpy as np

FPS = 30
BITS = 16


def numbered(number):
    """The number as black and white bars, over a strip that is red on the left and blue on the right."""
    bars = np.array([255 * (number >> bit & 1) for bit in range(BITS)], np.uint8)
    image = np.tile(bars.repeat(20)[None, :, None], (180, 1, 3))
    image[120:, :160], image[120:, 160:] = (0, 0, 255), (255, 0, 0)
    return image


def number_in(image):
    bars = cv2.resize(image[: len(image) // 2, :, 1], (BITS, 1), interpolation=cv2.INTER_AREA)[0]
    return sum(1 << bit for bit in range(BITS) if bars[bit] > 128)


class MjpegCamera:
    """While `silent`, it answers a request and sends no frames. While `damaged`, it sends half of each."""

    def __init__(self):
        self.silent = self.damaged = False
        self.clients = 0
        self.status, self.kind, self.wakes_in = 200, "multipart/x-mixed-replace; boundary=frame", 0
        self.part = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %(size)d\r\n\r\n%(jpeg)s\r\n"
        self._started = time.monotonic()
        self._closed = False
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.camera = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/video"
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    @property
    def number(self):
        return int((time.monotonic() - self._started) * FPS)

    def send_frames(self, output):
        time.sleep(self.wakes_in)
        while not self._closed:
            time.sleep(1 / FPS)
            if not self.silent:
                jpeg = cv2.imencode(".jpg", numbered(self.number))[1].tobytes()
                jpeg = jpeg[: len(jpeg) // 2] if self.damaged else jpeg
                output.write(self.part % {b"size": len(jpeg), b"jpeg": jpeg})

    def close(self):
        self._closed = True
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.camera.clients += 1
        self.send_response(self.server.camera.status)
        self.send_header("Content-Type", self.server.camera.kind)
        self.end_headers()
        if not self.server.camera.kind.startswith("multipart"):
            self.wfile.write(b"<html>Camera</html>")
            return
        with suppress(ConnectionError):
            self.server.camera.send_frames(self.wfile)

    def log_message(self, *_):
        pass
