from pathlib import Path
from typing import Annotated

import typer


def command(
    folder: Annotated[Path, typer.Argument(help="Where the videos, bundle and GGUF are kept.")] = Path(
        "prego-demo"
    ),
    console: Annotated[
        bool, typer.Option("--console", help="Play an endless shift, with the console.")
    ] = False,
) -> None:
    """Teach a synthetic assembly, and watch two builds of it over MQTT."""
    from prego_export.demo.shift import play_shift
    from prego_export.demo.show import show

    (play_shift if console else show)(folder)
