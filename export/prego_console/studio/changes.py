"""What differs between two bundles, in a process engineer's words."""

from collections.abc import Iterable, Iterator

from prego_console.studio.procedure import StepRule, step_rules
from prego_edge.core.graph.rules import Procedure, Rules
from prego_edge.core.graph.stated import UNNAMED, StatedStep
from prego_edge.core.wording import counted

EVIDENCE = {"part": "its part", "both": "its part and its motion"}


def changes(old: Rules, new: Rules) -> list[str]:
    before, after = (_facts(rules.procedures.get(UNNAMED)) for rules in (old, new))
    lines = [f"“{step}” is no longer a step." for step in before if step not in after]
    for step, facts in after.items():
        if step not in before:
            lines.append(f"“{step}” is a new step: {'; '.join(filter(None, facts))}.")
            continue
        pairs = zip(before[step], facts, strict=True)
        lines += (_changed(step, was, now) for was, now in pairs if was != now)
    if old.alarm_budget != new.alarm_budget:
        lines.append(f"The alarm budget is {100 * new.alarm_budget:g}%. It was {100 * old.alarm_budget:g}%.")
    return [*lines, *_footage(old, new)]


def _changed(step: str, was: str, now: str) -> str:
    if not now:
        return f"“{step}”: no longer {was}."
    return f"“{step}”: {now}" + (f" (before: {was})." if was else ".")


def _facts(procedure: Procedure | None) -> dict[str, list[str]]:
    """For each step that is done, the same topics in the same order."""
    if procedure is None:
        return {}
    return {
        rule.step: [_times(rule), _order(rule), _evidence(procedure, rule.step), *_stated(rule.stated)]
        for rule in step_rules(procedure)
        if rule.most
    }


def _times(rule: StepRule) -> str:
    count = str(rule.stated.count or max(rule.least, 1))
    return f"{'required' if rule.least else 'optional'}, {'once' if count == '1' else f'{count} times'}"


def _order(rule: StepRule) -> str:
    enforced = [step for step, binds in rule.after.items() if binds]
    return f"only after {_listed(enforced)}" if enforced else ""


def _evidence(procedure: Procedure, step: str) -> str:
    if step in procedure.tool_steps:
        return "reported by a tool"
    check = procedure.parts.get(step)
    return f"checked by {EVIDENCE[check.evidence] if check else 'its motion'}"


def _stated(rule: StatedStep) -> Iterator[str]:
    yield "allowed at any time" * bool(rule.anytime)
    yield f"in turns with {_listed(rule.alternates_with)}" if rule.alternates_with else ""
    yield f"only in the variants {_listed(rule.variants)}" if rule.variants else ""
    yield f"titled “{rule.title}”" * bool(rule.title)
    yield f"explained as “{rule.instruction}”" * bool(rule.instruction)


def _footage(old: Rules, new: Rules) -> Iterator[str]:
    before, after = ({run.run: run.steps for run in rules.runs} for rules in (old, new))
    for names, fate in (
        (after.keys() - before.keys(), "added"),
        (before.keys() - after.keys(), "taken out"),
        ([name for name in after if before.get(name, after[name]) != after[name]], "with other marks"),
    ):
        if names:
            yield f"{counted(len(names), 'video')} {fate}: {_listed(sorted(names))}."


def _listed(names: Iterable[str]) -> str:
    return ", ".join(f"“{name}”" for name in names)
