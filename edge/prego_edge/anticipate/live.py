"""The anticipator of the daemon: it works ahead on a thread of its own, and never makes a step wait."""

import logging
import threading
from collections import OrderedDict, deque
from dataclasses import replace

from prego_edge.anticipate.fits import Fits
from prego_edge.anticipate.model import LlmStatus, Model, ModelInfo, Unavailable
from prego_edge.anticipate.settings import LlmSettings
from prego_edge.anticipate.worker import Worker
from prego_edge.core.anticipation import Forecast, Situation
from prego_edge.core.graph.rules import Rules
from prego_edge.errors import PregoError
from prego_edge.system.files import MIB

MAX_QUESTIONS = 8
MAX_ANSWERS = 256
CHECK_TIMEOUT = 60
LOAD_TIMEOUT = 600
FIRST_PAUSE, LONGEST_PAUSE = 0.5, 60
FIT_TRIES = 3

log = logging.getLogger(__name__)


class LiveAnticipator:
    def __init__(self, model: Model, settings: LlmSettings, rules: Rules, fits: Fits) -> None:
        self._model, self._settings, self._rules, self._fits = model, settings, rules, fits
        self._changed = threading.Condition()  # guards the next five
        self._questions: deque[Situation] = deque(maxlen=MAX_QUESTIONS)
        self._answers: OrderedDict[Situation, Forecast] = OrderedDict()
        self._status = LlmStatus(model=settings.source)
        self._closed = False
        self._worker: Worker | None = None

        self._info: ModelInfo | None = None  # None until the model has answered, and after each fault
        self._pause = FIRST_PAUSE
        self._fit_tries = FIT_TRIES if settings.rule == "fusion" else 0
        try:
            self._start_worker()
        except BaseException:
            self._end_worker()
            raise
        self._thread = threading.Thread(target=self._supervise, name="llm", daemon=True)
        self._thread.start()

    def prepare(self, situation: Situation) -> None:
        with self._changed:
            if situation not in self._answers and situation not in self._questions:
                self._questions.append(situation)
                self._changed.notify_all()

    def forecast(self, situation: Situation) -> Forecast | None:
        with self._changed:
            if situation not in self._answers:
                self._status.late += 1
                self._forget(situation)
                return None
            self._status.answered += 1
            self._answers.move_to_end(situation)
            return replace(self._answers[situation], fusion=self._status.fusion)

    def wait_ready(self, timeout: float) -> bool:
        """Wait until the model is loaded and has answered all that was prepared, or has failed."""

        def settled() -> bool:
            state = self._status.state
            return state == "degraded" or (state == "ready" and not self._questions)

        with self._changed:
            return self._changed.wait_for(settled, timeout)

    def status(self) -> LlmStatus:
        with self._changed:
            return self._status.model_copy()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            if self._worker:
                self._worker.kill()
            self._changed.notify_all()
        self._thread.join(timeout=5)

    def _supervise(self) -> None:
        while not self._closed:
            try:
                self._do_next_piece()
            except Exception as error:  # whatever it is, the status must not go on saying ready
                self._back_off(error)
        self._end_worker()

    def _do_next_piece(self) -> None:
        worker = self._worker or self._start_worker()
        if self._info is None:
            self._load(worker)
            return
        with self._changed:
            self._changed.wait_for(lambda: self._questions or self._fit_is_due() or self._closed)
            newest = self._questions[-1] if self._questions else None
        if newest:
            self._answer(worker, newest)
        elif self._fit_is_due():
            self._fit_further(worker, self._info)

    def _start_worker(self) -> Worker:
        worker = Worker(self._model, self._settings.source)
        with self._changed:
            self._worker = worker
            if self._closed:
                worker.kill()
        worker.call("study", self._rules.runs, self._rules.steps, timeout=CHECK_TIMEOUT)
        return worker

    def _end_worker(self) -> None:
        with self._changed:
            worker, self._worker = self._worker, None
        if worker:
            worker.close()

    def _load(self, worker: Worker) -> None:
        info: ModelInfo = worker.call("load", timeout=LOAD_TIMEOUT)
        # Ready means that it has answered. This also reads a first prompt into the cache.
        first = self._rules.runs[0].procedure if self._rules.runs else None
        worker.call("answer", Situation(first, None, ()), timeout=LOAD_TIMEOUT)
        if info.hash != self._status.hash:
            stored = self._fits.find(info.hash) if self._settings.rule == "fusion" else None
            with self._changed:
                self._answers.clear()
                self._report(hash=info.hash, fusion=stored)
        self._info = info
        self._report(state="ready", fault=None, device=info.device, memory_mib=info.memory // MIB)
        log.info("language model %s is ready (%s)", self._settings.source, info.device)

    def _answer(self, worker: Worker, situation: Situation) -> None:
        forecast = worker.call("answer", situation, timeout=self._settings.timeout)
        self._pause = FIRST_PAUSE
        with self._changed:
            self._answers[situation] = forecast
            if len(self._answers) > MAX_ANSWERS:
                self._answers.popitem(last=False)
            self._forget(situation)
            self._changed.notify_all()

    def _fit_is_due(self) -> bool:
        return self._status.fusion is None and self._fit_tries > 0

    def _fit_further(self, worker: Worker, info: ModelInfo) -> None:
        try:
            fusion = worker.fit_further(self._rules, self._settings.timeout)
        except PregoError as error:
            # A fit that keeps breaking the worker must not keep the live steps from their scores.
            self._fit_tries -= not isinstance(error, Unavailable)
            raise
        self._pause = FIRST_PAUSE
        if fusion:
            self._report(fusion=fusion)
            self._fits.keep(info.hash, fusion)
            log.info("language model fitted: its weight beside the task graph is %.2f", fusion.weight)

    def _back_off(self, error: Exception) -> None:
        if self._closed:
            return
        self._info = None
        if not isinstance(error, Unavailable):
            self._end_worker()
        fault = f"{error}; the task graph judges alone"
        if fault != self._status.fault:
            log.warning("%s", fault)
        self._report(state="degraded", fault=fault, failures=self._status.failures + 1)
        pause = max(self._pause, error.retry_after if isinstance(error, Unavailable) else 0)
        self._pause = min(2 * self._pause, LONGEST_PAUSE)
        with self._changed:
            self._changed.wait_for(lambda: self._closed, pause)

    def _forget(self, situation: Situation) -> None:
        if situation in self._questions:
            self._questions.remove(situation)

    def _report(self, **changes: object) -> None:
        with self._changed:
            self._status = self._status.model_copy(update=changes)
            self._changed.notify_all()
