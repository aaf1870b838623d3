"""`prego-edge update`: ask the daemon for another bundle, and report what it made of it."""

import sys
import time
from contextlib import ExitStack, closing
from pathlib import Path

from prego_edge.anticipate.open import model_for
from prego_edge.anticipate.worker import Worker
from prego_edge.bundle import Bundle
from prego_edge.bundle.updates import BundleSlot
from prego_edge.config import Config, load_config
from prego_edge.daemon.installation import become_owner_of, take_service_environment
from prego_edge.daemon.loading import load_bundle
from prego_edge.errors import PregoError
from prego_edge.system.store import in_use
from prego_edge.vision.inference.recognizer import InferenceSettings

# Longer than systemd takes to restart a daemon that died while it loaded the update.
RESTART_GRACE = 10.0


class StillWaiting(PregoError):
    """Nothing failed, and nothing is swapped yet. The code is EX_TEMPFAIL."""

    exit_code = 75


def rehearse(config: Config, bundle: Bundle) -> None:
    """Load a bundle as the daemon will, but build no engine and read no language model's weights."""
    parts = load_bundle(config.model_copy(update={"inference": InferenceSettings(backend="cpu")}), bundle)
    parts.recognizer.close()
    if config.llm and config.llm.model:
        with closing(Worker(model_for(config.llm), config.llm.source)) as worker:
            worker.call("study", parts.rules.runs, parts.rules.steps)


class Updates:
    def __init__(self, config_path: Path) -> None:
        take_service_environment(config_path)
        self._config = config = load_config(config_path)
        self._state = config.state_folder
        self._slot = BundleSlot(config.bundle, self._state)

    def install(self, path: Path, wait: float) -> str:
        bundle = Bundle.open(path)
        rehearse(self._config, bundle)
        with ExitStack() as closing:
            # Opened first: the service's user may not be able to read where they lie.
            files = {name: closing.enter_context(bundle.file(name).open("rb")) for name in bundle.checksums}
            become_owner_of(self._state)
            self._slot.stage(bundle, files)
        return self._outcome(bundle.hash, wait)

    def roll_back(self, wait: float) -> str:
        become_owner_of(self._state)
        name = self._slot.roll_back()
        if name:
            return self._outcome(name, wait)
        kept = Bundle.open(self._slot.path(self._slot.record().current)).hash
        return f"The last update is withdrawn. The station keeps bundle {kept}."

    def _outcome(self, name: str, wait: float) -> str:
        label = f"bundle {Bundle.open(self._slot.path(name)).hash}"
        if not in_use(self._state):
            return f"No daemon is running. It will use {label} from its next start."
        if sys.stderr.isatty():
            print(f"Waiting for the daemon to load {label}, and for any open cycle to end.", file=sys.stderr)
        began = seen_at = time.monotonic()
        while (record := self._slot.record()).wanted == name:
            now = time.monotonic()
            seen_at = now if in_use(self._state) else seen_at
            if now - seen_at > RESTART_GRACE:
                raise StillWaiting(f"the daemon has stopped; it will try {label} at its next start")
            if now - began > wait:
                raise StillWaiting(
                    f"{label} is staged; the daemon swaps once it is loaded and no cycle is open"
                )
            time.sleep(0.1)
        if record.refusal:
            raise PregoError(f"{label} did not load, so the station keeps its bundle: {record.refusal}")
        if record.current != name:
            raise PregoError(f"{label} was withdrawn by another update")
        return f"The station now runs {label}."
