"""What a local and a remote language model have in common."""

import math
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from pydantic import BaseModel

from prego_edge.anticipate.prompts import SAMPLED_TOKENS
from prego_edge.anticipate.settings import LlmSettings
from prego_edge.anticipate.symbols import Symbols
from prego_edge.core.anticipation import Forecast, Fusion, Situation
from prego_edge.core.runs import Run
from prego_edge.errors import PregoError

TOP_P = 0.9


class Unavailable(PregoError):
    """The model cannot answer now, but may later without being loaded again."""

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


@dataclass(frozen=True)
class ModelInfo:
    hash: str
    device: str  # cpu, gpu or remote
    memory: int  # bytes that it needs on this machine


class Model(Protocol):
    """It is made in the caller's process, and used in the worker's."""

    def study(self, runs: Sequence[Run], steps: Sequence[str]) -> None:
        """Take the examples for prompts. It is quick, and refuses what could never work."""

    def load(self) -> ModelInfo:
        """The slow part of starting, which may fail for want of memory."""

    def answer(self, situation: Situation) -> Forecast: ...


@dataclass(frozen=True)
class Sampling:
    answers: int
    tokens: int
    temperature: float
    seed: int

    @classmethod
    def of_paper(cls, settings: LlmSettings, prompt: str) -> "Sampling":
        answers, tokens = (1, 4) if settings.rule == "paper" else (25, SAMPLED_TOKENS)
        return cls(answers, tokens, settings.temperature, seed_for(settings, prompt))


def seed_for(settings: LlmSettings, prompt: str) -> int:
    """The same question gets the same samples, whatever was asked before it."""
    return zlib.crc32(prompt.encode(), settings.seed) >> 2


def from_log_probabilities(log_probabilities: dict[str, float]) -> Forecast:
    best = max(log_probabilities.values(), default=0.0)
    return Forecast({step: best - value for step, value in log_probabilities.items()})


def from_samples(samples: Iterable[bytes], symbols: Symbols, *, paper_rule: bool) -> Forecast:
    votes = Counter(step for step in map(symbols.named, samples) if step is not None)
    # Half a vote each keeps the surprise of a step that nobody named finite.
    forecast = from_log_probabilities({step: math.log(votes[step] + 0.5) for step in symbols.of_step})
    return Forecast(forecast.surprise, anticipated=frozenset(votes) if paper_rule else None)


class LlmStatus(BaseModel):
    """The language model's part of a station's status."""

    model: str
    # In any state but ready, the task graph judges alone wherever no earlier answer serves.
    state: Literal["loading", "ready", "degraded"] = "loading"
    fault: str | None = None
    hash: str | None = None
    device: str | None = None
    memory_mib: int | None = None
    # Null until fitted: the model's scores are published, but do not count yet.
    fusion: Fusion | None = None
    answered: int = 0  # steps that had the model's answer in time
    late: int = 0  # steps that had not
    failures: int = 0
