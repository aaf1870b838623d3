"""Fitted fusions, kept in a bundle or a cache, by what they were fitted for."""

import contextlib
import hashlib
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from prego_edge.anticipate.settings import LlmSettings
from prego_edge.bundle import Bundle
from prego_edge.core.anticipation import Fusion
from prego_edge.core.graph.rules import Rules
from prego_edge.errors import PregoError
from prego_edge.system.files import replacing

# Raise it when prompts or the fit change, so that stored fits are made again.
METHOD = 6


class StoredFit(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    format: Literal[1] = 1
    weight: float
    threshold: float


class Fits:
    """Without a bundle nothing is stored: the rules are then a passing trial's."""

    def __init__(
        self, settings: LlmSettings, rules: Rules, bundle: Bundle | None, cache_dir: Path | None
    ) -> None:
        self._bundle = bundle
        self._cache_dir = cache_dir if bundle else None
        asked = (METHOD, settings.symbol_kind, settings.prompt_kind, settings.context, settings.seed)
        self._key = hashlib.sha256(repr((asked, rules.fingerprint)).encode()).hexdigest()[:16]

    def name(self, model_hash: str) -> str:
        return f"fusion/{model_hash}-{self._key}.json"

    def find(self, model_hash: str) -> Fusion | None:
        name = self.name(model_hash)
        folder = self._bundle.path if self._bundle and self._bundle.has(name) else self._cache_dir
        if folder is None:
            return None
        try:
            stored = StoredFit.model_validate_json((folder / name).read_bytes())
        except (OSError, ValidationError):
            return None
        return Fusion(stored.weight, stored.threshold)

    def keep(self, model_hash: str, fusion: Fusion) -> None:
        """A cache that cannot be written only costs fitting again."""
        if self._cache_dir:
            with contextlib.suppress(OSError, PregoError):
                self.write(self._cache_dir, model_hash, fusion)

    def write(self, folder: Path, model_hash: str, fusion: Fusion) -> None:
        with replacing(folder / self.name(model_hash)) as draft:
            draft.write_text(StoredFit(weight=fusion.weight, threshold=fusion.threshold).model_dump_json())
