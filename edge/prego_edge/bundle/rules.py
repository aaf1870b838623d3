"""A bundle's rules: its `procedure.yaml`, its correct runs, and which steps leave a part."""

import difflib
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from prego_edge.bundle import PROCEDURE, RECOGNIZER, Bundle
from prego_edge.bundle.runfile import read_runs
from prego_edge.core.graph.learner import MAX_NODES
from prego_edge.core.graph.rules import Rules
from prego_edge.core.graph.stated import UNNAMED, StatedProcedure, StatedRules
from prego_edge.core.places import PartChecks
from prego_edge.core.runs import Run
from prego_edge.system.yamlfile import Key, YamlFile

RUNS = "runs.jsonl"
CHECKS = "checks.json"


def load_rules(bundle: Bundle) -> Rules:
    runs = bundle_runs(bundle)
    return Rules(runs, read_stated(bundle.file(PROCEDURE), runs), bundle_checks(bundle))


def bundle_checks(bundle: Bundle) -> PartChecks | None:
    """None for a bundle that has no recognizer, and so judges step lists."""
    if bundle.has(CHECKS):
        return bundle.read(CHECKS, PartChecks)
    return PartChecks() if bundle.has(RECOGNIZER) else None


def bundle_runs(bundle: Bundle) -> list[Run]:
    """A procedure that was written from nothing has none."""
    return read_runs(bundle.file(RUNS)) if bundle.has(RUNS) else []


def read_stated(path: Path, runs: Sequence[Run], recognized: Collection[str] | None = None) -> StatedRules:
    """The stated rules, checked against the runs and against the steps that a recognizer knows."""
    file = YamlFile(path)
    statement = file.parse(StatedRules)
    check_statement(file, statement, runs, recognized)
    return statement


def check_statement(
    file: YamlFile, statement: StatedRules, runs: Sequence[Run], recognized: Collection[str] | None
) -> None:
    if not runs and not statement.procedures:
        raise file.error(["procedures"], "procedures: required, because the bundle has no runs")
    for name, stated in statement.procedures.items():
        own = [run for run in runs if (run.procedure or UNNAMED) == name]
        for key, problem in _problems(stated, own, recognized):
            raise file.error(("procedures", name, *key), problem)


def _problems(
    stated: StatedProcedure, runs: Sequence[Run], recognized: Collection[str] | None
) -> Iterator[tuple[Key, str]]:
    steps = {*stated.steps, *(step.step for run in runs if stated.learn for step in run.steps)}
    variants = {*stated.variants, *(run.variant for run in runs if run.variant)}
    if not steps:
        yield (), "the procedure has neither steps nor runs to learn them from"
    size = 0
    for step, rule in stated.steps.items():
        size += rule.nodes
        if size > MAX_NODES:
            yield ("steps", step), f"over the limit of {MAX_NODES:,} steps in a procedure, counting repeats"
        if recognized is not None and step not in recognized and not (rule.tool or rule.retired):
            advice = _nearest(step, recognized) or "; teach it, or write 'tool: true' if a tool reports it"
            yield ("steps", step), f"the recognizer never learned '{step}'{advice}"
        for key in ("after", "must_follow", "may_precede", "alternates_with"):
            for place, other in enumerate(getattr(rule, key) or ()):
                if other not in steps:
                    yield ("steps", step, key, place), f"{key}: no step '{other}'{_nearest(other, steps)}"
        for other in set(rule.earlier).intersection(rule.may_precede or ()):
            yield ("steps", step, "may_precede"), f"may_precede: '{step}' is also stated to follow '{other}'"
        for place, variant in enumerate(rule.variants or ()):
            if variant not in variants:
                advice = _nearest(variant, variants) or "; list it under the procedure's 'variants'"
                yield ("steps", step, "variants", place), f"variants: no variant '{variant}'{advice}"
    if circle := stated.circle():
        yield ("steps", circle[1], "after"), f"circular prerequisites: {' before '.join(map(repr, circle))}"


def _nearest(name: str, names: Collection[str]) -> str:
    close = difflib.get_close_matches(name.lower(), {each.lower() for each in names}, n=1)
    return next((f"; did you mean '{each}'?" for each in names if [each.lower()] == close), "")
