from pathlib import Path
from typing import Annotated

import typer


def command(
    bundle: Annotated[Path | None, typer.Argument(help="The new bundle.")] = None,
    config: Annotated[Path, typer.Option(help="The station's config.")] = Path("/etc/prego/edge.yaml"),
    rollback: Annotated[
        bool, typer.Option("--rollback", help="Withdraw the last update, be it waiting or in use.")
    ] = False,
    wait: Annotated[float, typer.Option(min=0, help="Seconds to wait for the daemon to swap.")] = 900,
) -> None:
    """Verify a bundle and have the station swap to it between cycles. One that does not load is dropped."""
    from prego_edge.daemon.update_request import Updates
    from prego_edge.errors import PregoError

    if rollback == (bundle is not None):
        raise PregoError("name a bundle, or pass --rollback")
    updates = Updates(config)
    print(updates.install(bundle, wait) if bundle else updates.roll_back(wait))
