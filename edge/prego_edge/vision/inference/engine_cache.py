"""Engines on disk. One serves only the model, the TensorRT version and the GPU that it was built for."""

import hashlib
import logging
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from prego_edge.errors import PregoError
from prego_edge.system.files import replacing, sha256
from prego_edge.vision.inference.backend import BackendError, Progress
from prego_edge.vision.inference.engine_build import WORKSPACE, Built, build_engine
from prego_edge.vision.inference.tensorrt_libraries import Libraries

# Room for every precision of the bundle in use, and of the one to roll back to.
KEPT_ENGINES = 8

log = logging.getLogger(__name__)


class Record(BaseModel):
    """Written beside each cached file. TensorRT can crash on a damaged one, so it sees none unchecked."""

    format: int = 1
    platform: str
    sha256: str


class EngineCache:
    def __init__(self, libraries: Libraries, folder: Path, on_progress: Progress) -> None:
        self._libraries = libraries
        self._folder = folder / "engines"
        self._on_progress = on_progress
        self.platform = f"TensorRT {libraries.trt.__version__} on {libraries.gpu}"
        self._key = _digest(f"{self.platform}, workspace {WORKSPACE}".encode())[:12]
        self._timings = self._folder / f"{self._key}.timings"

    def engine(self, runtime: Any, model: Path) -> tuple[Any, list[str]]:
        """The model's engine, built only if need be, and remarks for the status."""
        path = self._folder / f"{sha256(model)[:16]}-{self._key}.engine"
        try:
            return self._deserialized(runtime, self._read(path)), []
        except BackendError as reason:
            notes = [f"built an engine for {self.platform}, because {reason}"]
            log.info("%s: building an engine for %s, because %s", model.name, self.platform, reason)
        built = build_engine(
            self._libraries, model, _checked_content(self._timings) or b"", self._on_progress
        )
        engine = self._deserialized(runtime, built.engine)
        try:
            self._store(path, built)
        except (OSError, PregoError) as error:
            notes.append(f"the engine is not cached, so the next start builds it again: {error}")
            log.warning("%s", notes[-1])
        return engine, notes

    def _deserialized(self, runtime: Any, engine: bytes) -> Any:
        try:
            return self._libraries.need(runtime.deserialize_cuda_engine(engine), "load the engine")
        except BackendError as error:
            raise BackendError(f"TensorRT {error}") from None

    def _read(self, path: Path) -> bytes:
        if engine := _checked_content(path):
            with suppress(OSError):
                path.touch()
            return engine
        if path.exists():
            raise BackendError(f"{path} is damaged")
        model, _ = path.name.split("-")
        others = [record for other in self._folder.glob(f"{model}-*.engine") if (record := _record(other))]
        raise BackendError(f"the cached one is for {others[0].platform}" if others else "none was cached")

    def _store(self, path: Path, built: Built) -> None:
        for target, content in ((path, built.engine), (self._timings, built.timings)):
            record = Record(platform=self.platform, sha256=_digest(content))
            with replacing(target) as draft, replacing(target.with_suffix(".json")) as record_draft:
                draft.write_bytes(content)
                record_draft.write_text(record.model_dump_json())
        others = [other for other in self._folder.glob("*.engine") if other != path]
        for unused in sorted(others, key=lambda other: -other.stat().st_mtime)[KEPT_ENGINES - 1 :]:
            unused.unlink()
            unused.with_suffix(".json").unlink(missing_ok=True)


def _record(path: Path) -> Record | None:
    try:
        return Record.model_validate_json(path.with_suffix(".json").read_bytes())
    except (OSError, ValidationError):
        return None


def _checked_content(path: Path) -> bytes | None:
    with suppress(OSError):
        content, record = path.read_bytes(), _record(path)
        if record and record.sha256 == _digest(content):
            return content
    return None


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
