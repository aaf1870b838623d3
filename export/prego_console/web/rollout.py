"""The rollout page, and the two addresses that stations read."""

import secrets
from collections import defaultdict
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Depends, Header, HTTPException, Request, Response
from fastapi.responses import FileResponse
from pydantic import Field

from prego_console.console import Console
from prego_console.rollout.standing import Standing
from prego_console.web.access import Engineer, engineer
from prego_console.web.rendering import TheConsole, page, render
from prego_console.web.stations import stream
from prego_edge.core.strict import StrictModel
from prego_edge.errors import PregoError
from prego_edge.transport.update_source import BundleHash, Order

ORDERS_SHOWN = 20


def _station_key(request: Request, console: TheConsole, authorization: Annotated[str, Header()] = "") -> None:
    is_right = secrets.compare_digest(authorization.encode(), f"Bearer {console.fleet.key}".encode())
    if request.app.state.logins and not is_right:
        raise HTTPException(401, "This needs the stations' key.", {"WWW-Authenticate": "Bearer"})


router = APIRouter(dependencies=[Depends(engineer)])
for_stations = APIRouter(prefix="/updates", dependencies=[Depends(_station_key)], include_in_schema=False)


@for_stations.get("/stations/{name}.json")
def order_for(console: TheConsole, name: str) -> Order | None:
    return console.fleet.answer(name)


@for_stations.get("/bundles/{bundle}/{name:path}")
def bundle_file(console: TheConsole, bundle: str, name: str) -> Response:
    if (file := console.fleet.file(bundle, name)) is None:
        raise HTTPException(404, "No approved bundle has that file.")
    return FileResponse(file, media_type="application/octet-stream")


@router.get("/rollout", include_in_schema=False)
def rollout_page(request: Request, console: TheConsole, bundle: str | None = None) -> Response:
    approved = console.fleet.approved()
    if bundle and bundle not in approved:
        raise HTTPException(404, "No such bundle has been approved.")
    chosen = bundle or next(iter(approved), "")
    shown = {"approved": approved, "chosen": chosen, "live": _stations(console, chosen)}
    return page(request, "rollout", url=str(request.base_url).rstrip("/"), key=console.fleet.key, **shown)


@router.get("/rollout/live", include_in_schema=False)
async def rollout_stream(request: Request, console: TheConsole, bundle: str = "") -> Response:
    return stream(request, console, "", partial(_stations, console, bundle))


@router.get("/api/rollout")
def standings(console: TheConsole) -> list[Standing]:
    """What each station runs, and how far it has got with its order."""
    return console.fleet.standings()


class Rollout(StrictModel):
    bundle: BundleHash
    stations: list[str] = Field(min_length=1)


@router.post("/api/rollout")
def roll_out(console: TheConsole, user: Engineer, asked: Rollout) -> Order:
    """Order stations to run a bundle. One that no station has run goes to a single station first."""
    try:
        order = console.fleet.roll_out(asked.bundle, asked.stations, user.name)
    except PregoError as error:
        raise HTTPException(409, str(error)) from None
    except OSError as error:
        raise HTTPException(507, f"Nothing was ordered, since saving failed: {error.strerror}.") from None
    console.floor.changed("")
    return order


def _stations(console: Console, chosen: str) -> str:
    """Grouped by the bundle that they run, so that one button never reaches two kinds of station."""
    fleet, groups = console.fleet, defaultdict(list)
    for standing in fleet.standings():
        groups[standing.bundle].append(standing)
    return render(
        "rollout_live",
        floor=console.floor,
        approved=fleet.approved(),
        chosen=chosen,
        is_tried=fleet.is_tried(chosen),
        groups=sorted(groups.items(), key=lambda group: group[0] != chosen),
        orders=fleet.book.orders[: -ORDERS_SHOWN - 1 : -1],
    )
