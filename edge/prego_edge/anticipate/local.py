"""A GGUF model on this machine."""

import os
import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from prego_edge.anticipate.model import ModelInfo, Sampling, from_log_probabilities, from_samples
from prego_edge.anticipate.prompts import Prompts
from prego_edge.anticipate.settings import LlmSettings
from prego_edge.core.anticipation import Forecast, Situation
from prego_edge.core.runs import Run
from prego_edge.errors import PregoError
from prego_edge.system.files import MIB, sha256

if TYPE_CHECKING:
    from prego_edge.anticipate.llama import Llama

MAX_THREADS = 8  # more only wait for memory


class LocalModel:
    """llama.cpp is imported inside the methods, so that only the worker process loads it."""

    def __init__(self, path: Path, settings: LlmSettings) -> None:
        self._path = path
        self._settings = settings

    def study(self, runs: Sequence[Run], steps: Sequence[str]) -> None:
        from prego_edge.anticipate.llama import shared_length

        tokenize = self._llama.tokenize
        settings = self._settings.model_copy(update={"context": self._context})
        self._prompts = Prompts(settings, runs, steps, lambda text: len(tokenize(text)))

        # An answer is tokenized together with its question, whose last tokens may merge with it.
        question = self._prompts.question(None, ())
        alone = tokenize(question)
        together = [tokenize(question + answer) for answer in self._prompts.answers.values()]
        stem = min((shared_length(alone, tokens) for tokens in together), default=len(alone))
        self._merged = len(alone) - stem
        self._answers = [tuple(tokens[stem:]) for tokens in together]

    def load(self) -> ModelInfo:
        needed, free = self._llama.memory(self._context), free_memory()
        sizes = f"it needs {needed // MIB} MiB, and {free // MIB} MiB are free"
        if needed > free:
            raise PregoError(f"{self._path}: the model does not fit: {sizes}")
        # One core stays free for the frames.
        threads = self._settings.threads or min(max(len(os.sched_getaffinity(0)) - 1, 1), MAX_THREADS)
        try:
            self._llama.load(self._context, threads)
        except PregoError as error:
            raise PregoError(f"{error} ({sizes})") from None
        return ModelInfo(sha256(self._path)[:16], "gpu" if self._llama.on_gpu else "cpu", needed)

    def answer(self, situation: Situation) -> Forecast:
        from prego_edge.anticipate import tree

        prompt, symbols = self._prompts.write(situation), self._prompts.symbols
        tokens = self._llama.tokenize(prompt)
        del tokens[len(tokens) - self._merged :]
        if self._settings.rule == "fusion":
            scores = tree.score(self._llama, tokens, self._answers)
            return from_log_probabilities(dict(zip(self._prompts.answers, scores, strict=True)))
        samples = tree.sample(
            self._llama, tokens, Sampling.of_paper(self._settings, prompt), symbols.undecided
        )
        return from_samples(samples, symbols, paper_rule=True)

    @cached_property
    def _llama(self) -> "Llama":
        from prego_edge.anticipate.llama import Llama

        return Llama(self._path)

    @property
    def _context(self) -> int:
        return min(self._settings.context, self._llama.max_context)


def free_memory() -> int:
    """Bytes that can be had without swapping. On a Jetson the GPU draws on the same memory."""
    return 1024 * int(re.findall(r"MemAvailable:\s*(\d+)", Path("/proc/meminfo").read_text())[0])
