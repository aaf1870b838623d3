"""Prompts: correct runs as examples, then the current run with its next step left open."""

from collections.abc import Callable, Sequence
from functools import lru_cache

from prego_edge.anticipate.settings import LlmSettings
from prego_edge.anticipate.symbols import Symbols, plain
from prego_edge.core.anticipation import Situation
from prego_edge.core.runs import Run
from prego_edge.errors import PregoError

HEADINGS = {
    "referenced": ("Sequence type:", "Input Sequence:", "Next Symbol:"),
    "unreferenced": ("Context:", "Input:", "Output:"),
    "elaborate": (
        "Given the sequences of the following:",
        "Complete the following sequence:",
        "Sequence is completed with:",
    ),
}
EXAMPLE_SHARE = 2 / 3  # of the context; the current run has the rest
MAX_EXAMPLES = 32
SAMPLED_TOKENS = 8


class Prompts:
    def __init__(
        self, settings: LlmSettings, runs: Sequence[Run], steps: Sequence[str], count: Callable[[str], int]
    ) -> None:
        """`count` gives the number of tokens in a text."""
        self.symbols = Symbols(steps, settings.symbol_kind, settings.seed, count)
        self._headings = HEADINGS.get(settings.prompt_kind)
        self._terminator = "\n" if self._headings else "" if settings.symbol_kind == "letters" else ","
        # The text that follows a prompt when the next step is this one. Letters are all of one length, so
        # their terminator would tell nothing, and cost the model a token for each step.
        ending = "" if settings.symbol_kind == "letters" else self._terminator
        self.answers = {step: f" {symbol}{ending}" for step, symbol in self.symbols.of_step.items()}

        self._runs = [run for run in runs if run.steps]
        self._count = count
        self._room = settings.context - max([SAMPLED_TOKENS, *map(count, self.answers.values())])
        self._example = lru_cache(maxsize=None)(self._write_example)
        self._examples = lru_cache(maxsize=64)(self._choose_examples)
        self._refuse_unless_fitting(settings)

    def write(self, situation: Situation) -> str:
        examples, used = self._examples(situation.procedure, situation.variant, situation.without)
        label, steps = situation.variant or situation.procedure, situation.steps
        # Old steps go in growing blocks, not one by one, so the model's cache mostly stays valid.
        stride = max(1, self._room // 32)
        dropped = max(0, len(steps) - self._room) // stride * stride
        while self._count(question := self.question(label, steps[dropped:])) > self._room - used:
            if dropped >= len(steps):
                break
            dropped += stride
        return examples + question

    def question(self, label: str | None, steps: Sequence[str]) -> str:
        if not self._headings:
            return f"{plain(label or 'Steps')}:" + "".join(map(self._answer, steps))
        kind, so_far, following = self._headings
        sequence = ", ".join(["-1", *(self.symbols[step] for step in steps)])
        return (f"{kind} {plain(label)}\n" if label else "") + f"{so_far}\n {sequence}\n{following}\n"

    def _answer(self, step: str) -> str:
        return f" {self.symbols[step]}{self._terminator}"

    def _write_example(self, index: int) -> tuple[str, int]:
        run = self._runs[index]
        *before, last = run.names
        text = self.question(run.variant or run.procedure, before) + self._answer(last)
        text += "---\n" if self._headings else "\n"
        return text, self._count(text)

    def _choose_examples(
        self, procedure: str | None, variant: str | None, without: str | None
    ) -> tuple[str, int]:
        """As many of the procedure's runs as fit, the variant's own preferred."""
        usable = [index for index, run in enumerate(self._runs) if run.run != without]
        related = [index for index in usable if self._runs[index].procedure == procedure] or usable
        related.sort(key=lambda index: self._runs[index].variant != variant)
        chosen, used = [], 0
        for index in related[:MAX_EXAMPLES]:
            length = self._example(index)[1]
            if used + length <= EXAMPLE_SHARE * self._room:
                chosen.append(index)
                used += length
        # In the bundle's order, so that variants share one cached prompt where all runs fit.
        return "".join(self._example(index)[0] for index in sorted(chosen)), used

    def _refuse_unless_fitting(self, settings: LlmSettings) -> None:
        for procedure in dict.fromkeys(run.procedure for run in self._runs):
            if not self._examples(procedure, None, None)[0]:
                of_procedure = f" of '{procedure}'" if procedure else ""
                raise PregoError(
                    f"{settings.source}: no correct run{of_procedure} fits a context of {settings.context} "
                    "tokens; raise llm.context, or use a model with a longer one"
                )
