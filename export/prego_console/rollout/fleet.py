"""Giving orders to stations, and handing them their bundles."""

import secrets
from collections.abc import Collection
from pathlib import Path

from prego_console.live.floor import Floor
from prego_console.rollout.orders import OrderBook, SignedOrder
from prego_console.rollout.standing import Standing, standing_of
from prego_console.studio.approved import ApprovedBundle, approved_bundles
from prego_edge.bundle import MANIFEST, Bundle
from prego_edge.errors import PregoError
from prego_edge.system.files import MIB, read_text, replacing


class Fleet:
    def __init__(self, folder: Path, floor: Floor) -> None:
        self._folder, self._floor = folder, floor
        self.book = OrderBook(folder / "rollout" / "orders.jsonl")
        self.key = _station_key(folder / "rollout" / "key")
        self._have_asked: set[str] = set()

    def approved(self) -> dict[str, ApprovedBundle]:
        """By hash, the newest first."""
        return {each.approval.hash: each for each in approved_bundles(self._folder)}

    def standings(self) -> list[Standing]:
        return [
            standing_of(station, self.book, has_asked=name in self._have_asked)
            for name, station in sorted(self._floor.stations.items())
        ]

    def is_tried(self, bundle: str) -> bool:
        """Whether any station runs it, or is known to have done so."""
        ran = {each for order in self.book.orders for each in order.stations.values()}
        return bundle in ran | {station.bundle for station in self._floor.stations.values()}

    def roll_out(self, bundle: str, names: Collection[str], who: str) -> SignedOrder:
        """An approved bundle may go anywhere. Any other may only go back to a station that ran it."""
        if unknown := [name for name in names if name not in self._floor.stations]:
            raise PregoError(f"No station called {unknown[0]} has been heard.")
        if approved := self.approved().get(bundle):
            if Bundle.open(approved.path).hash != bundle:
                raise PregoError(f"{approved.path} has been changed since it was approved.")
        elif new_to := [name for name in names if bundle not in self.book.earlier(name)]:
            raise PregoError(f"Bundle {bundle} is not approved, and {new_to[0]} has not run it before.")
        if len(set(names)) > 1 and not self.is_tried(bundle):
            raise PregoError("No station has run this bundle yet. Roll it out to one station first.")
        return self.book.add(bundle, {name: self._floor.known(name).bundle for name in names}, who)

    def answer(self, station: str) -> SignedOrder | None:
        if station in self._floor.stations:
            self._have_asked.add(station)
        return self.book.latest(station)

    def file(self, bundle: str, name: str) -> Path | None:
        """Only what the manifest of an approved bundle lists."""
        approved = self.approved().get(bundle)
        if not approved or not (approved.path / MANIFEST).is_file():
            return None
        is_listed = name == MANIFEST or Bundle.unverified(approved.path).has(name)
        return approved.path / name if is_listed and (approved.path / name).is_file() else None


def _station_key(file: Path) -> str:
    """It lets a station read orders and approved bundles, and nothing else."""
    if not file.exists():
        with replacing(file) as draft:
            draft.touch(mode=0o600)
            draft.write_text(f"{secrets.token_urlsafe(32)}\n")
    if not (key := read_text(file, MIB).strip()):
        raise PregoError(f"{file}: the stations' key is empty; delete the file to get a new one")
    return key
