"""Every rollout so far, a line each in FOLDER/rollout/orders.jsonl. A station's latest order stands."""

import threading
import uuid
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path

from pydantic import AwareDatetime, ValidationError

from prego_edge.core.strict import first_problem
from prego_edge.errors import PregoError
from prego_edge.system.files import MIB, read_text, replacing
from prego_edge.transport.update_source import Order


class SignedOrder(Order):
    who: str
    date: AwareDatetime
    stations: dict[str, str | None]  # with the bundle that each ran until then


class OrderBook:
    def __init__(self, file: Path) -> None:
        self._file, self._writing = file, threading.Lock()
        self.orders: list[SignedOrder] = []
        self._latest: dict[str, SignedOrder] = {}
        self._earlier: dict[str, tuple[str, ...]] = {}
        lines = read_text(file, 64 * MIB).split("\n") if file.exists() else []
        for number, line in enumerate(lines, 1):
            try:
                if line.strip():
                    self._note(SignedOrder.model_validate_json(line))
            except ValidationError as error:
                raise PregoError(f"{file}:{number}: {first_problem(error)[1]}") from None

    def latest(self, station: str) -> SignedOrder | None:
        return self._latest.get(station)

    def earlier(self, station: str) -> tuple[str, ...]:
        """The bundles that the station can go back to, the nearest last."""
        return self._earlier.get(station, ())

    def add(self, bundle: str, stations: Mapping[str, str | None], who: str) -> SignedOrder:
        now = datetime.now().astimezone()
        order = SignedOrder(id=uuid.uuid4().hex, bundle=bundle, who=who, date=now, stations=dict(stations))
        with self._writing:
            with replacing(self._file) as draft:
                lines = (f"{each.model_dump_json()}\n" for each in (*self.orders, order))
                draft.write_text("".join(lines), encoding="utf-8")
            self._note(order)
        return order

    def _note(self, order: SignedOrder) -> None:
        self.orders.append(order)
        for station, ran in order.stations.items():
            path = tuple(dict.fromkeys(filter(None, (*self.earlier(station), ran))))
            # Going back leaves the later bundles behind: going back again must not return to them.
            self._earlier[station] = path[: path.index(order.bundle)] if order.bundle in path else path
            self._latest[station] = order
