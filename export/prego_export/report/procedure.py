"""The report's section on the procedure. It needs no video, so `check` can renew it after an edit."""

import re
from pathlib import Path

import jinja2
from markupsafe import Markup, escape

from prego_edge.core.graph.rules import Rules
from prego_export.procedure import diagram
from prego_export.procedure.false_alarm_estimate import advice

REPORT = "report.html"
GOLDEN_ANGLE = 137.5  # degrees of hue between steps, so that neighbours never look alike

TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__, "."),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def step_colours(rules: Rules) -> dict[str, str]:
    return {step: f"hsl({index * GOLDEN_ANGLE % 360:.0f} 60% 78%)" for index, step in enumerate(rules.steps)}


def summary(rules: Rules) -> str:
    sizes = f"{len(rules.steps)} steps · {len(rules.runs)} correct runs"
    return f"revision {rules.revision} · {sizes} · alarm budget {rules.alarm_budget * 100:g}%"


def procedure_section(rules: Rules, *, edited: bool = False) -> Markup:
    section = TEMPLATES.get_template("procedure.html.jinja").render(
        edited=edited,
        paragraphs=advice(rules),
        layout=diagram,
        diagrams=[diagram.lay_out(graph) for each in rules.procedures.values() for graph in each.graphs()],
        colours=step_colours(rules),
    )
    return Markup(section)


def renew_report(draft: Path, rules: Rules) -> None:
    """Users' text is escaped in the page, so the tags that are looked for are the template's own."""
    page = (draft / REPORT).read_text(encoding="utf-8")
    if f" · {escape(summary(rules))}</p>" in page:
        return
    revision = escape(rules.revision)
    for old, new in (
        (r'(</h1>\s*<p class="quiet">[^<·]*· ).*?(</p>)', escape(summary(rules))),
        (r"(<h2>The procedure</h2>\n).*?(\n<h2>)", procedure_section(rules, edited=True)),
        (r"(This report holds for revision )[^<]*( of the procedure\.</p>\s*<div class=\"sign\">)", revision),
    ):
        if found := re.search(old, page, re.S):
            page = page[: found.end(1)] + str(new) + page[found.start(2) :]
    (draft / REPORT).write_text(page, encoding="utf-8")
