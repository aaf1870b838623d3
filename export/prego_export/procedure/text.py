"""`procedure.yaml` as text: stated rules as YAML, and learned ones as notes beside them."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import yaml

from prego_edge.core.graph.rules import Rules
from prego_edge.core.graph.stated import FORMAT, StatedStep
from prego_export.procedure.notes import NOTE, Notes, flow

HEADER = """\
The work instruction. Edit it, then run: prego-export check BUNDLE
Lines that start with "#:" say what the correct runs showed, and what a station
enforces. Checking or teaching again renews them, and keeps your rules and your own
"#" comments. To make a learned "after:" a stated one, remove the "#: " before it.

What you state under a step always holds, in place of what was learned about it:
  after: [a, b]         all of its prerequisites; [] for none
  must_follow: [a]      one order that holds, beside the learned ones
  may_precede: [a]      one learned order that does not hold
  alternates_with: [a]  work may go back and forth between it and these
  anytime: true         it has no fixed place, and may come again
  optional: true        it may be left out; false makes it required
  count: 4              exactly four times; also 2-4, or 2+
  variants: [a]         only these variants have it, and they must
  tool: true            a tool reports it, so the camera need not know it
  retired: true         it is no longer done; deleting its name does not say so
Under a procedure, "learn: false" leaves only what you state.
A step that you add is required unless you say otherwise.
The alarm budget is the share of correct cycles that may raise an alarm."""

Keys = tuple[str, ...]  # the keys down to a line
RULE_DEPTH = 5  # procedures, its name, steps, its name, the rule


@dataclass
class Remark:
    """The engineer's own comments on one key."""

    above: list[str] = field(default_factory=list)
    beside: list[str] = field(default_factory=list)


Remarks = dict[Keys, Remark]


def procedure_text(rules: Rules, remarks: Remarks) -> str:
    left, body = dict(remarks), []
    for path, line, notes in _entries(rules):
        remark, indent = left.pop(path, Remark()), "  " * (len(path) - 1)
        body += [indent + each for each in (*remark.above, "  ".join([line, *remark.beside]))]
        body += [f"{indent}  {NOTE} {note}" for note in notes]
    header = [f"{NOTE} {line}".rstrip() for line in HEADER.splitlines()]
    orphans = [line for remark in left.values() for line in (*remark.above, *remark.beside)]
    return "\n".join([*header, "", *orphans, *body]) + "\n"


def with_notes_renewed(text: str, rules: Rules) -> str:
    """The engineer's file with nothing changed but the notes under its procedures and steps."""
    lines = [line for line in text.split("\n") if not (line[:1] == " " and line.lstrip().startswith(NOTE))]
    notes = {path: each for path, _, each in _entries(rules)}
    for mark, path in _keys(yaml.compose("\n".join(lines), Loader=yaml.CSafeLoader)):
        indent = " " * (mark.column + 2)
        lines[mark.line] += "".join(f"\n{indent}{NOTE} {note}" for note in notes.get(path, ()))
    return "\n".join(lines)


def remarks_in(text: str) -> Remarks:
    keys = {mark.line + 1: path for mark, path in _keys(yaml.compose(text, Loader=yaml.CSafeLoader))}
    numbers = sorted(keys)
    remarks: Remarks = {}
    end = 0
    for token in yaml.scan(text, Loader=yaml.SafeLoader):
        assert token.start_mark and token.end_mark
        # Between two tokens there is only space and comment.
        between = text[end : token.start_mark.index].split("\n")
        for place, line in enumerate(each.strip() for each in between):
            if line and not line.startswith(NOTE):
                is_beside = end > 0 and place == 0
                number = token.start_mark.line + 1 - (len(between) - 1 if is_beside else 0)
                before = bisect_right(numbers, number)
                remark = remarks.setdefault(keys[numbers[before - 1]] if before else (), Remark())
                (remark.beside if is_beside else remark.above).append(line)
        end = max(end, token.end_mark.index)
    return remarks


def _keys(node: yaml.Node | None, path: Keys = ()) -> Iterator[tuple[yaml.Mark, Keys]]:
    if isinstance(node, yaml.MappingNode) and len(path) < RULE_DEPTH:
        for key, value in node.value:
            yield key.start_mark, (*path, key.value)
            yield from _keys(value, (*path, key.value))


def _entries(rules: Rules) -> Iterator[tuple[Keys, str, Iterable[str]]]:
    """Each line of YAML, with the notes that go under it."""
    yield ("format",), f"format: {FORMAT}", ()
    if rules.stated.revision:
        yield ("revision",), f"revision: {flow(rules.stated.revision)}", ()
    yield ("alarm_budget",), f"alarm_budget: {rules.alarm_budget}", ()
    yield ("procedures",), "procedures:", ()
    for name, procedure in rules.procedures.items():
        stated, notes, path = procedure.stated, Notes(procedure), ("procedures", name)
        yield path, f"{flow(name)}:", notes.on_procedure()
        if not stated.learn:
            yield (*path, "learn"), "learn: false", ()
        if stated.variants:
            yield (*path, "variants"), f"variants: {flow(stated.variants)}", ()
        yield (*path, "steps"), "steps:", ()
        for step in procedure.steps:
            yield (*path, "steps", step), f"{flow(step)}:", notes.on_step(step)
            for line in stated_lines(stated.steps.get(step, StatedStep())):
                yield (*path, "steps", step, line.partition(":")[0]), line, ()


def stated_lines(rule: StatedStep) -> Iterator[str]:
    for key, value in vars(rule).items():
        if value is not None:
            yield f"{key}: {value if key == 'count' else flow(value)}"
