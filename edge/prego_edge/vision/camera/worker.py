"""The capture process: it drains a live camera through OpenCV, and reports its sampled frames."""

import os
import signal
import sys
import threading
import time
from dataclasses import replace
from multiprocessing.connection import Connection

import cv2

from prego_edge.vision.camera.decoder_log import DecoderLog
from prego_edge.vision.camera.messages import Captured, Decoder, Failed, Job, Waiting
from prego_edge.vision.camera.opening import IS_OLD_OPENCV, KEY_FRAME_WAIT, Opener, Unavailable
from prego_edge.vision.frames import Frame, Sampler, resize

# All in seconds.
FIRST_PAUSE, LONGEST_PAUSE = 0.25, 2.0
RELEASE_TIME = 2.0

# OpenCV fails a grab for one bad packet as it does for the stream's end.
MAX_FAILED_GRABS = 60
CSI_FAILURES_BEFORE_ADVICE = 3
CSI_ADVICE = "; check the cable and the jetson-io.py overlay, then `sudo systemctl restart nvargus-daemon`"


class Worker:
    def __init__(self, parent: Connection, job: Job) -> None:
        self._parent = parent
        self._job = job
        self._sampler = Sampler(job.sampling)
        self._log = DecoderLog()
        self._opener = Opener(job, self._expect, self._log)
        self._failures = 0

    def run(self) -> None:
        while True:
            problem = self._attempt()
            self._failures += 1
            if self._job.source.kind == "csi" and self._failures >= CSI_FAILURES_BEFORE_ADVICE:
                problem += CSI_ADVICE
            pause = min(LONGEST_PAUSE, FIRST_PAUSE * self._failures)
            self._parent.send(Failed(problem))
            self._expect(pause)
            time.sleep(pause)

    def _now(self) -> float:
        return round(time.monotonic() - self._job.origin, 3)

    def _expect(self, seconds: float) -> None:
        self._parent.send(Waiting(seconds))

    def _attempt(self) -> str:
        """Capture for as long as the camera gives frames. Returns why it stopped."""
        try:
            capture, decoder = self._opener.open()
        except Unavailable as error:
            return self._log.cause() or str(error)
        try:
            self._opener.job = replace(self._job, source=self._opener.job.source.pinned())
            self._expect(KEY_FRAME_WAIT)
            self._drain(capture, decoder)
        finally:
            capture.release()
        return self._log.cause() or "the camera stopped sending frames"

    def _drain(self, capture: cv2.VideoCapture, decoder: Decoder) -> None:
        """Grab every frame as it comes, so that none waits in a buffer. Convert only the sampled ones."""
        failed_grabs = 0
        damaged_until = 0.0
        while failed_grabs < (MAX_FAILED_GRABS if decoder == "ffmpeg" else 1):
            asked = self._now()
            is_grabbed = capture.grab()
            at = self._now()
            if at - asked >= KEY_FRAME_WAIT:  # timed out: what the decoder still holds is stale
                return
            failed_grabs = 0 if is_grabbed else failed_grabs + 1
            if not is_grabbed or self._log.report_damage():
                # Later frames are built on this one, so the smear lasts until the next key frame.
                damaged_until = at + KEY_FRAME_WAIT
            elif damaged_until and _is_key_frame(capture, decoder):
                damaged_until = 0.0
            if is_grabbed and self._sampler.takes(at):
                self._failures = 0
                self._parent.send(self._sample(capture, decoder, at, is_damaged=at < damaged_until))

    def _sample(self, capture: cv2.VideoCapture, decoder: Decoder, at: float, is_damaged: bool) -> Captured:
        is_read, image = (False, None) if is_damaged else capture.retrieve()
        # A USB camera's JPEG is decoded only now, and may turn out to be broken.
        if not is_read or image is None or (decoder == "v4l2" and self._log.report_damage()):
            return Captured(None, decoder, (0, 0))
        frame = Frame(resize(image, self._job.sampling, self._job.turns), at)
        return Captured(frame, decoder, (image.shape[1], image.shape[0]))


def _is_key_frame(capture: cv2.VideoCapture, decoder: Decoder) -> bool:
    """Where OpenCV cannot tell, the wait for a key frame is sat out."""
    return decoder != "ffmpeg" or (not IS_OLD_OPENCV and capture.get(cv2.CAP_PROP_FRAME_TYPE) == ord("I"))


def _stop_with(parent: Connection) -> None:
    """When the parent hangs up or dies: unwind, which releases the camera, or exit anyway if stuck."""
    parent.poll(None)
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(RELEASE_TIME)
    os._exit(1)


def main() -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    parent = Connection(sys.stdin.fileno())
    job = parent.recv()
    threading.Thread(target=_stop_with, args=(parent,), daemon=True).start()
    cv2.setNumThreads(1)
    Worker(parent, job).run()


if __name__ == "__main__":
    main()
