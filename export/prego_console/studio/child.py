"""One of PREGO's programs as a child process, whose work gives way to the operators' pages."""

import os
import signal
import threading
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen

from prego_edge.errors import PregoError
from prego_edge.system.subprocesses import python_child

NICENESS = 10


class Stopped(Exception):
    """The child was told to stop."""


class Child:
    """It writes to pipes, so that a full disk cannot swallow the message which says so."""

    def __init__(self, module: str, *arguments: str | Path) -> None:
        self._options = python_child(module, *map(str, arguments))
        self._process: Popen[str] | None = None
        self._is_stopped, self._starting = False, threading.Lock()

    def run(self, hear: Callable[[str], object] = lambda line: None, good: Collection[int] = (0,)) -> str:
        """Returns its standard output. `hear` gets each line of its standard error."""
        with self._starting:
            if self._is_stopped:
                raise Stopped
            process = self._process = Popen(
                **self._options, stdin=DEVNULL, stdout=PIPE, stderr=PIPE, text=True, errors="replace"
            )
            os.setpriority(os.PRIO_PROCESS, process.pid, max(NICENESS, os.nice(0)))
        last = ""
        with process, ThreadPoolExecutor(1) as reader:
            assert process.stdout and process.stderr
            output = reader.submit(process.stdout.read)
            for last in filter(None, map(str.strip, process.stderr)):
                hear(last)
        if process.returncode in good:
            return output.result()
        if self._is_stopped:
            raise Stopped
        raise PregoError(_cause(process.returncode, last))

    def stop(self) -> None:
        with self._starting:
            self._is_stopped = True
            if self._process:
                self._process.terminate()


def _cause(exit_code: int, last_line: str) -> str:
    if exit_code == -signal.SIGKILL:
        return "It was killed. Most likely the console's machine ran out of memory."
    if exit_code < 0 or exit_code == 128 + signal.SIGTERM:
        return f"It ended unexpectedly: {signal.strsignal(abs(exit_code) % 128)}."
    return last_line.removeprefix("prego-export: ")
