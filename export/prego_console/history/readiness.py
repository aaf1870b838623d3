"""The false-alarm rate with its interval, and whether a trial has shown enough to go live."""

import math

from pydantic import BaseModel, Field, computed_field

from prego_edge.core.wording import counted

Z = 1.96  # for a 95% interval
MOST_UNVERIFIED = 0.1


class Rate(BaseModel):
    """A share, with Wilson's 95% interval."""

    count: int
    of: int
    share: float | None
    low: float
    high: float


def rate(count: int, of: int) -> Rate:
    if not of:
        return Rate(count=0, of=0, share=None, low=0, high=1)
    centre, half = count + Z * Z / 2, Z * math.sqrt(count * (of - count) / of + Z * Z / 4)
    low, high = ((centre + sign * half) / (of + Z * Z) for sign in (-1, 1))
    return Rate(count=count, of=of, share=count / of, low=max(0, low), high=min(1, high))


class Trial(BaseModel):
    false_alarms: Rate = Field(description="correct cycles that raised an alarm")
    unverified: Rate
    budget: float = Field(description="the procedure's alarm_budget")
    unreviewed: int = Field(description="alarms")
    caught: int = Field(description="alarms that review found real")
    missed: int = Field(description="passes that review found faulty")
    passes_reviewed: int
    passes_waiting: int

    @computed_field(description="what keeps the station from going live")  # type: ignore[prop-decorator]
    @property
    def lacking(self) -> list[str]:
        unverified = self.unverified.share or 0
        needs = [
            (self.missed, f"find out why {counted(self.missed, 'faulty unit')} passed, and teach again"),
            (self.unreviewed, f"review {counted(self.unreviewed, 'alarm')}"),
            (self.false_alarms.high > self.budget, self._for_fewer_false_alarms()),
            (not self.caught and not self.unreviewed, "make a mistake on purpose, and see it caught"),
            (self.passes_waiting and not self.passes_reviewed, "review some of the sampled passes"),
            (unverified > MOST_UNVERIFIED, f"find out why {unverified:.0%} of cycles were unverified"),
        ]
        return [need for applies, need in needs if applies]

    def _for_fewer_false_alarms(self) -> str:
        alarms, budget = self.false_alarms, self.budget
        if alarms.low > budget:
            return f"teach again, since more than {100 * budget:g}% of correct units raise an alarm"
        # The number of cycles at which the interval's upper end meets the budget.
        spread = Z * math.sqrt(budget * (1 - budget))
        enough = ((spread + math.sqrt(spread**2 + 4 * budget * alarms.count)) / (2 * budget)) ** 2
        return f"build {counted(math.ceil(enough) - alarms.of, 'more correct unit')} without a false alarm"
