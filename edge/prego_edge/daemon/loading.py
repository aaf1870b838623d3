"""What is loaded from a bundle, and how an update takes its place."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from prego_edge.bundle import Bundle
from prego_edge.bundle.rules import load_rules
from prego_edge.bundle.updates import BundleSlot, Change
from prego_edge.config import Config
from prego_edge.core.events import Event
from prego_edge.core.graph.rules import Rules
from prego_edge.daemon.event_log import BundleEvent
from prego_edge.errors import PregoError
from prego_edge.system.secrets import mask
from prego_edge.vision.inference.recognizer import Recognizer, load_recognizer
from prego_edge.vision.perception import Perception, load_perception

UPDATE_INTERVAL = 1.0

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class LoadedBundle:
    bundle: Bundle
    rules: Rules
    recognizer: Recognizer
    perception: Perception


def load_bundle(
    config: Config, bundle: Bundle, on_progress: Callable[[str], None] | None = None
) -> LoadedBundle:
    rules = load_rules(bundle)
    recognizer = load_recognizer(bundle, config.inference, config.cache_folder, on_progress)
    if recognizer.spec.input != "video":
        raise PregoError(f"{bundle.path}: its recognizer reads features, so it cannot watch a camera")
    return LoadedBundle(bundle, rules, recognizer, load_perception(bundle, recognizer, rules))


class Updater:
    """An update loads on a thread, since its engine may take minutes to build. The old bundle watches on."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._refusals: deque[Event] = deque()
        self._slot = BundleSlot(config.bundle, config.state_folder, self._note)
        self._loader: threading.Thread | None = None
        self._loaded: LoadedBundle | None = None
        self._next_look = 0.0

    def load(self, mid_cycle: bool, on_progress: Callable[[str], None]) -> LoadedBundle:
        """A station that has no usable bundle, but a source of updates, waits for one."""
        build = partial(load_bundle, self._config, on_progress=on_progress)
        try:
            return self._slot.load(build, mid_cycle=mid_cycle)
        except PregoError as error:
            if not self._config.updates:
                raise
            waiting = f"waiting for a bundle from {self._config.updates.url}"
            if self._slot.path(self._slot.record().current).exists():
                waiting += f", since {error}"
        log.warning("%s", waiting)
        while True:
            on_progress(waiting)
            if loaded := self._slot.switch(build):
                return loaded
            time.sleep(UPDATE_INTERVAL)

    def poll(self, is_between_units: Callable[[], bool]) -> LoadedBundle | None:
        """The bundle to switch to now, if any."""
        if self._loader and self._loader.is_alive():
            return None
        if self._loaded and is_between_units():
            loaded, self._loaded = self._loaded, None
            if self._slot.adopt():
                return loaded
            loaded.recognizer.close()
        elif not self._loaded and time.monotonic() >= self._next_look:
            self._next_look = time.monotonic() + UPDATE_INTERVAL
            if self._slot.update_waiting():
                self._loader = threading.Thread(target=self._load_update, name="update", daemon=True)
                self._loader.start()
        return None

    def refusals(self) -> list[Event]:
        return [self._refusals.popleft() for _ in range(len(self._refusals))]

    def _note(self, change: Change) -> None:
        """A switch needs no note: the event log sees that the bundle is another."""
        if change.outcome == "refused":
            why = mask(change.reason or "")
            self._refusals.append(
                BundleEvent(cycle=None, at=None, outcome="refused", refused=change.bundle, reason=why)
            )
        elif change.reason:
            log.error("%s", change.reason)

    def _load_update(self) -> None:
        self._loaded = self._slot.try_update(partial(load_bundle, self._config))
