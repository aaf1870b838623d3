"""Write `report.html`: one file, with no scripts and nothing to fetch."""

from base64 import b64encode
from collections.abc import Iterator
from datetime import date
from itertools import groupby
from pathlib import Path

import jinja2

from prego_edge.core.graph.rules import Rules
from prego_export.parts.pictures import before_and_after
from prego_export.procedure.false_alarm_estimate import false_alarm_estimate
from prego_export.report import diagram
from prego_export.report.findings import Findings
from prego_export.report.trial import HeldOut, Trial, TriedUnit, run_trial

REPORT = "report.html"
GOLDEN_ANGLE = 137.5  # degrees of hue between steps, so that neighbours never look alike


def write_report(draft: Path, rules: Rules, trial: Trial) -> Findings:
    outcome = run_trial(trial, rules)
    findings = Findings(trial, outcome, rules)
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = pages.get_template("report.html.jinja").render(
        today=date.today(),
        rules=rules,
        trial=trial,
        outcome=outcome,
        findings=findings,
        false_alarm_estimate=false_alarm_estimate(rules),
        layout=diagram,
        diagrams=[diagram.lay_out(graph) for each in rules.procedures.values() for graph in each.graphs()],
        numbers={step: number for number, step in enumerate(rules.steps, 1)},
        colours={
            step: f"hsl({index * GOLDEN_ANGLE % 360:.0f} 60% 78%)" for index, step in enumerate(rules.steps)
        },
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
