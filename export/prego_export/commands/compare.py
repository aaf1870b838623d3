from pathlib import Path
from typing import Annotated

import typer

LOST = 3  # the exit status


def command(
    old: Annotated[Path, typer.Argument(help="The bundle in use.")],
    new: Annotated[Path, typer.Argument(help="The bundle that is to replace it.")],
    folder: Annotated[Path, typer.Argument(help="The taught folder, with reviewed-alarms/ in it.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False,
) -> None:
    """Show every reviewed alarm to both bundles. Exits with 3 if the new one misses a real one."""
    from prego_export.comparison.compare import compare, show

    comparison = compare(old, new, folder)
    print(comparison.model_dump_json() if as_json else show(comparison))
    raise typer.Exit(LOST if comparison.lost else 0)
