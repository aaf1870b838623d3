"""A model as Hugging Face stores it: in a folder, or on the hub."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from prego_edge.errors import PregoError
from prego_edge.system.files import MIB, read_text

DESCRIPTION = ["config.json", "tokenizer.json", "tokenizer.model", "tokenizer_config.json", "*.index.json"]
WEIGHTS = ["model*.safetensors"]


@dataclass(frozen=True)
class Source:
    name: str
    folder: Path
    on_hub: bool

    @classmethod
    def find(cls, name: str) -> "Source":
        """From the hub this fetches all but the weights, so that a wrong model is refused at once."""
        if Path(name).is_dir():
            return cls(name, Path(name), on_hub=False)
        if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name) or name.endswith(".gguf"):
            raise PregoError(
                f"{name}: no such folder or GGUF file, and not a Hugging Face name (owner/model)"
            )
        return cls(name, _download(name, DESCRIPTION, quiet=True), on_hub=True)

    def has_weights(self) -> bool:
        return all(file.exists() for file in self._shards())

    def weight_files(self) -> list[Path]:
        if self.on_hub and not self.has_weights():
            _download(self.name, WEIGHTS)
        for file in self._shards():
            if not file.exists():
                raise PregoError(f"{file}: missing; the weights must be safetensors (pickles are never read)")
        return self._shards()

    def read_json(self, name: str, *, optional: bool = False) -> dict[str, Any]:
        path = self.folder / name
        if optional and not path.exists():
            return {}
        try:
            content = json.loads(read_text(path, 128 * MIB))
        except json.JSONDecodeError as error:
            raise PregoError(f"{path}:{error.lineno}: not valid JSON: {error.msg}") from None
        if not isinstance(content, dict):
            raise PregoError(f"{path}: expected a JSON object")
        return content

    def _shards(self) -> list[Path]:
        index = self.read_json("model.safetensors.index.json", optional=True)
        names = set(index.get("weight_map", {}).values()) or {"model.safetensors"}
        return [self.folder / Path(name).name for name in sorted(names)]


def _download(name: str, patterns: list[str], *, quiet: bool = False) -> Path:
    from huggingface_hub import errors, snapshot_download, utils

    (utils.disable_progress_bars if quiet else utils.enable_progress_bars)()
    utils.logging.set_verbosity_error()
    try:
        return Path(snapshot_download(name, allow_patterns=patterns))
    except errors.GatedRepoError:
        raise PregoError(
            f"{name}: access is gated; accept its licence at https://huggingface.co/{name}, "
            "then log in with 'hf auth login' or set HF_TOKEN"
        ) from None
    except errors.RepositoryNotFoundError:
        raise PregoError(f"{name}: no such folder, and no model on Hugging Face that you may read") from None
    except Exception as error:  # the hub's client passes on its HTTP library's own errors
        cause = str(error).strip().partition("\n")[0]
        raise PregoError(f"{name}: no such folder, and the download failed: {cause}") from None
