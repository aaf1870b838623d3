"""Being a systemd service: sd_notify(3), and log lines that read well in the journal."""

import logging
import os
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from prego_edge.core.wording import printable
from prego_edge.system.secrets import mask

START_EXTENSION = 30.0
_PRIORITIES = {logging.DEBUG: 7, logging.INFO: 6, logging.WARNING: 4, logging.ERROR: 3, logging.CRITICAL: 2}


class Notifier:
    """Tells systemd how the service is. Without systemd it does nothing."""

    def __init__(self) -> None:
        address = os.environ.get("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        self._ping_interval = int(os.environ.get("WATCHDOG_USEC", 0)) / 1e6 / 4
        self._next_ping = 0.0

    @contextmanager
    def starting(self) -> Iterator[None]:
        """Keep the start from timing out while the block runs, and report readiness if it succeeds."""
        done = threading.Event()

        def extend() -> None:
            while True:
                self._send(f"EXTEND_TIMEOUT_USEC={START_EXTENSION * 1e6:.0f}")
                if done.wait(1):
                    return

        extender = threading.Thread(target=extend, name="start-up", daemon=True)
        extender.start()
        try:
            yield
        finally:
            done.set()
            extender.join()
        self._send("READY=1")

    def status(self, text: str) -> None:
        self._send(f"STATUS={printable(' '.join(mask(text).splitlines()))}")

    def made_progress(self) -> None:
        """Feed the watchdog. Only a finished pass of the main loop may call this."""
        if self._ping_interval and time.monotonic() >= self._next_ping:
            self._next_ping = time.monotonic() + self._ping_interval
            self._send("WATCHDOG=1")

    def stopping(self) -> None:
        self._send("STOPPING=1")

    def _send(self, message: str) -> None:
        if self._address:
            with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notify:
                notify.sendto(message.encode(), socket.MSG_DONTWAIT, self._address)


class _Formatter(logging.Formatter):
    def __init__(self, journal: bool) -> None:
        super().__init__("%(message)s" if journal else "%(asctime)s %(levelname)-7s %(message)s", "%H:%M:%S")
        self._journal = journal

    def format(self, record: logging.LogRecord) -> str:
        # The journal adds the time itself, and reads each line's priority from a prefix.
        prefix = f"<{_PRIORITIES.get(record.levelno, 6)}>" if self._journal else ""
        lines = mask(super().format(record)).split("\n")
        # The lines of a traceback are indented, so that none can pass for an entry of its own.
        return prefix + f"\n{prefix}  ".join(map(printable, lines))

    def formatMessage(self, record: logging.LogRecord) -> str:
        return printable(mask(super().formatMessage(record)))


def log_to_stderr() -> None:
    """Send every log line and traceback to stderr, with secrets masked."""
    stream = os.fstat(sys.stderr.fileno())
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}"))
    logging.basicConfig(level=logging.INFO, handlers=[handler], force=True)
    logging.captureWarnings(True)
    sys.excepthook = lambda *error: logging.critical("stopped by a fault", exc_info=error)
    threading.excepthook = lambda ended: logging.error("a thread ended by a fault", exc_info=ended.exc_value)
