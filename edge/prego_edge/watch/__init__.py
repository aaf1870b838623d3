"""`prego-edge watch`: a subscriber that shows the stations in a terminal."""

import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from pathlib import Path

from pydantic import ValidationError
from rich.console import Console
from rich.live import Live

from prego_edge.config import load_config
from prego_edge.core.strict import first_problem
from prego_edge.errors import PregoError
from prego_edge.system.secrets import mask
from prego_edge.transport.connection import Connection, Incoming, connect
from prego_edge.transport.settings import MqttSettings
from prego_edge.transport.topics import Topics, checked_name
from prego_edge.watch.dashboard import Dashboard

REDRAW = 0.25


def broker_settings(broker: str, options: Mapping[str, object]) -> MqttSettings:
    """From a URL or a config file. Options that are given win."""
    fields = {"url": broker} if ":" in broker else dict(load_config(Path(broker)).broker)
    try:
        settings = MqttSettings.model_validate(fields | {key: each for key, each in options.items() if each})
    except ValidationError as error:
        raise PregoError(first_problem(error)[1]) from None
    if settings.password_file and not settings.user:
        raise PregoError("--password-file needs --username")
    return settings


def watch(settings: MqttSettings, station: str | None) -> None:
    """In a terminal, a table that keeps itself up to date. In a pipe, a line for each piece of news."""
    try:
        topic = Topics("+" if station is None else checked_name(station), settings.topic_prefix).of("#")
    except ValueError as error:
        raise PregoError(f"--station: {error}") from None
    dashboard, console = Dashboard(), Console()
    with suppress(KeyboardInterrupt):
        if not console.is_terminal:
            for line in filter(None, _news(settings, topic, dashboard)):
                print(line, flush=True)
            return
        with Live(console=console, auto_refresh=False) as live:
            next_drawing = 0.0
            for _ in _news(settings, topic, dashboard):
                if time.monotonic() >= next_drawing:
                    live.update(dashboard.picture(console.height), refresh=True)
                    next_drawing = time.monotonic() + REDRAW


def _news(settings: MqttSettings, topic: str, dashboard: Dashboard) -> Iterator[str | None]:
    """Feed `dashboard` for ever. Only a first connection that fails is an error."""
    client_id, was_connected = f"prego-watch-{uuid.uuid4().hex[:8]}", False
    while True:
        try:
            with closing(connect(settings, client_id)) as connection:
                connection.subscribe(topic)
                was_connected, dashboard.outage = True, None
                yield from _listen(connection, topic, dashboard)
        except OSError as error:
            outage = mask(f"{settings.host}:{settings.port}: {error.strerror or error}")
            if not was_connected:
                raise PregoError(outage) from None
            yield dashboard.lose_broker(outage)
            time.sleep(1)


def _listen(connection: Connection, topic: str, dashboard: Dashboard) -> Iterator[str | None]:
    while True:
        for received in connection.receive(REDRAW):
            if isinstance(received, Incoming):
                yield dashboard.hear(received.topic, received.payload)
            elif received.refusal:
                raise PregoError(f"the broker refuses a subscription to {topic}: {received.refusal}")
        yield None
