"""What the engineer states in `procedure.yaml`. Whatever is left unstated is learned."""

import hashlib
import json
import re
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Any, NamedTuple

from pydantic import BeforeValidator, Field, PlainValidator, field_validator, model_validator

from prego_edge.core.runs import Name
from prego_edge.core.strict import StrictModel

FORMAT = 1
DEFAULT_BUDGET = 0.05
MAX_COUNT = 200
UNNAMED = "default"  # the procedure of runs that name none
# Saved cycles are matched to their rules by a hash that has these keys, stated or not.
_FIRST_KEYS = ("after", "optional", "count", "variants", "tool")


class Count(NamedTuple):
    least: int
    most: int | None

    def __str__(self) -> str:
        if self.most is None:
            return f"{self.least}+"
        return str(self.least) if self.least == self.most else f"{self.least}-{self.most}"


def _count(value: object) -> Count | None:
    if value is None or isinstance(value, Count):
        return value
    match = re.fullmatch(r"(\d{1,9})(?:(\+)|-(\d{1,9}))?", str(value).replace(" ", ""))
    if not match:
        raise ValueError("expected a number (4), a range (2-4) or a minimum (2+)")
    least, most = int(match[1]), int(match[3] or match[1])
    if not 1 <= least <= most <= MAX_COUNT:
        raise ValueError(f"counts run upwards from 1 to {MAX_COUNT}; for none, write 'optional: true'")
    return Count(least, None if match[2] else most)


Names = Annotated[
    tuple[Name, ...], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
]


class _Block(StrictModel):
    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, value: Any) -> Any:
        """A key with nothing after it states nothing."""
        if isinstance(value, dict):
            return {
                key: item for key, item in value.items() if item is not None or key not in cls.model_fields
            }
        return {} if value is None else value


class StatedStep(_Block):
    after: Names | None = None  # all of its prerequisites: these replace the learned ones
    optional: bool | None = None
    count: Annotated[Count | None, PlainValidator(_count)] = None
    variants: Names | None = None  # the only variants that have this step
    tool: bool | None = None  # a tool reports it, so the recognizer need not know it
    must_follow: Names | None = None  # orders that hold, beside the learned ones
    may_precede: Names | None = None  # learned orders that do not hold
    alternates_with: Names | None = None  # work may go back and forth between it and these
    anytime: bool | None = None  # it has no fixed place, and may come again
    retired: bool | None = None  # the runs have it, but it must no longer be done
    # For the operator. They are no rules, so they change neither the judging nor the revision.
    title: Annotated[str, Field(min_length=1, max_length=200)] | None = None
    instruction: Annotated[str, Field(min_length=1, max_length=2000)] | None = None

    @property
    def rules(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key not in ("title", "instruction")}

    @property
    def has_rules(self) -> bool:
        return any(value is not None for value in self.rules.values())

    @property
    def earlier(self) -> tuple[str, ...]:
        return (*(self.after or ()), *(self.must_follow or ()))

    @property
    def nodes(self) -> int:
        """How many occurrences a graph has to tell apart."""
        return self.count.most or self.count.least if self.count else 1


class StatedProcedure(_Block):
    learn: bool = True
    variants: Names = ()
    steps: dict[Name, StatedStep] = Field(default_factory=dict)

    def counts(self) -> dict[str, int]:
        return {step: rule.count.least for step, rule in self.steps.items() if rule.count}

    def partners(self) -> dict[str, frozenset[str]]:
        """Going back and forth holds for all the steps that one rule names."""
        partners: dict[str, frozenset[str]] = {}
        for step, rule in self.steps.items():
            group = frozenset([step, *rule.alternates_with] if rule.alternates_with else [])
            partners |= {each: group | partners.get(each, group) for each in group}
        return {step: group for step, group in partners.items() if step not in self.counts()}

    def free_to_return(self) -> set[str]:
        return {*self.partners(), *(step for step, rule in self.steps.items() if rule.anytime)}

    def circle(self) -> list[str]:
        """Steps that each come before the next and end where they began, or nothing."""
        try:
            TopologicalSorter({name: step.earlier for name, step in self.steps.items()}).prepare()
        except CycleError as error:
            return list(error.args[1])
        return []


class StatedRules(_Block):
    format: int = FORMAT
    revision: Name | None = None
    alarm_budget: float = Field(default=DEFAULT_BUDGET, gt=0, lt=1)
    procedures: dict[Name, StatedProcedure] = Field(default_factory=dict)

    @field_validator("format")
    @classmethod
    def _readable(cls, value: int) -> int:
        if value != FORMAT:
            raise ValueError(f"this PREGO reads format {FORMAT}")
        return value

    def full_revision(self, *more: object) -> str:
        """Changes with every rule that is stated, and with `more`, but not with comments or layout."""
        rules = {
            f"{name}/{step}": {
                key: it for key, it in rule.rules.items() if it is not None or key in _FIRST_KEYS
            }
            for name, procedure in self.procedures.items()
            for step, rule in procedure.steps.items()
            if rule.has_rules
        }
        unlearned = sorted(name for name, procedure in self.procedures.items() if not procedure.learn)
        text = json.dumps([self.alarm_budget, rules, unlearned, *more], sort_keys=True)
        digest = hashlib.sha256(text.encode()).hexdigest()[:8]
        return f"{self.revision}-{digest}" if self.revision else digest
