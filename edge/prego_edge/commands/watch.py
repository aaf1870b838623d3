from pathlib import Path
from typing import Annotated

import typer


def command(
    broker: Annotated[str, typer.Argument(help="A broker's URL, or a station's config file.")],
    station: Annotated[str | None, typer.Option(help="Show only this station.")] = None,
    topic_prefix: Annotated[str | None, typer.Option(help="The stations' mqtt.topic_prefix.")] = None,
    username: str | None = None,
    password_file: Path | None = None,
    ca_file: Annotated[
        Path | None, typer.Option(help="The authority that signed the broker's certificate.")
    ] = None,
) -> None:
    """Show stations, their progress and their alerts, live."""
    from prego_edge.watch import broker_settings, watch

    login = {"username": username, "password_file": password_file, "ca_file": ca_file}
    watch(broker_settings(broker, login | {"topic_prefix": topic_prefix}), station)
