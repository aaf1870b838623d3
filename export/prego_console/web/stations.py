"""The floor, the operator's page, and the commands that it sends."""

import asyncio
import json
import time
import uuid
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from functools import partial
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field
from sqlalchemy import Executable
from sqlalchemy.exc import DBAPIError

from prego_console.console import Console
from prego_console.history.coverage import Coverage
from prego_console.history.tables import actions
from prego_console.live.floor import State, Station
from prego_console.messages import Text
from prego_console.web.access import AnyUser
from prego_console.web.rendering import TheConsole, page, render
from prego_console.web.screen import checklist, screen_of
from prego_edge.core.strict import StrictModel

HEARTBEAT = 1.0
ANSWER_WITHIN = 5.0
MAX_STREAM_SECONDS = 300  # the browser then connects again, and its login is checked again

router = APIRouter()


async def _station(name: str, console: TheConsole) -> Station:
    if name not in console.floor.stations:
        raise HTTPException(404, f"No station called {name} has been heard.")
    return console.floor.stations[name]


TheStation = Annotated[Station, Depends(_station)]


@router.get("/", include_in_schema=False)
def floor_page(request: Request, console: TheConsole) -> Response:
    return page(request, "floor", live=_floor(console))


@router.get("/live", include_in_schema=False)
async def floor_stream(request: Request, console: TheConsole) -> Response:
    return stream(request, console, "", partial(_floor, console))


@router.get("/stations/{name}", include_in_schema=False)
def operator_page(request: Request, console: TheConsole, name: str) -> Response:
    """Also for a station that is not known yet: a tablet may be switched on first."""
    return page(request, "operator", name=name, live=_screen(console, name))


@router.get("/stations/{name}/live", include_in_schema=False)
async def operator_stream(request: Request, console: TheConsole, name: str) -> Response:
    return stream(request, console, name, partial(_screen, console, name))


@router.get("/stations/{name}/taught/{subject:path}", include_in_schema=False)
async def taught_picture(station: TheStation, subject: str) -> Response:
    if (jpeg := station.taught_picture(subject)) is None:
        raise HTTPException(404, "The station has sent no such picture.")
    return Response(jpeg, media_type="image/jpeg", headers={"Cache-Control": "private, max-age=3600"})


class StationState(BaseModel):
    name: str
    state: State
    mode: str | None
    bundle: str | None
    problems: list[str]
    cycle: str | None
    serial: str | None
    last_result: str | None
    missing_events: int = Field(description="`seq` numbers that are still to be fetched")
    unavailable_events: int = Field(description="`seq` numbers of which the station keeps no event")


@router.get("/api/stations")
def station_states(console: TheConsole) -> list[StationState]:
    """Every station that has been heard."""
    return [
        StationState(
            name=name,
            state=station.state,
            mode=station.status.mode if station.status else None,
            bundle=station.status.bundle if station.status else None,
            problems=station.problems,
            cycle=station.progress.cycle,
            serial=station.progress.serial,
            last_result=station.verdict.result if station.verdict else None,
            missing_events=console.recorder.coverage.get(name, Coverage()).missing_count,
            unavailable_events=console.recorder.coverage.get(name, Coverage()).unavailable,
        )
        for name, station in sorted(console.floor.stations.items())
    ]


class Command(StrictModel):
    command: Literal["start", "end", "reset", "dismiss", "pause", "resume"]
    serial: Annotated[Text, Field(max_length=220)] | None = None
    mistake: Annotated[Text, Field(max_length=400)] | None = None
    reason: Annotated[Text, Field(max_length=1000)] | None = None
    cycle: str | None = Field(default=None, description="refuse the command unless this cycle is open")


@router.post("/api/stations/{name}/commands")
async def send_command(
    console: TheConsole, station: TheStation, user: AnyUser, command: Command
) -> dict[str, Any]:
    """Send a command, note who did, and wait for the station's answer."""
    cycle = station.progress.cycle
    if station.state == "offline":
        raise HTTPException(503, "The station is offline.")
    if command.cycle not in (None, cycle):
        raise HTTPException(409, "That unit is no longer at the station.")
    # Noted first, so that no override goes without a name.
    noted = {"id": uuid.uuid4().hex, "time": time.time(), "who": user.name, "station": station.name}
    noted |= command.model_dump(include={"command", "mistake", "reason"})
    if (
        not await _note(console, actions.insert().values(cycle=cycle, **noted))
        and command.command == "dismiss"
    ):
        raise HTTPException(503, "The database does not answer, so nobody can sign for this.")
    asked = console.broker.ask(station.name, command.model_dump(exclude={"cycle"}, exclude_none=True))
    try:
        answer = await asyncio.wait_for(asyncio.wrap_future(asked), ANSWER_WITHIN)
    except asyncio.TimeoutError:
        raise HTTPException(504, "The station has not answered.") from None
    outcome = actions.update().values(obeyed=answer.ok, cycle=answer.cycle or cycle)
    await _note(console, outcome.where(actions.c.id == noted["id"]))
    if not answer.ok:
        raise HTTPException(409, f"The station refuses: {answer.error}")
    return {"cycle": answer.cycle}


async def _note(console: Console, statement: Executable) -> bool:
    """False if the database fails, which must not keep an operator from scanning or pausing."""

    def write() -> bool:
        with suppress(DBAPIError), console.engine.connect() as connection:
            connection.execute(statement)
            connection.commit()
            return True
        return False

    return await run_in_threadpool(write)


def _floor(console: Console) -> str:
    stations = [station for _, station in sorted(console.floor.stations.items())]
    return render("floor_live", floor=console.floor, stations=stations, coverage=console.recorder.coverage)


def _screen(console: Console, name: str) -> str:
    station = console.floor.known(name)
    screen = screen_of(console.floor, station, console.pictures)
    return render("operator_live", station=station, screen=screen, checklist=checklist(station))


def stream(request: Request, console: Console, station: str, draw: Callable[[], str]) -> Response:
    """Server-sent events: the HTML whenever `station` changes it, and a sign of life every second."""

    async def messages() -> AsyncIterator[str]:
        loop, changed, shown = asyncio.get_running_loop(), asyncio.Event(), None
        until = loop.time() + MAX_STREAM_SECONDS
        yield "retry: 500\n\n"
        with console.floor.watching(station, lambda: loop.call_soon_threadsafe(changed.set)):
            while loop.time() < until and not request.app.state.is_stopping():
                changed.clear()
                html = draw() if station else await run_in_threadpool(draw)
                yield f"data: {json.dumps(None if html == shown else html)}\n\n"
                shown = html
                with suppress(asyncio.TimeoutError):
                    await asyncio.wait_for(changed.wait(), HEARTBEAT)

    return StreamingResponse(messages(), media_type="text/event-stream", headers={"X-Accel-Buffering": "no"})
