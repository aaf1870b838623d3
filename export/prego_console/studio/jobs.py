"""Runs of `prego-export`, one at a time. They belong to the console, so they outlive a browser's tab."""

import logging
import re
import threading
import time
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, PrivateAttr, ValidationError

from prego_console.studio.child import Child, Stopped
from prego_console.studio.product import Product
from prego_edge.errors import PregoError
from prego_edge.system.files import replacing

RECORD = ".job.json"
MOST_LINES = 200
INTERRUPTED = "The console was stopped meanwhile."

Kind = Literal["label", "teach", "check", "compare"]
WRITING: tuple[Kind, ...] = ("teach", "check")  # as they end, they replace the bundle and procedure.yaml

log = logging.getLogger(__name__)


class Job(BaseModel):
    kind: Kind
    state: Literal["waiting", "running", "done", "failed", "cancelled"] = "waiting"
    began: float = Field(default_factory=time.time)
    stage: str = ""
    percent: int | None = None  # of the stage
    lines: list[str] = []  # all else that the command said
    error: str = ""
    _child: Child | None = PrivateAttr(None)
    _is_cancelled: bool = PrivateAttr(False)

    @property
    def is_active(self) -> bool:
        return self.state in ("waiting", "running")

    @property
    def seconds(self) -> float:
        return time.time() - self.began

    @property
    def warnings(self) -> list[str]:
        return [line.removeprefix("warning: ") for line in self.lines if line.startswith("warning: ")]

    def export(self, *arguments: str | Path, good: Collection[int] = (0,)) -> str:
        self._child = Child("prego_export", *arguments)
        if self._is_cancelled:
            raise Stopped
        return self._child.run(self._hear, good)

    def cancel(self) -> None:
        self._is_cancelled = True
        if self._child:
            self._child.stop()
        elif self.state == "waiting":
            self.state = "cancelled"

    def _hear(self, line: str) -> None:
        if progress := re.fullmatch(r"(.+): (\d{1,3})%", line):
            self.stage, self.percent = progress[1], int(progress[2])
            return
        if line.startswith(f"{self.stage}: done"):
            self.stage, self.percent = "", None
        self.lines = [*self.lines, line][-MOST_LINES:]


class Jobs:
    def __init__(self) -> None:
        self._pool, self._starting = ThreadPoolExecutor(1, "jobs"), threading.Lock()
        self._latest: dict[Product, Job] = {}

    def latest(self, product: Product) -> Job | None:
        """A copy, which stays as it is while a page is made of it."""
        return job.model_copy() if (job := self._latest.get(product)) else _recorded(product)

    def cancel(self, product: Product) -> None:
        if job := self._latest.get(product):
            job.cancel()

    def is_busy(self, product: Product, kinds: Collection[Kind] | None = None) -> bool:
        return bool(
            (job := self._latest.get(product)) and job.is_active and job.kind in (kinds or [job.kind])
        )

    def refuse_if_busy(self, product: Product, kinds: Collection[Kind] | None = None) -> None:
        if self.is_busy(product, kinds):
            raise PregoError("The console is still working on this product. Wait for that, or cancel it.")

    def start(self, product: Product, kind: Kind, work: Callable[[Job], object]) -> None:
        with self._starting:
            self.refuse_if_busy(product)
            job = self._latest[product] = Job(kind=kind)
            _record(product, job)
            self._pool.submit(self._run, product, job, work)

    def close(self) -> None:
        for job in list(self._latest.values()):
            job.cancel()
        self._pool.shutdown()

    def _run(self, product: Product, job: Job, work: Callable[[Job], object]) -> None:
        try:
            if job.is_active:
                job.state, job.began = "running", time.time()
                work(job)
                job.state = "done"
        except Stopped:
            job.state = "cancelled"
        except Exception as error:  # a job that stayed "running" would block its product for good
            if not isinstance(error, PregoError | OSError):
                log.exception("%s of %s failed", job.kind, product.name)
            job.error, job.state = str(error), "failed"
        with self._starting:  # or this record could replace that of the next job
            if self._latest[product] is job:
                _record(product, job)


def _record(product: Product, job: Job) -> None:
    """For after a restart. On a full disk, the job is still known until then."""
    with suppress(OSError, PregoError), replacing(product.folder / RECORD) as draft:
        draft.write_text(job.model_dump_json(), encoding="utf-8")


def _recorded(product: Product) -> Job | None:
    try:
        job = Job.model_validate_json((product.folder / RECORD).read_bytes())
    except (OSError, ValidationError):
        return None
    return job.model_copy(update={"state": "failed", "error": INTERRUPTED}) if job.is_active else job
