"""What stands for each step in a prompt, and reading a step back from a model's text."""

import itertools
import random
import re
import string
from collections.abc import Callable, Iterable

from prego_edge.anticipate.settings import SymbolKind

MAX_NAME = 60
# Three bytes each in UTF-8: with its space, one fits the paper's four tokens even when spelt bytewise.
PICTOGRAPHS = range(0x2600, 0x27C0)
IDEOGRAPHS = range(0x4E00, 0xA000)

_FIRST_WORD = re.compile(rb"\s*([^\s,.]*)(.?)", re.DOTALL)


def plain(name: str) -> str:
    """A user's name as one word, so that it can pass for no separator, heading or special token."""
    return re.sub(r"[\W_]+", "-", name)[:MAX_NAME].strip("-") or "x"


class Symbols:
    def __init__(
        self, steps: Iterable[str], kind: SymbolKind, seed: int, tokens: Callable[[str], int]
    ) -> None:
        """`tokens` counts those in a text."""
        # By name, since an order taken from the runs would give away a left-out run.
        names = sorted(set(steps))
        *symbols, self._stranger = _make([*names, "other"], kind, seed, tokens)
        self.of_step = dict(zip(names, symbols, strict=True))
        self._step_of = {symbol.encode(): step for step, symbol in self.of_step.items()}
        self._begun: dict[bytes, list[str]] = {}
        for symbol, step in self._step_of.items():
            for length in range(len(symbol) + 1):
                self._begun.setdefault(symbol[:length], []).append(step)

    def __getitem__(self, step: str) -> str:
        """All steps that the bundle does not know share one symbol."""
        return self.of_step.get(step, self._stranger)

    def candidates(self, text: bytes) -> list[str]:
        """The steps that an answer which begins with `text` can name."""
        word, ended = _first_word(text)
        if ended:
            return [self._step_of[word]] if word in self._step_of else []
        return self._begun.get(word, [])

    def undecided(self, text: bytes) -> bool:
        """Whether more text could change what `text` names."""
        word, ended = _first_word(text)
        return not ended and word in self._begun

    def named(self, text: bytes) -> str | None:
        """The step that an answer names. One cut off inside a symbol counts if only that symbol fits."""
        word, _ = _first_word(text)
        candidates = self.candidates(text) if word else []
        return self._step_of.get(word, candidates[0] if len(candidates) == 1 else None)


def _first_word(text: bytes) -> tuple[bytes, bool]:
    word, after = _FIRST_WORD.findall(text)[0]
    return word, bool(after)


def _make(names: list[str], kind: SymbolKind, seed: int, tokens: Callable[[str], int]) -> list[str]:
    count = len(names)
    if kind == "letters":
        return _letters(count, tokens)
    if kind == "numerical":
        return [str(number) for number in range(count)]
    if kind == "random":
        pool = PICTOGRAPHS if count <= len(PICTOGRAPHS) else IDEOGRAPHS
        return [chr(code) for code in random.Random(seed).sample(pool, count)]
    words: dict[str, None] = {}
    for word in map(plain, names):
        spellings = itertools.chain([word], (f"{word}-{number}" for number in itertools.count(2)))
        words[next(spelling for spelling in spellings if spelling not in words)] = None
    return list(words)


def _letters(count: int, tokens: Callable[[str], int]) -> list[str]:
    """All of one length, so that none is the start of another and none needs a terminator."""
    alphabet = string.ascii_uppercase + string.ascii_lowercase
    if count <= len(alphabet):
        return list(alphabet[:count])
    length = next(length for length in itertools.count(2) if 26**length >= count)
    capitals = ["".join(letters) for letters in itertools.product(string.ascii_uppercase, repeat=length)]
    spellings = [*capitals, *map(str.title, capitals), *map(str.lower, capitals)]
    # Where each symbol is one token, one pass of the model scores them all.
    return sorted(spellings, key=lambda symbol: tokens(f" {symbol}"))[:count]
