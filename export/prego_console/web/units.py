"""Units' records, and their pictures."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Path, Request, Response
from fastapi.responses import FileResponse, RedirectResponse

from prego_console.history import units
from prego_console.history.pictures import NAME
from prego_console.history.units import Unit
from prego_console.messages import Text
from prego_console.web.rendering import TheConsole, page, record_url

LISTED = 50

router = APIRouter()


@router.get("/units", include_in_schema=False)
def search_page(request: Request, console: TheConsole, serial: Text = "") -> Response:
    serial = serial.strip()
    with console.engine.connect() as connection:
        matches = units.serials_from(connection, serial, LISTED) if serial else []
        latest = [] if serial else units.latest_verdicts(connection, LISTED)
    if serial in matches and serial.strip("."):
        return RedirectResponse(record_url("", "", serial), 303)
    return page(request, "units", serial=serial, matches=matches, latest=latest)


@router.get("/units/{serial:path}", include_in_schema=False)
def unit_page(request: Request, console: TheConsole, serial: Text) -> Response:
    return page(request, "unit", unit=unit_record(console, serial))


@router.get("/api/units/{serial:path}")
def unit_record(console: TheConsole, serial: Text) -> Unit:
    """Every attempt at the unit with this serial."""
    with console.engine.connect() as connection:
        if unit := units.unit_by_serial(connection, console.pictures, serial):
            return unit
    raise HTTPException(404, f"No unit has the serial {serial}.")


@router.get("/stations/{station}/cycles/{cycle:path}", include_in_schema=False)
def cycle_page(request: Request, console: TheConsole, station: Text, cycle: Text) -> Response:
    return page(request, "unit", unit=cycle_record(console, station, cycle))


@router.get("/api/stations/{station}/cycles/{cycle:path}")
def cycle_record(console: TheConsole, station: Text, cycle: Text) -> Unit:
    """One cycle alone, as for a unit that was never scanned."""
    with console.engine.connect() as connection:
        if unit := units.unit_by_cycle(connection, console.pictures, station, cycle):
            return unit
    raise HTTPException(404, f"{station} has no cycle called {cycle}.")


@router.get("/pictures/{name}", include_in_schema=False)
def picture(console: TheConsole, name: Annotated[str, Path(pattern=NAME)]) -> Response:
    if not (file := console.pictures.file(name)).exists():
        raise HTTPException(404, "This picture has been deleted.")
    return FileResponse(file)
