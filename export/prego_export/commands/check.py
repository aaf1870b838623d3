from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from prego_edge.core.graph.rules import Rules


def command(
    bundle: Annotated[Path, typer.Argument(help="A bundle, or a folder that holds only a procedure.yaml.")],
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show what would change, and seal nothing.")
    ] = False,
    ask: Annotated[
        bool, typer.Option("--ask", help="First ask which of the doubtful orders are required.")
    ] = False,
) -> None:
    """Check an edited procedure.yaml, show what it changes, and seal the bundle again."""
    from prego_edge.bundle import PROCEDURE
    from prego_export.procedure.answers import take_answers
    from prego_export.procedure.check import check

    folder = bundle.parent if bundle.name == PROCEDURE else bundle
    if ask:
        take_answers(folder, _answer)
    print(*check(folder, seal=not dry_run, renew=_renew_report), sep="\n")


def _renew_report(draft: Path, rules: "Rules") -> None:
    if (draft / "report.html").exists():  # only then is the report's code worth loading
        from prego_export.report.procedure import renew_report

        renew_report(draft, rules)


def _answer(question: str) -> bool | None:
    from rich.prompt import Prompt
    from rich.text import Text

    try:
        answer = Prompt.ask(Text(question), choices=["y", "n", "skip"], default="skip", case_sensitive=False)
    except EOFError:
        return None
    return None if answer == "skip" else answer == "y"
