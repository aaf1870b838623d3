from pathlib import Path
from typing import Annotated

import typer


def command(
    runs: Annotated[Path, typer.Argument(metavar="RUNS.jsonl", help="Correct runs, one a line.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="BUNDLE", help="The bundle to write.")],
    alarm_budget: Annotated[
        float | None,
        typer.Option(
            help="The share of correct cycles that may raise an alarm: 0.05, or as the bundle had it."
        ),
    ] = None,
) -> None:
    """Learn a procedure from step lists, into a bundle without a recognizer."""
    from prego_export.procedure.false_alarm_estimate import advice
    from prego_export.procedure.learn import learn_bundle

    rules = learn_bundle(runs, output, alarm_budget)
    print(*advice(rules), sep="\n")
    print(f"Wrote {output}, revision {rules.revision}. Its rules are in procedure.yaml, to read and edit.")
