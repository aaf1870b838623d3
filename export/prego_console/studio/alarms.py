"""A product's reviewed alarms: copied into its folder, for teaching and for comparing two bundles."""

import hashlib
import json
import re
import shutil
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pydantic import ValidationError
from sqlalchemy import Engine

from prego_console.history import review
from prego_console.history.pictures import PictureStore
from prego_console.messages import Event
from prego_console.studio.copies import Copy, Keeping, delete_copy, read_copies, write_copies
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
    clip: Path | None  # None if the station sent none, or its time is up
    kept: Keeping | None

    @cached_property
    def name(self) -> str:
        return file_name(self.event)

    @property
    def is_usable(self) -> bool:
        """Whether it can be taught and compared."""
        return self.mark != "open" and self.clip is not None


class LastComparison(Comparison):
    old: str  # the bundles' hashes
    new: str

    @property
    def tested(self) -> list[ComparedAlarm]:
        """If neither bundle raises an alarm on its clip, that says nothing of what a station would do."""
        return [each for each in self.alarms if "alarm" in (each.old, each.new)]

    @property
    def untested(self) -> int:
        """Of the real mistakes."""
        return sum(each.mark == "real" for each in self.alarms) - sum(
            each.mark == "real" for each in self.tested
        )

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
        alarms, keepers = [], {name: copy.kept for name, copy in read_copies(product).items()}
        for payload, mark in rows:
            event = Event.model_validate_json(payload)
            copy = product.folder / ALARMS / f"{file_name(event)}.mp4"
            clip = copy if copy.exists() else self._pictures.find(event.station, "clip", event.mistake)
            if event.bundle in bundles:
                alarms.append(Alarm(event, payload, mark, clip, keepers.get(copy.stem)))
        return alarms

    def copy(self, product: Product, alarms: Sequence[Alarm]) -> None:
        """Each is noted first, so that no crash leaves a clip that nothing will delete."""
        home, wanted = product.folder / ALARMS, [each for each in alarms if each.is_usable]
        new = {each.name: each.clip for each in wanted if each.clip and each.clip.parent != home}
        write_copies(product, read_copies(product) | {name: Copy(original=new[name].name) for name in new})
        for alarm in alarms:
            if not alarm.is_usable:
                delete_copy(product, alarm.name)
        for alarm in wanted:
            self._write_review(home / f"{alarm.name}.json", alarm)
        for name, clip in new.items():
            with replacing(home / f"{name}.mp4") as draft:
                shutil.copyfile(clip, draft)

    def keep(self, product: Product, alarms: Sequence[Alarm], keeping: Keeping) -> None:
        self.copy(product, alarms)
        copies = read_copies(product)
        for name in copies.keys() & {each.name for each in alarms if each.is_usable}:
            copies[name].kept = copies[name].kept or keeping
        write_copies(product, copies)

    def stop_keeping(self, product: Product) -> None:
        copies = read_copies(product)
        write_copies(product, {name: Copy(original=copies[name].original) for name in copies})

    def delete_expired(self, product: Product) -> None:
        copies = read_copies(product)
        for name, copy in list(copies.items()):
            if not copy.kept and not self._pictures.file(copy.original).exists():
                delete_copy(product, name)
                del copies[name]
        write_copies(product, copies)

    def _write_review(self, file: Path, alarm: Alarm) -> None:
        with self._engine.connect() as connection:
            done = review.steps_before(connection, alarm.event.id)
        text = json.dumps({"mark": alarm.mark, "done": done, "mistake": json.loads(alarm.payload)}, indent=1)
        if not file.exists() or file.read_text() != text:
            with replacing(file) as draft:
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
