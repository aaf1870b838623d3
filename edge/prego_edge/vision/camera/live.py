"""A live camera, captured in a process of its own.

Opening and reading can block for good, and a decoder can crash on damaged data. A thread can be neither
abandoned nor contained, and a process can. It also keeps the decoders' output, which quotes passwords,
out of the log.
"""

import atexit
import logging
import multiprocessing
import subprocess
import threading
import time
from contextlib import suppress
from dataclasses import replace
from multiprocessing.connection import Connection

from prego_edge.system.subprocesses import python_child
from prego_edge.vision.camera.capture import CameraSettings, CameraStatus
from prego_edge.vision.camera.messages import NO_ANSWER, NO_FRAMES, Captured, Failed, Job, Report, Waiting
from prego_edge.vision.frames import Frame, Sampling

log = logging.getLogger(__name__)

# All in seconds.
START_DEADLINE = 60.0  # for loading Python and OpenCV on a busy board
REPORT_DEADLINE = 3.5
STOP_DEADLINE = 3.0
CONNECTING_TIME = 8.0
DOWN_AFTER = 2.0
RESTART_PAUSE = 0.5
LOG_INTERVAL = 300.0


class LiveCamera:
    is_file = False
    finished = False

    def __init__(self, settings: CameraSettings, sampling: Sampling) -> None:
        mode = (settings.width, settings.height, settings.fps)
        self._job = Job(settings.parsed, sampling, mode, -settings.rotate // 90 % 4, time.monotonic())
        self._status = CameraStatus(source=self._job.source.name, state="connecting")
        self._unread: Frame | None = None
        self._last_at: float | None = None
        self._changed = threading.Condition()
        self._closing = threading.Event()
        self._logged: dict[str, float] = {}
        self._thread = threading.Thread(target=self._supervise, name="camera", daemon=True)
        self._thread.start()
        atexit.register(self.close)

    def read(self, timeout: float) -> Frame | None:
        with self._changed:
            self._changed.wait_for(lambda: self._unread, timeout)
            frame, self._unread = self._unread, None
            return frame

    def now(self) -> float:
        return time.monotonic() - self._job.origin

    def status(self) -> CameraStatus:
        with self._changed:
            age = None if self._last_at is None else round(self.now() - self._last_at, 3)
            return self._status.model_copy(update={"frame_age": age})

    def close(self) -> None:
        self._closing.set()
        self._thread.join()
        atexit.unregister(self.close)

    def _supervise(self) -> None:
        while not self._closing.is_set():
            try:
                self._run_worker()
            except (EOFError, ConnectionError):
                self._go_down("the capture process ended")
            except OSError as error:
                self._go_down(f"the capture process cannot start: {error.strerror}")
            self._closing.wait(RESTART_PAUSE)

    def _run_worker(self) -> None:
        child = python_child("prego_edge.vision.camera.worker")
        # With a display, as under `ssh -X`, NVIDIA's elements try to use it for EGL, and fail.
        child["env"].pop("DISPLAY", None)
        ours, theirs = multiprocessing.Pipe()
        with ours, theirs:
            worker = subprocess.Popen(
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
                **child,
            )
            try:
                theirs.close()
                ours.send(self._job)  # not as an argument, which any user could read
                self._listen(ours)
            finally:
                ours.close()  # at which it releases the camera, and exits
                with suppress(subprocess.TimeoutExpired):
                    worker.wait(STOP_DEADLINE)
                worker.kill()
                worker.wait()

    def _listen(self, worker: Connection) -> None:
        """Take reports until the camera is closed or the worker is stuck."""
        deadline = self.now() + START_DEADLINE
        while not self._closing.is_set():
            if worker.poll(0.25):
                report: Report = worker.recv()
                expected = report.seconds if isinstance(report, Waiting) else 1 / self._job.sampling.rate
                deadline = self.now() + expected + REPORT_DEADLINE
                if isinstance(report, Captured):
                    self._receive(report)
                elif isinstance(report, Failed):
                    self._go_down(report.problem)
            elif self.now() > deadline:
                self._go_down(NO_ANSWER)
                return
            elif self._status.state != "down" and self._is_overdue():
                self._go_down(NO_FRAMES)

    def _is_overdue(self) -> bool:
        if self._last_at is None:
            return self.now() > CONNECTING_TIME
        return self.now() - self._last_at > DOWN_AFTER + 1 / self._job.sampling.rate

    def _receive(self, captured: Captured) -> None:
        if captured.frame is None:
            self._status.damaged += 1
            if self._is_overdue():
                self._go_down("the frames are damaged")
            return
        if self._status.state != "up":
            self._job = replace(self._job, source=self._job.source.pinned())
            self._log(logging.INFO, "receiving {} x {} through {}".format(*captured.size, captured.decoder))
        with self._changed:
            status = self._status
            status.state, status.fault = "up", None
            status.decoder, status.size = captured.decoder, captured.size
            status.frames += 1
            status.dropped += self._unread is not None
            self._unread, self._last_at = captured.frame, captured.frame.at
            self._changed.notify_all()

    def _go_down(self, problem: str) -> None:
        with self._changed:
            self._status.outages += self._status.state == "up"
            self._status.state, self._status.fault = "down", problem
        self._log(logging.WARNING, problem)

    def _log(self, level: int, message: str) -> None:
        if self.now() >= self._logged.get(message, -LOG_INTERVAL) + LOG_INTERVAL:
            self._logged[message] = self.now()
            log.log(level, "camera %s: %s", self._status.source, message)
