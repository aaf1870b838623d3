"""The retained `instructions` message: a bundle's steps, in the words that an operator reads."""

from typing import Literal

from pydantic import BaseModel, Field

from prego_edge.core.graph.rules import Procedure, Rules
from prego_edge.core.graph.stated import StatedStep
from prego_edge.transport.envelope import Message


class StepInstruction(BaseModel):
    step: str
    title: str | None = None
    instruction: str | None = None


class Instructions(Message):
    """The steps of each procedure, in their usual order."""

    type: Literal["instructions"] = "instructions"
    bundle: str
    alarm_budget: float = Field(description="the share of correct cycles that may raise an alarm")
    procedures: dict[str, list[StepInstruction]]


def instructions_of(station: str, bundle: str, rules: Rules) -> Instructions:
    procedures = {name: _steps(procedure) for name, procedure in rules.procedures.items()}
    return Instructions(
        station=station, bundle=bundle, alarm_budget=rules.alarm_budget, procedures=procedures
    )


def _steps(procedure: Procedure) -> list[StepInstruction]:
    stated = {step: procedure.stated.steps.get(step, StatedStep()) for step in procedure.steps}
    return [
        StepInstruction(step=step, title=each.title, instruction=each.instruction)
        for step, each in stated.items()
    ]
