"""Every station as last heard. Silence never stands for "all is well"."""

import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal
from urllib.parse import quote

from prego_console.messages import Event, Instructions, LiveProgress, Status
from prego_edge.daemon.instructions import StepInstruction

SILENT_AFTER = 6.0  # seconds: three heartbeats
PASS_SHOWN_FOR = 20.0
MAX_STATIONS = 5000

State = Literal["checking", "paused", "not_checking", "offline"]


@dataclass
class Station:
    """One thread writes, and replaces a field whole, so that others may read."""

    name: str
    status: Status | None = None
    heard_at: float = float("-inf")
    progress_in: dict[str, LiveProgress] = field(default_factory=dict)  # by mode
    instructions: Instructions | None = None
    steps: dict[str, StepInstruction] = field(default_factory=dict)
    taught: dict[str, tuple[str, bytes]] = field(default_factory=dict)  # by topic: subject and JPEG
    verdict: Event | None = None
    _verdict_came: float | None = None  # while nothing has happened since
    _newest_seq: int = 0

    @property
    def state(self) -> State:
        status = self.status
        if not status or status.state != "online" or time.monotonic() - self.heard_at > SILENT_AFTER:
            return "offline"
        return "paused" if status.paused else "checking" if status.checking else "not_checking"

    @property
    def bundle(self) -> str | None:
        return self.status.bundle if self.status else None

    @property
    def is_shadow(self) -> bool:
        return self.status is not None and self.status.mode == "shadow"

    @property
    def progress(self) -> LiveProgress:
        known = self.progress_in.get("shadow" if self.is_shadow else "live")
        return known if known and self.state != "offline" else LiveProgress()

    @property
    def problems(self) -> list[str]:
        return list(self.status.problems.values()) if self.status and self.state != "offline" else []

    @property
    def standing_verdict(self) -> Event | None:
        """The verdict, for as long as it must be about the unit in front of the operator."""
        verdict, came = self.verdict, self._verdict_came
        if not verdict or came is None or self.state != "checking":
            return None
        is_old = verdict.result == "pass" and time.monotonic() - came > PASS_SHOWN_FOR
        return None if is_old or self.progress.cycle not in (None, verdict.cycle) else verdict

    def title(self, step: str) -> str:
        return (known.title if (known := self.steps.get(step)) else None) or step

    def worded(self, sentence: str | None) -> str:
        """A station's sentence, with titles for the steps that it quotes."""
        names = "|".join(re.escape(step) for step in self.steps) or "[^']+"
        return re.sub(f"'({names})'", lambda quoted: f"“{self.title(quoted[1])}”", sentence or "")

    def taught_url(self, step: str) -> str | None:
        subject = f"{self.status and self.status.bundle}/{step}"
        url = f"/stations/{quote(self.name)}/taught/{quote(subject, safe='')}"
        return url if self.taught_picture(subject) else None

    def taught_picture(self, subject: str) -> bytes | None:
        return next((jpeg for shown, jpeg in list(self.taught.values()) if shown == subject), None)

    def hear_status(self, status: Status) -> None:
        if self.state != "checking" or not status.checking or status.last_seq > self._newest_seq:
            self._verdict_came = None
        if status.instance and status.instance != (
            self.status and self.status.instance
        ):  # which may count from 1 again
            self._newest_seq = min(self._newest_seq, status.last_seq)
        self.status, self.heard_at = status, time.monotonic()

    def hear_progress(self, topic_mode: str, progress: LiveProgress) -> None:
        # Progress can overtake a verdict, and each must find the other's cycle unchanged.
        if self.verdict and progress.cycle not in (None, self.verdict.cycle):
            self._verdict_came = None
        self.progress_in = self.progress_in | {topic_mode: progress}

    def hear_instructions(self, instructions: Instructions) -> None:
        self.instructions = instructions
        self.steps = {each.step: each for steps in instructions.procedures.values() for each in steps}

    def hear_event(self, event: Event, *, is_current: bool) -> None:
        if event.seq > self._newest_seq:
            self._newest_seq, self._verdict_came = event.seq, None
            is_fresh = is_current and not event.late and self.state == "checking"
            if event.is_verdict and is_fresh and self.progress.cycle in (None, event.cycle):
                self.verdict, self._verdict_came = event, time.monotonic()
        if event.is_verdict and (not self.verdict or event.time >= self.verdict.time):
            self.verdict = event

    def lose(self) -> None:
        self.heard_at, self._verdict_came = float("-inf"), None


class Floor:
    def __init__(self) -> None:
        self.stations: dict[str, Station] = {}
        self.faults: dict[str, str] = {}
        self._watchers: dict[str, tuple[Callable[[], object], ...]] = {}
        self._adding = threading.Lock()

    def admit(self, name: str) -> Station | None:
        with self._adding:
            if name not in self.stations and len(self.stations) < MAX_STATIONS:
                self.stations = self.stations | {name: Station(name)}
        return self.stations.get(name)

    def known(self, name: str) -> Station:
        return self.stations.get(name) or Station(name)

    def report(self, part: str, fault: str | None) -> bool:
        """Note a fault of the console itself, or its end. True if that is news."""
        with self._adding:
            before = self.faults
            others = {key: each for key, each in before.items() if key != part}
            self.faults = others | {part: fault} if fault else others
        return before.get(part) != fault

    def changed(self, name: str) -> None:
        for wake in self._watchers.get(name, ()):
            wake()

    @contextmanager
    def watching(self, name: str, wake: Callable[[], object]) -> Iterator[None]:
        self._watchers[name] = (*self._watchers.get(name, ()), wake)
        try:
            yield
        finally:
            self._watchers[name] = tuple(each for each in self._watchers[name] if each is not wake)
