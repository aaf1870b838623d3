from pathlib import Path
from typing import Annotated

import typer

from prego_edge.commands import options


def command(
    data: Annotated[Path, typer.Argument(help="The folder that import-benchmark wrote.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="A folder. Name it again to resume.")],
    llm: options.Llm = None,
    config: options.Config = None,
    bert: Annotated[
        str, typer.Option(help="A Hugging Face name or folder, or 'none'.")
    ] = "google-bert/bert-base-uncased",
    alarm_budget: Annotated[
        float | None, typer.Option(help="Measure the monitor at this budget too.")
    ] = None,
) -> None:
    """Measure Tables 2, 3 and 4 of the PREGO paper, beside its figures."""
    from prego_export.paper.tables import Options, write_tables
    from prego_export.procedure.write import check_budget
    from prego_export.progress import console

    if alarm_budget is not None:
        check_budget(alarm_budget)
    settings = options.setup_from(config, llm).llm
    path = write_tables(data, output, Options(settings, None if bert == "none" else bert, alarm_budget))
    console.print(f"Wrote {path}")
