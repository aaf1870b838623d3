"""The station's record. Events, and the state that they lead to, reach the disk together or not at all."""

import logging
import os
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field

from prego_edge.config import Config
from prego_edge.core.events import Event, MistakeEvent, VerdictEvent
from prego_edge.core.judge.monitor import Monitor
from prego_edge.daemon.fallbacks import Bookmark, Reserve
from prego_edge.errors import PregoError
from prego_edge.system import board
from prego_edge.system.store import Section, Store
from prego_edge.transport.envelope import Mode, Stamper
from prego_edge.transport.outbox import Outbox

log = logging.getLogger(__name__)

_STATION = "station"
SEQ_JUMP = 1_000_000


class ModeEvent(Event):
    """The station has changed between live and shadow mode."""

    type: Literal["mode"] = "mode"
    previous: Mode


class BundleEvent(Event):
    """The station has switched to another bundle, or has refused an update."""

    type: Literal["bundle"] = "bundle"
    outcome: Literal["switched", "refused"]
    previous: str | None = Field(default=None, description="the bundle that judged until now")
    refused: str | None = Field(default=None, description="the update that did not load")
    reason: str | None = None


class DamageEvent(Event):
    """The station's stored state was damaged: earlier events that have not arrived may never come."""

    type: Literal["damage"] = "damage"


class _Saved(BaseModel):
    seq: int = 0
    mode: Mode | None = None
    bundle: str | None = None
    revision: str | None = None
    cycle: str | None = None
    serial: str | None = None
    monitor: Any = None
    boot: str | None = None  # the board's boot id, until the daemon stops in good order


class _Reserved(_Saved):
    """With the changes to the archive that the store lacks, if it holds all up to the event `since`."""

    since: int | None = None
    units: dict[str, str | None] = {}


class EventLog:
    def __init__(self, config: Config) -> None:
        folder = config.state_folder
        self.store = Store(folder)
        self.outbox = Outbox(self.store, config.mqtt)
        self.units = Section(self.store, "unit/")  # the monitor's archive
        self._topics, self._mode, self._boot = config.topics, config.mode, board.boot_id()
        self._bookmark, self._reserve = Bookmark(folder), Reserve(folder, _spare_folders(config))
        stored = _Saved.model_validate_json(self.store.records.get(_STATION, "{}"))
        copies = [stored, *map(_Reserved.model_validate_json, self._reserve.read())]
        self._saved = saved = max(copies, key=lambda each: each.seq)
        seq = max(saved.seq, self._bookmark.seq, self.outbox.last_seq)
        self._has_lost_events, self._has_lost_state = seq > stored.seq, seq > saved.seq
        self._stored_seq: int | None = stored.seq  # None once the reserve has no room for the archive
        if self._has_lost_events or self.store.was_damaged:
            self._mend_archive(saved, stored.seq)
        if saved.boot not in (None, self._boot):
            # The disk may have failed before the board went down, with numbers sent that nothing recorded.
            seq = (seq // SEQ_JUMP + 2) * SEQ_JUMP
        self.earlier_mode = saved.mode or self._mode
        # Until `now_judging`, events belong to the earlier process's mode and bundle.
        self._stamper = Stamper(self._topics.station, seq, self.earlier_mode, saved.bundle, saved.revision)

    @property
    def last_seq(self) -> int:
        return self._saved.seq

    @property
    def cycle_was_open(self) -> bool:
        return (self._bookmark.cycle if self._has_lost_state else self._saved.cycle) is not None

    def recover(self, monitor: Monitor, *, may_resume: bool) -> None:
        """Give the monitor back its unit. A cycle that cannot go on gets its verdict now."""
        if self._has_lost_events or self.store.was_damaged:
            self.record([DamageEvent(cycle=None, at=None)])
        try:
            self.record(monitor.restore(None if self._has_lost_state else self._saved.monitor, 0.0))
        except PregoError as error:
            log.error("%s", error)
            monitor.restore(None, 0.0)
            self._write_off(self._saved.cycle)
        if self._has_lost_state:
            self._write_off(self._bookmark.cycle)
        if not may_resume or self._has_lost_events or self.earlier_mode != self._mode:
            self.record(monitor.interrupt(0.0))

    def now_judging(self, bundle: str, revision: str) -> None:
        stamper = self._stamper
        earlier_mode, earlier_bundle = stamper.mode, stamper.bundle
        stamper.mode, stamper.bundle, stamper.revision = self._mode, bundle, revision
        if earlier_mode != self._mode:
            self.record([ModeEvent(cycle=None, at=None, previous=earlier_mode)])
        if earlier_bundle not in (None, bundle):
            self.record([BundleEvent(cycle=None, at=None, outcome="switched", previous=earlier_bundle)])

    def record(self, events: list[Event], age: float = 0.0) -> None:
        for event in events:
            # Those who listen to the live topics must hear that these fall silent.
            mode = "live" if isinstance(event, ModeEvent) else self._stamper.mode
            self.outbox.add(self._topics.of(event.type, mode), self._stamper.stamp(event, age))
            _log(event)

    def commit(self, monitor: Monitor) -> bool:
        """Save all that was recorded, and then release it for delivery. True if there was anything."""
        stamper, saved = self._stamper, self._saved
        now = stamper.bundle, monitor.cycle, self._boot
        news = self.store.has_changes or now != (saved.bundle, saved.cycle, saved.boot)
        if news:
            self._saved = _Saved(
                seq=stamper.seq,
                mode=stamper.mode,
                bundle=stamper.bundle,
                revision=stamper.revision,
                cycle=monitor.cycle,
                serial=monitor.progress().serial,
                monitor=monitor.snapshot(),
                boot=self._boot,
            )
            self.store.put(_STATION, self._saved.model_dump_json())
        self.outbox.forget_finished()
        self.store.commit()
        if not self.store.fault:
            self._reserve.release()
            self.units.changes.clear()
            self._stored_seq = self._saved.seq
        elif news:
            self._write_reserve()
        if news:
            self._bookmark.move(stamper.seq, monitor.cycle)
            self.outbox.release()
        return news

    def close(self) -> None:
        """What was recorded but not committed is left out: its state may be half changed."""
        self.store.roll_back()
        if self._saved.boot == self._boot:
            self.store.put(_STATION, self._saved.model_copy(update={"boot": None}).model_dump_json())
        self.outbox.close()
        self.store.close()

    def _write_reserve(self) -> None:
        if self._stored_seq is not None:
            whole = _Reserved(**dict(self._saved), since=self._stored_seq, units=self.units.changes)
            if self._reserve.has_room_for(text := whole.model_dump_json()) and self._reserve.write(text):
                return
            self._stored_seq = None
        self._reserve.write(self.store.records[_STATION])

    def _mend_archive(self, saved: _Saved, stored_seq: int) -> None:
        is_sound = not (self._has_lost_state or self.store.was_damaged)
        if is_sound and isinstance(saved, _Reserved) and saved.since == stored_seq:
            self.units.apply(saved.units)
        else:
            self.units.clear()  # any of them may lack a mistake that it has had since
        self.store.commit()  # a start that fails still stores `saved`, which must not meet the old archive

    def _write_off(self, cycle: str | None) -> None:
        if cycle is not None:
            serial = self._saved.serial if cycle == self._saved.cycle else None
            verdict = VerdictEvent(
                cycle=cycle,
                at=None,
                result="unverified",
                reason="interrupted",
                serial=serial,
                advice="Inspect the unit.",
            )
            self.record([verdict])


def _spare_folders(config: Config) -> list[Path]:
    """systemd's runtime folder is in memory, and outlasts a restart of the service."""
    runtime = os.environ.get("RUNTIME_DIRECTORY")
    return [config.cache_folder, *([Path(runtime)] if runtime else [])]


def _log(event: Event) -> None:
    if isinstance(event, MistakeEvent):
        log.info("%s: %s %s", event.cycle, event.message, event.advice)
    elif isinstance(event, VerdictEvent):
        log.info("%s: %s (%s)", event.cycle, event.result, event.reason)
    elif isinstance(event, BundleEvent) and event.reason:
        log.error("update %s refused: %s", event.refused, event.reason)
    elif event.type not in ("step", "tool"):
        details = event.model_dump(exclude=set(Event.model_fields), exclude_none=True)
        words = [event.type, *(f"{key}={value!r}" for key, value in details.items())]
        log.info("%s: %s", event.cycle or "station", " ".join(words))
