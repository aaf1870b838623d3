"""The `llm:` block of a station's config."""

from typing import Literal
from urllib.parse import urlsplit

from pydantic import Field, field_validator, model_validator

from prego_edge.core.strict import StrictModel
from prego_edge.system.paths import ConfigPath

Rule = Literal["fusion", "paper", "paper-code"]
SymbolKind = Literal["letters", "numerical", "semantic", "random"]
PromptKind = Literal["list", "referenced", "unreferenced", "elaborate"]


class Endpoint(StrictModel):
    """An OpenAI-compatible server."""

    url: str
    model: str = "default"
    chat: bool = False
    key_env: str | None = None
    key_file: ConfigPath | None = None

    @field_validator("url")
    @classmethod
    def _plain_http(cls, url: str) -> str:
        parts = urlsplit(url)
        if parts.username or parts.password or parts.query:
            raise ValueError("keep secrets out of the URL: use key_env or key_file")
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise ValueError("expected a URL such as http://server:8080/v1")
        return url.rstrip("/")


class LlmSettings(StrictModel):
    model: ConfigPath | None = None
    endpoint: Endpoint | None = None
    rule: Rule = "fusion"
    symbols: SymbolKind | None = None
    prompt: PromptKind | None = None
    temperature: float = Field(default=0.6, ge=0, le=2)
    seed: int = Field(default=0, ge=0, lt=2**31)
    context: int = Field(default=2048, ge=64, le=131_072)
    threads: int | None = Field(default=None, ge=1, le=256)
    timeout: float = Field(default=60, gt=0, le=3600)

    @model_validator(mode="after")
    def _one_source(self) -> "LlmSettings":
        if (self.model is None) == (self.endpoint is None):
            raise ValueError("give either model (a GGUF file) or endpoint")
        return self

    @property
    def source(self) -> str:
        """The file or URL, for messages."""
        return self.endpoint.url if self.endpoint else str(self.model)

    @property
    def symbol_kind(self) -> SymbolKind:
        return self.symbols or ("letters" if self.rule == "fusion" else "random")

    @property
    def prompt_kind(self) -> PromptKind:
        return self.prompt or ("list" if self.rule == "fusion" else "referenced")
