"""The anticipator of `replay` and `evaluate`: it waits for every answer, so speed changes no result."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import TypeVar

from prego_edge.anticipate.fits import Fits
from prego_edge.anticipate.model import LlmStatus, Model, ModelInfo, Unavailable
from prego_edge.anticipate.settings import LlmSettings
from prego_edge.anticipate.worker import Worker
from prego_edge.core.anticipation import Forecast, Fusion, Situation
from prego_edge.core.graph.rules import Rules
from prego_edge.system.files import MIB

RETRY_PAUSES = (0.5, 1, 2)

Reply = TypeVar("Reply")


class WaitingAnticipator:
    def __init__(self, model: Model, settings: LlmSettings, rules: Rules, fits: Fits) -> None:
        self._settings = settings
        self._worker = Worker(model, settings.source)
        self._answer = lru_cache(maxsize=1024)(self._ask)
        self._answered = 0
        self._fusion: Fusion | None = None
        try:
            self._study(rules, fits)
            self.info: ModelInfo = self._worker.call("load")
        except BaseException:
            self.close()
            raise

    def use(self, rules: Rules) -> None:
        """Go on with other rules and their runs, without loading the model again."""
        self._study(rules, Fits(self._settings, rules, None, None))

    def fit(self) -> Fusion:
        """The fusion, fitted now unless a stored one serves."""
        self._fusion = self._fusion or self._fits.find(self.info.hash)
        if self._fusion is None:
            while self._fusion is None:
                self._fusion = _patiently(lambda: self._worker.fit_further(self._rules))
            self._fits.keep(self.info.hash, self._fusion)
        return self._fusion

    def prepare(self, situation: Situation) -> None:
        """Nothing is gained by starting early."""

    def forecast(self, situation: Situation) -> Forecast:
        fusion = self.fit() if self._settings.rule == "fusion" else None
        self._answered += 1
        return replace(self.answer(situation), fusion=fusion)

    def answer(self, situation: Situation) -> Forecast:
        """The model's own answer, which needs no fit."""
        return self._answer(situation)

    def status(self) -> LlmStatus:
        return LlmStatus(
            model=self._settings.source,
            state="ready",
            hash=self.info.hash,
            device=self.info.device,
            memory_mib=self.info.memory // MIB,
            fusion=self._fusion,
            answered=self._answered,
        )

    def close(self) -> None:
        self._worker.close()

    def _study(self, rules: Rules, fits: Fits) -> None:
        self._worker.call("study", rules.runs, rules.steps)
        self._answer.cache_clear()
        self._rules, self._fits = rules, fits
        self._fusion = None

    def _ask(self, situation: Situation) -> Forecast:
        return _patiently(lambda: self._worker.call("answer", situation))


def _patiently(call: Callable[[], Reply]) -> Reply:
    for pause in RETRY_PAUSES:
        try:
            return call()
        except Unavailable as error:
            time.sleep(max(pause, error.retry_after))
    return call()
