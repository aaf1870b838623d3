"""The `prego-console` command line."""

from pathlib import Path
from typing import Annotated

import typer

from prego_edge.cli import run_app
from prego_edge.errors import PregoError


def main() -> None:
    app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
    app.command(no_args_is_help=True)(command)
    run_app("prego-console", app)


def command(
    folder: Annotated[Path, typer.Argument(help="Where the history and pictures are kept.")],
    broker: Annotated[str | None, typer.Option(help="The broker's URL, or a station's config file.")] = None,
    port: Annotated[int, typer.Option(min=1, max=65535)] = 8080,
    host: Annotated[
        str, typer.Option(help="The address to listen on. Beyond loopback, users log in.")
    ] = "127.0.0.1",
    logins: Annotated[bool, typer.Option("--logins", help="Ask for a login on loopback too.")] = False,
    tls_cert: Annotated[Path | None, typer.Option(help="Serve HTTPS with this certificate.")] = None,
    tls_key: Annotated[Path | None, typer.Option(help="Its key, unless that file holds it.")] = None,
    database: Annotated[
        str | None,
        typer.Option(envvar="PREGO_DATABASE", help="postgresql://USER@HOST/NAME, in place of SQLite."),
    ] = None,
    sample: Annotated[float, typer.Option(min=0, max=1, help="The share of passes to review.")] = 0.05,
    topic_prefix: Annotated[str | None, typer.Option(help="The stations' mqtt.topic_prefix.")] = None,
    username: Annotated[str | None, typer.Option(help="For the broker.")] = None,
    password_file: Annotated[Path | None, typer.Option(help="For the broker.")] = None,
    ca_file: Annotated[
        Path | None, typer.Option(help="The authority behind the broker's certificate.")
    ] = None,
    add_operator: Annotated[str | None, typer.Option(metavar="NAME", help="Add a login, and exit.")] = None,
    add_engineer: Annotated[str | None, typer.Option(metavar="NAME", help="Add a login, and exit.")] = None,
    remove_user: Annotated[str | None, typer.Option(metavar="NAME", help="Remove a login, and exit.")] = None,
) -> None:
    """Show the stations in a browser, and keep a record of every unit."""
    from prego_console.history.database import open_database
    from prego_console.history.logins import Logins
    from prego_console.server import Address, serve
    from prego_edge.watch import broker_settings

    if not (broker or add_operator or add_engineer or remove_user):
        raise PregoError("--broker is required, as in --broker mqtt://127.0.0.1:1883")
    login = {"username": username, "password_file": password_file, "ca_file": ca_file}
    settings = broker_settings(broker, login | {"topic_prefix": topic_prefix}) if broker else None
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    engine = open_database(folder, database)
    if name := add_operator or add_engineer:
        password = typer.prompt(f"Password for {name}", hide_input=True, confirmation_prompt=True)
        Logins(engine).add(name, "operator" if add_operator else "engineer", password)
    elif remove_user:
        if not Logins(engine).remove(remove_user):
            raise PregoError(f"no user is called '{remove_user}'")
    elif settings:
        serve(folder, engine, settings, Address(host, port, tls_cert, tls_key), logins=logins, sample=sample)
