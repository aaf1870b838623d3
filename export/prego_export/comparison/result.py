"""What each bundle makes of each reviewed alarm."""

from typing import Literal

from pydantic import BaseModel, computed_field

Outcome = Literal["alarm", "quiet", "unclear"]  # unclear: the clip does not show what the alarm was about


class ComparedAlarm(BaseModel):
    name: str
    mark: Literal["real", "false"]
    old: Outcome
    new: Outcome

    @property
    def is_lost(self) -> bool:
        return self.mark == "real" and self.old == "alarm" and self.new != "alarm"

    @property
    def finding(self) -> str:
        if self.mark == "false":
            raised = "still raised" if self.old == "alarm" else "raised, by the new bundle only"
            silent = "gone" if self.old == "alarm" else "neither bundle raises it on the clip"
            return raised if self.new == "alarm" else silent
        if self.new == "alarm":
            return "still caught"
        return "NO LONGER CAUGHT" if self.is_lost else "not tested: neither bundle raises it on the clip"


class Comparison(BaseModel):
    alarms: tuple[ComparedAlarm, ...]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def lost(self) -> int:
        return sum(each.is_lost for each in self.alarms)
