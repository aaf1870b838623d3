"""The process that owns the model.

llama.cpp cannot cancel a call, and aborts on some files. A process of its own can be killed, and can crash,
without stopping the station.
"""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from prego_edge.anticipate.model import Model, Unavailable
from prego_edge.core.anticipation import Forecast, Fusion, Situation
from prego_edge.core.graph.rules import Rules
from prego_edge.errors import PregoError
from prego_edge.system.subprocesses import python_child

# Left to spin for milliseconds, llama.cpp's threads keep each other off a busy machine's cores.
FRUGAL = {"GOMP_SPINCOUNT": "1000", "OPENBLAS_NUM_THREADS": "1", "GGML_NO_BACKTRACE": "1"}


class Worker:
    """The caller's end. It takes one call at a time; only `kill` may come from another thread."""

    def __init__(self, model: Model, source: str) -> None:
        self._source = source
        self._unsent: Model | None = model
        self._fitting = False
        ours, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                **python_child(__name__, str(theirs.fileno()), **FRUGAL),
            )
        self._connection = Connection(ours.detach())

    def call(self, method: str, *arguments: object, timeout: float | None = None) -> Any:
        """Call a method of the model. Every failure is a `PregoError`."""
        try:
            if self._unsent:
                self._connection.send(self._unsent)
                self._unsent = None
            self._connection.send((method, arguments))
            if not self._connection.poll(timeout):
                self.kill()
                raise PregoError(f"{self._source}: timeout: no answer within {timeout:g} s")
            reply = self._connection.recv()
        except (EOFError, OSError):
            code = self._process.wait()
            cause = signal.strsignal(-code) if code < 0 else f"exit status {code}"
            raise PregoError(f"{self._source}: the language model crashed ({cause})") from None
        if isinstance(reply, PregoError):
            raise reply
        return reply

    def fit_further(self, rules: Rules, timeout: float | None = None) -> Fusion | None:
        """Take the fit one question further, so that a live question never waits long. None until done."""
        first, self._fitting = not self._fitting, True
        fusion = self.call("fit", rules if first else None, timeout=timeout)
        self._fitting = fusion is None
        return fusion

    def kill(self) -> None:
        self._process.kill()

    def close(self) -> None:
        self.kill()
        self._process.communicate()
        self._connection.close()


class _Server:
    """The worker's end."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._model: Model = connection.recv()

    def run(self) -> None:
        while True:
            rules = self._serve_until_fit()
            self._connection.send(_attempt(self._fit, rules))

    def _serve_until_fit(self) -> Rules:
        while True:
            method, arguments = self._connection.recv()
            if method == "fit":
                return arguments[0]
            self._connection.send(_attempt(getattr(self._model, method), *arguments))

    def _fit(self, rules: Rules) -> Fusion:
        from prego_edge.core.judge.fusion import fit_fusion

        return fit_fusion(rules, self._answer_in_turn)

    def _answer_in_turn(self, situation: Situation) -> Forecast:
        """Answer one of the fit's questions, after those of the caller."""
        progress: Unavailable | None = None
        while True:
            self._connection.send(progress)
            self._serve_until_fit()
            try:
                return self._model.answer(situation)
            except Unavailable as error:
                progress = error


def _attempt(function: Callable[..., object], *arguments: object) -> object:
    try:
        return function(*arguments)
    except PregoError as error:
        return error
    except ModuleNotFoundError as error:
        return PregoError(f"the language model needs the module '{error.name}'; install prego's [llm] extra")
    except OSError as error:
        return PregoError(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except Exception as error:
        return PregoError(f"the language model failed: {error!r}")


def _exit_with_parent() -> None:
    os.read(0, 1)
    os._exit(0)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which then ends this process
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    # When memory runs out, the kernel should take this process and leave the monitor.
    with contextlib.suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    _Server(Connection(int(sys.argv[1]))).run()
