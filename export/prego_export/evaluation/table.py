"""The monitor's figures beside the trivial rules', as data and as a table."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from prego_edge.core.graph.rules import Rules
from prego_export.evaluation.baselines import trivial_rules
from prego_export.evaluation.judging import Judged
from prego_export.evaluation.scoring import Scores, score
from prego_export.evaluation.statistics import Estimate, Rate

Figures = dict[str, dict[str, Any]]

PLAIN_NUMBERS = {"false alarms an hour": ".2f", "median delay, s": ".1f", "run AUC": ".2f", "step AUC": ".2f"}
LEGEND = "In brackets: 95% intervals."
TRIVIAL_RULES = """The trivial rules are given the true steps, and alarm on
every step, on a step that no correct run has, or on two steps that none has in a row."""


def figures(rules: Rules, results: Sequence[Judged]) -> dict[str, Figures]:
    """For each detector, each figure that these runs can give."""
    with_steps = [result for result in results if result.run.steps]
    detectors = {"monitor": results, **(trivial_rules(rules, with_steps) if with_steps else {})}
    return {name: dict(_known(score(judged))) for name, judged in detectors.items()}


def show(detectors: dict[str, Figures]) -> None:
    table = Table("", *detectors, box=box.SIMPLE_HEAD, pad_edge=False)
    for name in detectors["monitor"]:
        table.add_row(name, *(_cell(name, each.get(name)) for each in detectors.values()))
    # Kinds of mistake are users' text, and a pipe has no width to keep to.
    console = Console(markup=False, emoji=False, highlight=False)
    console.width = console.width if console.is_terminal else 200
    console.print(table, f"{LEGEND} {TRIVIAL_RULES}" if len(detectors) > 1 else LEGEND)


def _known(scores: Scores) -> Iterator[tuple[str, dict[str, Any]]]:
    every: dict[str, Rate | Estimate | None] = {
        "correct cycles alarmed": scores.correct_alarmed,
        "faulty cycles caught": scores.faulty_caught,
        **{f"cycles caught: {kind}": rate for kind, rate in scores.runs_by_kind.items()},
        **{f"steps caught: {kind}": rate for kind, rate in scores.steps_by_kind.items()},
        "cycles unverified": scores.unverified,
        "false alarms an hour": scores.false_alarms_an_hour,
        "median delay, s": scores.delay,
        "run AUC": scores.run_auc,
        "step AUC": scores.step_auc,
        "correct steps flagged": scores.interval("correct_flagged"),
        "mistake F1": scores.interval("f1"),
        "macro F1": scores.interval("macro_f1"),
    }
    for name, figure in every.items():
        estimate = figure.estimate if isinstance(figure, Rate) else figure
        if figure and estimate:
            yield name, asdict(figure) | asdict(estimate)


def _cell(name: str, figure: dict[str, Any] | None) -> str:
    if figure is None:
        return "-"
    if name in PLAIN_NUMBERS:
        value, low, high = (format(figure[key], PLAIN_NUMBERS[name]) for key in ("value", "low", "high"))
        return f"{value} ({low}-{high})"
    counts = f"{figure['hits']}/{figure['total']} " if "total" in figure else ""
    return f"{counts}{figure['value']:.1%} ({100 * figure['low']:.0f}-{100 * figure['high']:.0f})"
