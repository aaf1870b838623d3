"""Write `report.html`: one file, with no scripts and nothing to fetch."""

from base64 import b64encode
from collections.abc import Iterator
from datetime import date
from itertools import groupby
from pathlib import Path

from prego_edge.core.graph.rules import Rules
from prego_export.parts.pictures import before_and_after
from prego_export.report.findings import Findings
from prego_export.report.procedure import REPORT, TEMPLATES, procedure_section, step_colours, summary
from prego_export.report.trial import HeldOut, Trial, TriedUnit, run_trial


def write_report(draft: Path, rules: Rules, trial: Trial) -> Findings:
    outcome = run_trial(trial, rules)
    findings = Findings(trial, outcome, rules)
    page = TEMPLATES.get_template("report.html.jinja").render(
        today=date.today(),
        rules=rules,
        trial=trial,
        outcome=outcome,
        findings=findings,
        summary=summary(rules),
        procedure_section=procedure_section(rules),
        numbers={step: number for number, step in enumerate(rules.steps, 1)},
        colours=step_colours(rules),
        pictures=_pictures,
        stretches=lambda run, column: _stretches(run, column, 1 / trial.sampling.rate),
    )
    (draft / REPORT).write_text(page, encoding="utf-8")
    return findings


def _pictures(unit: TriedUnit, step: str) -> list[str | None]:
    pictures = before_and_after(unit.examples, step)
    return [f"data:image/jpeg;base64,{b64encode(each).decode()}" if each else None for each in pictures]


def _stretches(run: HeldOut, column: int, period: float) -> Iterator[tuple[object, float, float]]:
    """One row of a timeline: each step, its start and its length."""
    for step, equal in groupby(run.frames, lambda frame: frame[column]):
        times = [frame[0] for frame in equal]
        if step is not None:
            yield step, times[0], times[-1] - times[0] + period
