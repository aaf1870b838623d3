"""A product's reviewed alarms: copied into its folder, for teaching and for comparing two bundles."""

import hashlib
import json
import re
import shutil
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError
from sqlalchemy import Engine

from prego_console.history import review
from prego_console.history.pictures import PictureStore
from prego_console.messages import Event
from prego_console.studio.jobs import Job
from prego_console.studio.product import Product
from prego_edge.bundle import stated_hash
from prego_edge.system.files import replacing
from prego_export.commands.compare import LOST
from prego_export.comparison.result import ComparedAlarm, Comparison
from prego_export.labels.folder import ALARMS

COMPARISON = ".comparison.json"


@dataclass(frozen=True)
class Alarm:
    event: Event
    payload: str  # as the station published it
    mark: review.Mark
    clip: Path | None  # None if the station sent none, or its time was up before it was copied

    @property
    def name(self) -> str:
        return file_name(self.event)


class LastComparison(Comparison):
    old: str  # the bundles' hashes
    new: str

    def grouped(self) -> dict[tuple[str, str], list[ComparedAlarm]]:
        """By mark and finding, with the real mistakes that are lost first."""
        groups: dict[tuple[str, str], list[ComparedAlarm]] = {}
        for each in sorted(self.alarms, key=lambda each: (not each.is_lost, each.mark)):
            groups.setdefault((each.mark, each.finding), []).append(each)
        return groups

    def covers(self, alarms: Iterable[Alarm]) -> bool:
        compared = {(each.name, each.mark) for each in self.alarms}
        return all((alarm.name, alarm.mark) in compared for alarm in alarms)


class AlarmSource:
    def __init__(self, engine: Engine, pictures: PictureStore) -> None:
        self._engine, self._pictures = engine, pictures

    def reviewed(self, product: Product, bundles: Collection[str]) -> list[Alarm]:
        """Those that one of `bundles` raised. With them come any whose mark was taken back."""
        with self._engine.connect() as connection:
            rows = review.marked_alarms(connection, bundles)
        alarms = []
        for payload, mark in rows:
            event = Event.model_validate_json(payload)
            copy = product.folder / ALARMS / f"{file_name(event)}.mp4"
            clip = copy if copy.exists() else self._pictures.find(event.station, "clip", event.mistake)
            if event.bundle in bundles:
                alarms.append(Alarm(event, payload, mark, clip))
        return alarms

    def copy(self, product: Product, alarms: Sequence[Alarm]) -> None:
        """The review is written last and removed first, so that none is ever without its clip."""
        for alarm in alarms:
            clip, note = (product.folder / ALARMS / f"{alarm.name}.{kind}" for kind in ("mp4", "json"))
            if alarm.mark == "open" or alarm.clip is None:
                note.unlink(missing_ok=True)
                clip.unlink(missing_ok=True)
                continue
            if alarm.clip != clip:
                with replacing(clip) as draft:
                    shutil.copyfile(alarm.clip, draft)
            with self._engine.connect() as connection:
                done = review.steps_before(connection, alarm.event.id)
            text = json.dumps(
                {"mark": alarm.mark, "done": done, "mistake": json.loads(alarm.payload)}, indent=1
            )
            if not note.exists() or note.read_text() != text:
                with replacing(note) as draft:
                    draft.write_text(text)


def file_name(event: Event) -> str:
    """A station's id for the event is not fit to be a file's name."""
    station = re.sub(r"[^\w-]", "_", event.station, flags=re.ASCII)[:64]
    return f"{event.time:%Y%m%d-%H%M%S}-{station}-{hashlib.sha256(event.id.encode()).hexdigest()[:8]}"


def compare(product: Product, job: Job, old: Path) -> None:
    found = job.export("compare", old, product.bundle, product.folder, "--json", good=(0, LOST))
    hashes = {"old": stated_hash(old), "new": stated_hash(product.bundle)}
    with replacing(product.folder / COMPARISON) as draft:
        draft.write_text(LastComparison.model_validate(json.loads(found) | hashes).model_dump_json())


def last_comparison(product: Product, old: str, new: str) -> LastComparison | None:
    try:
        comparison = LastComparison.model_validate_json((product.folder / COMPARISON).read_bytes())
    except (OSError, ValidationError):
        return None
    return comparison if (comparison.old, comparison.new) == (old, new) else None
