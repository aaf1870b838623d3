"""A network camera inside this process, on loopback."""

import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import cv2
import numpy as np

PART = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%s\r\n"


class LoopbackCamera:
    """Sends each picture that it is shown, as MJPEG."""

    def __init__(self) -> None:
        self._jpeg: bytes | None = None
        self._shown = threading.Condition()
        camera = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                self.send_response(200)
                self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
                self.end_headers()
                with suppress(ConnectionError):
                    while jpeg := camera._next():
                        self.wfile.write(PART % (len(jpeg), jpeg))

            def log_message(self, *_: object) -> None:
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}/video"
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def show(self, image: np.ndarray) -> None:
        self._send(cv2.imencode(".jpg", image)[1].tobytes())

    def close(self) -> None:
        self._server.shutdown()
        self._send(None)
        self._server.server_close()

    def _send(self, jpeg: bytes | None) -> None:
        with self._shown:
            self._jpeg = jpeg
            self._shown.notify_all()

    def _next(self) -> bytes | None:
        with self._shown:
            self._shown.wait()
            return self._jpeg
