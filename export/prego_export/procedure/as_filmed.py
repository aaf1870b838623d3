"""The rules by which the taught runs themselves can be judged."""

from prego_edge.core.graph.rules import Rules
from prego_edge.core.graph.stated import StatedStep


def as_filmed(rules: Rules) -> Rules:
    """The runs were correct when they were filmed: before a step was added, or while one was still done."""
    procedures = dict(rules.stated.procedures)
    for name, stated in procedures.items():
        shown = {step for run in rules.procedures[name].runs for step in run.names}
        changed = {
            step
            for step, rule in stated.steps.items()
            if rule.retired or (shown and not (step in shown or rule.tool))
        }
        steps = {**stated.steps, **dict.fromkeys(changed, StatedStep(optional=True))}
        procedures[name] = stated.model_copy(update={"steps": steps})
    if procedures == rules.stated.procedures:
        return rules
    return rules.restated(rules.stated.model_copy(update={"procedures": procedures}))
