"""How far a station has got with its order. Only its own status says that it runs a bundle."""

from typing import Literal

from pydantic import BaseModel, Field

from prego_console.live.floor import Station
from prego_console.rollout.orders import OrderBook, SignedOrder

Stage = Literal["unordered", "done", "offline", "stuck", "not_asking", "fetching", "waiting", "overruled"]


class Standing(BaseModel):
    station: str
    bundle: str | None = Field(description="the bundle that it runs, or ran when it went offline")
    ordered: str | None = Field(description="the bundle of its latest order")
    stage: Stage
    problem: str | None = Field(description="why it cannot ask for, fetch or load a bundle")
    earlier: str | None = Field(description="the bundle that going back would bring")


def standing_of(station: Station, book: OrderBook, *, has_asked: bool) -> Standing:
    order, status = book.latest(station.name), station.status
    problem = status.problems.get("updates") if status and station.state != "offline" else None
    return Standing(
        station=station.name,
        bundle=station.bundle,
        ordered=order.bundle if order else None,
        stage=_stage(station, order, problem, has_asked),
        problem=problem,
        earlier=next(reversed(book.earlier(station.name)), None),
    )


def _stage(station: Station, order: SignedOrder | None, problem: str | None, has_asked: bool) -> Stage:
    status = station.status
    if status and order and status.bundle == order.bundle and status.update in (None, order.bundle):
        return "done"
    if not status or station.state == "offline":
        return "offline" if order else "unordered"
    if order and status.order == order.id and status.update == order.bundle:
        return "waiting"
    if problem:
        return "stuck"
    if order and status.order == order.id:
        return "overruled" if status.bundle else "waiting"
    if not has_asked:
        return "not_asking"
    return "fetching" if order else "unordered"
