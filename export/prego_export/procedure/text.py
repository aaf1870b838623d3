"""`procedure.yaml` as text: stated rules as YAML, and learned ones as notes beside them."""

import itertools
from collections.abc import Iterator

import yaml

from prego_edge.core.graph.rules import Procedure, Rules
from prego_edge.core.graph.stated import FORMAT, StatedStep
from prego_export.procedure.notes import NOTE, Notes, flow

HEADER = """\
The work instruction. Edit it, then run: prego-export check BUNDLE
Lines that start with "#:" say what the correct runs showed. Teaching again renews
them, and keeps your rules and your own "#" comments. To make a learned
"after:" a stated one, remove the "#: " before it.

What you state under a step always holds, in place of what was learned about it:
  after: [a, b]    all of its prerequisites; [] for none
  optional: true   it may be left out; false makes it required
  count: 4         exactly four times; also 2-4, or 2+
  variants: [a]    only these variants have it, and they must
  tool: true       a tool reports it, so the camera need not know it
Under a procedure, "learn: false" leaves only what you state.
A step that you add is required unless you say otherwise."""

# The engineer's own comments, by the procedure or the procedure and step that they stand at.
Remarks = dict[tuple[str, ...], list[str]]


def procedure_text(rules: Rules, remarks: Remarks) -> str:
    left = dict(remarks)
    body = [line for procedure in rules.procedures.values() for line in _procedure(procedure, left)]
    revision = rules.stated.revision
    lines = [
        *(f"{NOTE} {line}".rstrip() for line in HEADER.splitlines()),
        "",
        *itertools.chain.from_iterable(left.values()),
        f"format: {FORMAT}",
        *([f"revision: {flow(revision)}"] if revision else []),
        f"{NOTE} The share of correct cycles that may raise an alarm.",
        f"alarm_budget: {rules.alarm_budget}",
        "procedures:",
        *body,
    ]
    return "\n".join(lines) + "\n"


def remarks_in(text: str) -> Remarks:
    anchors = dict(_anchors(yaml.compose(text, Loader=yaml.SafeLoader)))
    remarks: Remarks = {}
    end = 0
    for token in yaml.scan(text, Loader=yaml.SafeLoader):
        assert token.start_mark and token.end_mark
        # Between two tokens there is only space and comment.
        between = text[end : token.start_mark.index].split("\n")
        for number, line in enumerate(between, token.start_mark.line + 2 - len(between)):
            if line.strip() and not line.strip().startswith(NOTE):
                beside = end > 0 and line is between[0]
                at = number if beside else token.start_mark.line + 1
                anchor = anchors.get(max((each for each in anchors if each <= at), default=0), ())
                remarks.setdefault(anchor, []).append(line.strip())
        end = max(end, token.end_mark.index)
    return remarks


def _anchors(node: yaml.Node | None, key: tuple[str, ...] = ()) -> Iterator[tuple[int, tuple[str, ...]]]:
    """The line of each key down to the steps, with the procedure and step that it belongs to."""
    if isinstance(node, yaml.MappingNode) and len(key) < 4:
        for name, value in node.value:
            yield name.start_mark.line + 1, (*key, name.value)[1::2]
            yield from _anchors(value, (*key, name.value))


def _procedure(procedure: Procedure, remarks: Remarks) -> Iterator[str]:
    stated, notes = procedure.stated, Notes(procedure)
    yield from (f"  {remark}" for remark in remarks.pop((procedure.name,), []))
    yield f"  {flow(procedure.name)}:"
    yield from (f"    {NOTE} {line}" for line in notes.on_procedure())
    if not stated.learn:
        yield "    learn: false"
    if stated.variants:
        yield f"    variants: {flow(stated.variants)}"
    yield "    steps:"
    for step in procedure.steps:
        yield from (f"      {remark}" for remark in remarks.pop((procedure.name, step), []))
        yield f"      {flow(step)}:"
        yield from (f"        {NOTE} {line}" for line in notes.on_step(step))
        yield from (f"        {line}" for line in stated_lines(stated.steps.get(step, StatedStep())))


def stated_lines(rule: StatedStep) -> Iterator[str]:
    for key, value in vars(rule).items():
        if value is not None:
            yield f"{key}: {value if key == 'count' else flow(value)}"
