"""The config's `mqtt:` block, and the paho client that it describes."""

import os
import ssl
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import SplitResult, unquote, urlsplit

from paho.mqtt import client as paho
from paho.mqtt.enums import CallbackAPIVersion
from pydantic import AfterValidator, Field, field_validator, model_validator

from prego_edge.core.strict import StrictModel
from prego_edge.errors import PregoError
from prego_edge.system.files import MIB, read_text
from prego_edge.system.paths import ConfigPath
from prego_edge.system.secrets import hide, hide_in_url
from prego_edge.transport.topics import DEFAULT_PREFIX, checked_prefix

DEFAULT_PORTS = {"mqtt": 1883, "mqtts": 8883, "ws": 80, "wss": 443}
PASSWORD_CREDENTIAL = "mqtt-password"
CONNECT_TIMEOUT = 3.0

Protocol = Literal["5", "3.1.1"]


class MqttSettings(StrictModel):
    url: str = Field(repr=False)
    username: str | None = None
    password_file: ConfigPath | None = None
    ca_file: ConfigPath | None = None
    cert_file: ConfigPath | None = None
    key_file: ConfigPath | None = None
    protocol: Literal["auto", "5", "3.1.1"] = "auto"
    client_id: str | None = Field(default=None, pattern=r"^[!-~]{1,128}$")
    topic_prefix: Annotated[str, AfterValidator(checked_prefix)] = DEFAULT_PREFIX
    keepalive: int = Field(default=5, ge=1, le=3600)
    outbox_limit: int = Field(default=50_000, ge=1, le=1_000_000)
    archive_limit: int = Field(default=100_000, ge=0, le=1_000_000)
    max_rate: float = Field(default=100, ge=1, le=100_000)

    @field_validator("url")
    @classmethod
    def _names_a_broker(cls, url: str) -> str:
        hide_in_url(url)
        try:
            parts = urlsplit(url)
            valid = (
                parts.scheme in DEFAULT_PORTS and (parts.hostname or "").encode("idna") and parts.port != 0
            )
            valid = valid and not parts.fragment
            valid = valid and (parts.scheme.startswith("ws") or not (parts.path.strip("/") or parts.query))
        except ValueError:
            valid = False
        if not valid:
            raise ValueError("expected mqtt://host:port, mqtts:// for TLS, or ws:// or wss:// for WebSockets")
        return url

    @model_validator(mode="after")
    def _parts_agree(self) -> "MqttSettings":
        if (self.ca_file or self.cert_file) and not self.tls:
            raise ValueError("certificates are given, but nothing is encrypted: use mqtts:// or wss://")
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs cert_file")
        return self

    @property
    def host(self) -> str:
        return self._parts.hostname or ""

    @property
    def port(self) -> int:
        return self._parts.port or DEFAULT_PORTS[self._parts.scheme]

    @property
    def tls(self) -> bool:
        return self._parts.scheme in ("mqtts", "wss")

    @property
    def user(self) -> str | None:
        return self.username or unquote(self._parts.username or "") or None

    @property
    def _parts(self) -> SplitResult:
        return urlsplit(self.url)

    def password(self) -> str | None:
        """From `password_file`, else the url, else the systemd credential. Read anew at each connection."""
        if self._parts.password and not self.password_file:
            return unquote(self._parts.password)
        if (file := self.password_file or _credential()) is None:
            return None
        password = read_text(file, MIB).strip("\r\n")
        hide(password)
        return password

    def for_station(self, name: str) -> "MqttSettings":
        """With a password and no user, a station logs in under its name. So one image can serve a fleet."""
        has_password = self.password_file or self._parts.password or _credential()
        return self.model_copy(update={"username": name}) if has_password and not self.user else self

    def tls_context(self) -> ssl.SSLContext | None:
        """Verifies the broker's certificate and name, against `ca_file` or the system's authorities."""
        if not self.tls:
            return None
        files = str(self.ca_file)
        try:
            context = ssl.create_default_context(cafile=self.ca_file)
            if self.cert_file:
                files = f"{self.cert_file} with {self.key_file or 'the key in it'}"
                # The empty password keeps OpenSSL from asking for one on the terminal.
                context.load_cert_chain(self.cert_file, self.key_file, password="")
        except ssl.SSLError:
            raise PregoError(
                f"{files}: expected a PEM certificate, and any key unencrypted and matching"
            ) from None
        except OSError as error:
            raise PregoError(f"{files}: {error.strerror}") from None
        return context

    def client(self, client_id: str, protocol: Protocol, *, durable: bool = False) -> paho.Client:
        """A client with login and TLS set, not yet connected."""
        parts = self._parts
        client = paho.Client(
            CallbackAPIVersion.VERSION2,
            client_id,
            protocol=paho.MQTTv5 if protocol == "5" else paho.MQTTv311,
            transport="websockets" if parts.scheme.startswith("ws") else "tcp",
            reconnect_on_failure=False,
            clean_session=None if protocol == "5" else not durable,
            manual_ack=durable,
        )
        client.ws_set_options((parts.path or "/mqtt") + (parts.query and f"?{parts.query}"))
        client.connect_timeout = CONNECT_TIMEOUT
        if self.user:
            client.username_pw_set(self.user, self.password())
        if context := self.tls_context():
            client.tls_set_context(context)
        return client


def _credential() -> Path | None:
    folder = os.environ.get("CREDENTIALS_DIRECTORY")
    return file if folder and (file := Path(folder, PASSWORD_CREDENTIAL)).exists() else None
