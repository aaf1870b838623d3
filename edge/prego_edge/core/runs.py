"""A run: a recorded build, as a list of steps."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, ConfigDict, StringConstraints, with_config

MAX_STEPS = 100_000  # in one run
MAX_NAME = 500


@lru_cache(maxsize=4096)  # a file of runs has few names, many times over
def _as_it_reads(name: str) -> str:
    """Names that look the same are the same, however an editor encoded their accents and spaces."""
    return re.sub(r"(?:[^\S\n]|[\u200b\ufeff])+", " ", unicodedata.normalize("NFC", name)).strip() or name


Name = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_NAME),
    AfterValidator(_as_it_reads),
]
# Tables export a cell that was left empty as "".
OptionalName = Annotated[Name | None, BeforeValidator(lambda name: None if name == "" else name)]

# Other tools' keys may ride along in a run file.
_READING = ConfigDict(extra="ignore", allow_inf_nan=False, coerce_numbers_to_str=True)


@with_config(_READING)
@dataclass(frozen=True, slots=True)
class RunStep:
    step: Name
    start: float | None = None
    end: float | None = None
    mistake: str | None = None  # a true label: only scoring reads it

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        """A language model's process is sent every run, and a dataclass with slots is slow to pickle."""
        return RunStep, (self.step, self.start, self.end, self.mistake)


@with_config(_READING)
@dataclass(frozen=True)
class Run:
    run: Name
    steps: tuple[RunStep, ...]
    procedure: OptionalName = None
    variant: OptionalName = None
    missing: tuple[str, ...] = ()  # a true label: only scoring reads it

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple([step.step for step in self.steps])
