"""Serving the console over HTTP."""

import logging
import socket
import ssl
from dataclasses import dataclass
from pathlib import Path

import uvicorn
from sqlalchemy import Engine

from prego_console.console import running
from prego_console.history.logins import Logins
from prego_console.web.access import is_loopback
from prego_console.web.app import make_app
from prego_edge.errors import PregoError
from prego_edge.transport.settings import MqttSettings

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Address:
    host: str
    port: int
    cert_file: Path | None
    key_file: Path | None

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'https' if self.cert_file else 'http'}://{host}:{self.port}"

    def listen(self) -> socket.socket:
        family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
        try:
            listener = socket.create_server((self.host, self.port), family=family, backlog=1024)
        except OSError as error:
            raise PregoError(f"cannot listen on {self}: {error.strerror}") from None
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return listener


def serve(
    folder: Path, engine: Engine, broker: MqttSettings, address: Address, *, logins: bool, sample: float
) -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)-7s %(message)s")
    users = Logins(engine) if logins or not is_loopback(address.host) else None
    if users and not users.has_users():
        raise PregoError(f"{address} needs logins; first run: prego-console {folder} --add-engineer NAME")
    if address.key_file and not address.cert_file:
        raise PregoError("--tls-key needs --tls-cert")
    if not address.cert_file and not is_loopback(address.host):
        log.warning("without --tls-cert, passwords and pictures cross the network unencrypted")
    with address.listen() as listener, running(folder, engine, broker, sample) as console:
        config = uvicorn.Config(
            make_app(console, users),
            log_config=None,
            access_log=False,
            ws="none",
            timeout_graceful_shutdown=3,
            ssl_certfile=address.cert_file,
            ssl_keyfile=address.key_file,
        )
        try:
            config.load()
        except (ssl.SSLError, FileNotFoundError):
            raise PregoError(
                f"{address.cert_file}: expected a PEM certificate, and a key that matches"
            ) from None
        server = uvicorn.Server(config)
        config.app.state.is_stopping = lambda: server.should_exit  # type: ignore[union-attr]
        print(f"The console is at {address}", flush=True)
        server.run([listener])
