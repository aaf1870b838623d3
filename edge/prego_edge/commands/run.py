from pathlib import Path
from typing import Annotated

import typer


def command(config: Annotated[Path, typer.Option(metavar="FILE", help="The station's config.")]) -> None:
    """Watch the camera, and publish steps, mistakes and verdicts over MQTT."""
    from prego_edge.config import load_config
    from prego_edge.daemon.loop import run
    from prego_edge.system.systemd import log_to_stderr

    log_to_stderr()
    run(load_config(config))
