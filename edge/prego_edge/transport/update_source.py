"""The config's `updates:` block, and the web server that it names, which is the console as a rule.

The station only ever asks. Below `<url>/updates/` it reads `stations/<name>.json`, which holds its order,
and `bundles/<hash>/<file>`.
"""

import ssl
import urllib.error
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.client import HTTPException, HTTPResponse
from pathlib import Path
from typing import Annotated
from urllib.parse import quote, urlsplit

from pydantic import BaseModel, Field, TypeAdapter, ValidationError, field_validator, model_validator

from prego_edge import __version__
from prego_edge.core.strict import StrictModel
from prego_edge.errors import PregoError
from prego_edge.system.files import MIB, read_text
from prego_edge.system.paths import ConfigPath
from prego_edge.system.secrets import hide, hide_in_url

TIMEOUT = 20.0
MAX_ORDER = 4096  # bytes

BundleHash = Annotated[str, Field(pattern=r"^[0-9a-f]{16}$")]


class UpdateSettings(StrictModel):
    url: str
    key_file: ConfigPath | None = None
    ca_file: ConfigPath | None = None
    interval: float = Field(default=5, ge=0.1, le=86_400)

    @field_validator("url")
    @classmethod
    def _names_a_server(cls, url: str) -> str:
        hide_in_url(url)
        with suppress(ValueError):
            parts = urlsplit(url := url.strip())
            has_server = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
            if has_server and url.isascii() and not set(url) & set("@?# "):
                return parts.geturl().rstrip("/")
        raise ValueError("expected the console's address, such as https://console.example:8443")

    @model_validator(mode="after")
    def _parts_agree(self) -> "UpdateSettings":
        if self.ca_file and not self.tls:
            raise ValueError("ca_file is given, but nothing is encrypted: use https://")
        return self

    @property
    def tls(self) -> bool:
        return self.url.startswith("https:")


class Order(BaseModel):
    """The bundle that a station is to run. It obeys each `id` once."""

    id: str = Field(min_length=1, max_length=128)
    bundle: BundleHash


_ORDER_OR_NULL: TypeAdapter[Order | None] = TypeAdapter(Order | None)


class UpdateSource:
    """The key and the certificates are read when it is made. Every fault is a PregoError."""

    def __init__(self, settings: UpdateSettings) -> None:
        self._url = settings.url
        # With no handler for redirects or proxies, no other server gets the key or supplies a bundle.
        self._opener = urllib.request.OpenerDirector()
        self._opener.add_handler(_https(settings.ca_file) if settings.tls else urllib.request.HTTPHandler())
        self._opener.addheaders = [("User-Agent", f"prego/{__version__}")]
        if settings.key_file:
            self._opener.addheaders.append(("Authorization", f"Bearer {_read_key(settings.key_file)}"))

    def order(self, station: str) -> Order | None:
        hint = "check updates.url, which is the console's address alone"
        with self._get(f"stations/{station}.json", if_missing=hint) as response:
            text = response.read(MAX_ORDER)
        try:
            return _ORDER_OR_NULL.validate_json(text)
        except ValidationError:
            raise PregoError(f"{self._url} did not answer with an order; {hint}") from None

    def blocks(self, bundle_hash: str, name: str) -> Iterator[bytes]:
        """One file of a bundle."""
        hint = f"it has no {name} of bundle {bundle_hash}"
        with self._get(f"bundles/{bundle_hash}/{name}", if_missing=hint) as response:
            while block := response.read(MIB):
                yield block

    @contextmanager
    def _get(self, path: str, *, if_missing: str) -> Iterator[HTTPResponse]:
        try:
            with self._opener.open(f"{self._url}/updates/{quote(path)}", timeout=TIMEOUT) as response:
                if response.status != 200:
                    hints = {401: "put the key from the console's Rollout page in updates.key_file"}
                    hint = (hints | {404: if_missing}).get(response.status, "check updates.url")
                    raise PregoError(f"{self._url} refuses (HTTP {response.status}); {hint}")
                yield response
        except (OSError, HTTPException, UnicodeError) as error:
            raise PregoError(f"no answer from {self._url}: {_cause(error)}") from None


def _cause(error: Exception) -> str:
    cause = error.reason if isinstance(error, urllib.error.URLError) else error
    if isinstance(cause, ssl.SSLCertVerificationError):
        why = cause.verify_message.rstrip(".")
        return f"its certificate is not trusted ({why}); check updates.ca_file, the host name and the clock"
    if isinstance(cause, HTTPException | ssl.SSLError):
        return "the connection broke off; check the port, and http:// or https://"
    return getattr(cause, "strerror", None) or str(cause)


def _https(ca_file: Path | None) -> urllib.request.HTTPSHandler:
    try:
        return urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=ca_file))
    except ssl.SSLError:
        raise PregoError(f"{ca_file}: expected a PEM certificate") from None
    except OSError as error:
        raise PregoError(f"{ca_file}: {error.strerror}") from None


def _read_key(file: Path) -> str:
    key = read_text(file, MIB).strip()
    if not (key and key.isascii() and key.isprintable()):
        raise PregoError(f"{file}: expected the key from the console's Rollout page, on one line")
    hide(key)
    return key
