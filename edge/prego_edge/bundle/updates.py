"""Which bundle a station runs: the configured one, or an update, staged by a command or an order.

Updates are copied to `<state_dir>/bundles/<hash>`. One small record beside them says which is in use,
so a swap is a single atomic write, and the configured folder is never touched.
"""

import logging
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Literal, TypeVar

from pydantic import BaseModel, ValidationError

from prego_edge.bundle import MANIFEST, Bundle, stated_hash, writing_bundle
from prego_edge.errors import PregoError
from prego_edge.system.files import locked, replacing, sha256

CONFIGURED = "configured"
# One death while loading may be a power cut. Two are the bundle's doing.
MAX_DEATHS = 2

Loaded = TypeVar("Loaded")
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Change:
    """A bundle, named by its hash, came into use or was turned down."""

    outcome: Literal["switched", "refused"]
    bundle: str
    reason: str | None = None


class Record(BaseModel):
    """Bundles are named by their hash, or as CONFIGURED."""

    format: Literal[1] = 1
    # The configured bundle that the updates stand in for. Whoever replaces that one ends them.
    replaces: str | None = None
    current: str = CONFIGURED
    previous: str | None = None
    wanted: str | None = None
    unfinished_loads: int = 0
    refusal: str | None = None
    rolled_back: bool = False  # since the last update
    order: str | None = None  # the id of the last one taken from the `updates` source

    def want(self, name: str | None) -> None:
        self.wanted, self.unfinished_loads, self.refusal = name, 0, None


class BundleSlot:
    """`stage`, `obey` and `roll_back` ask for a bundle. `load`, `try_update` and `adopt` bring it in."""

    def __init__(
        self, configured: Path, state_dir: Path, on_change: Callable[[Change], None] = lambda _: None
    ) -> None:
        self._configured = configured
        self._folder = state_dir / "bundles"
        self._file = self._folder / "slot.json"
        self._on_change = on_change
        self._tried: tuple[str, str] | None = None
        self._unwritable: Record | None = None

    def load(self, build: Callable[[Bundle], Loaded], *, mid_cycle: bool = False) -> Loaded:
        """At start: build from a waiting update if it loads, else from the bundle in use."""
        if not mid_cycle and (loaded := self.switch(build)) is not None:
            return loaded
        try:
            bundle = Bundle.open(self.path(self.record().current))
            loaded = build(bundle)
        except PregoError:
            # An update is how a broken bundle gets mended, so even an open cycle must not hold it back.
            if (loaded := self.switch(build)) is None:
                raise
            return loaded
        if self._file.exists() and self._stored() is None:
            self._on_change(Change("switched", bundle.hash, f"{self._file} was damaged: updates are lost"))
            self._edit(lambda _: None)
        return loaded

    def update_waiting(self) -> bool:
        record = self.record()
        return record.wanted is not None and record != self._unwritable

    def try_update(self, build: Callable[[Bundle], Loaded]) -> Loaded | None:
        """Build from the waiting update, or refuse it for good. Nothing is swapped until `adopt`."""
        record = self.record()
        if (name := record.wanted) is None:
            return None
        try:
            if record.unfinished_loads >= MAX_DEATHS:
                raise PregoError(f"the daemon died {MAX_DEATHS} times while loading it")
            with self._counting_deaths(record.unfinished_loads):
                bundle = Bundle.open(self.path(name))
                loaded = build(bundle)
        except Exception as error:  # Whatever a new bundle breaks, the old one must go on watching.
            self._refuse(name, str(error) or type(error).__name__)
            return None
        self._tried = name, bundle.hash
        return loaded

    def adopt(self) -> bool:
        """Between cycles: make the tried update the bundle in use. False if it cannot be."""
        assert self._tried, "adopt follows a successful try_update"
        name, bundle_hash = self._tried

        def swap(record: Record) -> None:
            if record.wanted == name:
                if record.current != name:
                    record.previous = None if record.rolled_back else record.current
                    record.current = name
                record.want(None)

        record = self._edit(swap)
        if record is None or record.current != name:
            return False
        self._on_change(Change("switched", bundle_hash))
        return True

    def switch(self, build: Callable[[Bundle], Loaded]) -> Loaded | None:
        """Both at once, while nothing is being watched."""
        loaded = self.try_update(build)
        return loaded if loaded is not None and self.adopt() else None

    def stage(self, bundle: Bundle, files: Mapping[str, BinaryIO]) -> str:
        """Copy a bundle in from its open `files`, and ask for it."""
        with self._editing() as record:
            with writing_bundle(self.path(bundle.hash)) as draft:
                for name, source in files.items():
                    (draft / name).parent.mkdir(parents=True, exist_ok=True)
                    with (draft / name).open("wb") as copy:
                        shutil.copyfileobj(source, copy)
                    if sha256(draft / name) != bundle.checksums[name]:
                        raise PregoError(f"{bundle.path / name}: changed while it was copied; try again")
            record.want(bundle.hash)
            record.rolled_back = False
        return bundle.hash

    def obey(self, order: str, bundle: Bundle) -> None:
        """Ask for a verified bundle: one that is `held`, or else a download, which is moved in."""
        name = CONFIGURED if bundle.path == self._configured else bundle.hash
        with self._editing() as record:
            if bundle.path != self.path(name):
                shutil.rmtree(self.path(name), ignore_errors=True)  # a damaged copy
                bundle.path.rename(self.path(name))
            elif not bundle.path.exists():
                raise PregoError("another update has just removed it")
            record.want(name)
            record.rolled_back, record.order = False, order

    def held(self) -> list[Bundle]:
        """The bundles on this station that are whole."""
        record, whole = self.record(), []
        for name in dict.fromkeys((record.current, record.wanted, record.previous, CONFIGURED)):
            with suppress(PregoError, OSError):
                whole += [Bundle.open(self.path(name))] if name else []
        return whole

    def roll_back(self) -> str | None:
        """Withdraw the last update, and name the bundle that is asked for in its place, if it was in use.

        Asking again changes nothing, so that a script may retry.
        """
        record = self.record()
        if not (record.wanted or record.previous or record.rolled_back):
            raise PregoError(f"{self._folder}: no earlier bundle to go back to")
        with self._editing() as record:
            if not record.rolled_back:
                if record.wanted is None and record.previous:
                    Bundle.open(self.path(record.previous))
                record.want(None if record.wanted else record.previous)
                record.rolled_back = True
        return record.wanted

    def hashes(self) -> tuple[str | None, str | None]:
        """Of the bundle in use and of the one that waits, as their manifests have it."""
        record = self.record()
        wanted = stated_hash(self.path(record.wanted)) if record.wanted else None
        return stated_hash(self.path(record.current)), wanted

    def path(self, name: str) -> Path:
        return self._configured if name == CONFIGURED else self._folder / name

    def record(self) -> Record:
        stored = self._stored()
        return stored if stored and self._configured_identity() in (stored.replaces, None) else Record()

    def _stored(self) -> Record | None:
        try:
            return Record.model_validate_json(self._file.read_bytes())
        except (OSError, ValidationError):
            return None

    def _configured_identity(self) -> str | None:
        try:
            return sha256(self._configured / MANIFEST)
        except OSError:
            return None

    def _refuse(self, name: str, reason: str) -> None:
        def drop(record: Record) -> None:
            if record.wanted == name:
                record.wanted, record.refusal, record.rolled_back = None, reason, False

        self._edit(drop)
        self._on_change(Change("refused", name, reason))

    @contextmanager
    def _counting_deaths(self, so_far: int) -> Iterator[None]:
        """A crash or a kill skips the `finally`, and so leaves its mark for the next start."""
        self._edit(lambda record: setattr(record, "unfinished_loads", so_far + 1))
        try:
            yield
        finally:
            self._edit(lambda record: setattr(record, "unfinished_loads", 0))

    def _edit(self, change: Callable[[Record], None]) -> Record | None:
        """For the daemon, which a full disk must not stop: the update then waits for the next start."""
        try:
            with self._editing() as record:
                change(record)
        except (OSError, PregoError) as error:
            log.warning("cannot record the bundle update: %s", error)
            self._unwritable = self.record()
            return None
        return record

    @contextmanager
    def _editing(self) -> Iterator[Record]:
        self._folder.mkdir(parents=True, exist_ok=True)
        with locked(self._folder):
            record = self.record()
            yield record
            record.replaces = self._configured_identity() or record.replaces
            with replacing(self._file) as draft:
                draft.write_text(record.model_dump_json(indent=2))
            for copy in self._folder.iterdir():
                if copy.is_dir() and copy.name not in (record.current, record.previous, record.wanted):
                    shutil.rmtree(copy, ignore_errors=True)
