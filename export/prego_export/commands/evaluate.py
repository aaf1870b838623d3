from pathlib import Path
from typing import Annotated

import typer

from prego_edge.commands import options


def command(
    bundle: Annotated[Path, typer.Argument(help="A bundle's folder.")],
    inputs: Annotated[
        list[Path] | None, typer.Argument(help="Step lists with true labels, correct videos, or folders.")
    ] = None,
    faulty: Annotated[
        list[Path] | None,
        typer.Option(metavar="PATH", help="A file or folder of builds that hold a mistake."),
    ] = None,
    left_out: Annotated[
        bool,
        typer.Option("--left-out", help="Add the bundle's own runs, each judged by a graph of the others."),
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")] = False,
    llm: options.Llm = None,
    rule: options.Rule = None,
    symbols: options.Symbols = None,
    prompt: options.Prompt = None,
    config: options.Config = None,
) -> None:
    """Measure false alarms, mistakes caught and delay, beside trivial rules."""
    import json

    from prego_export.evaluation.inputs import evaluate
    from prego_export.evaluation.table import show

    setup = options.setup_from(config, llm, rule=rule, symbols=symbols, prompt=prompt)
    detectors = evaluate(
        bundle, setup, inputs or [], faulty or [], left_out=left_out or not (inputs or faulty)
    )
    if as_json:
        print(json.dumps(detectors, indent=2))
    else:
        show(detectors)
