"""Review: was there really a mistake?"""

from typing import Annotated

from fastapi import APIRouter, Body, HTTPException, Request, Response

from prego_console.history import review
from prego_console.history.review import Kind, Mark
from prego_console.history.units import unit_by_cycle
from prego_console.messages import Text
from prego_console.web.access import Engineer
from prego_console.web.rendering import TheConsole, page

router = APIRouter()


@router.get("/review", include_in_schema=False)
def review_page(
    request: Request,
    console: TheConsole,
    kind: Kind = "alarm",
    mark: Mark = "open",
    until: float | None = None,
) -> Response:
    with console.engine.connect() as connection:
        cases, waiting = review.listed(connection, kind, mark, until), review.waiting(connection)
    older = cases[-1].time if len(cases) == review.PAGE else None
    shown = {"kind": kind, "mark": mark, "cases": cases, "waiting": waiting, "older": older}
    return page(request, "review", pictures=console.pictures, **shown)


@router.get("/review/{case}", include_in_schema=False)
def case_panel(request: Request, console: TheConsole, case: Text) -> Response:
    with console.engine.connect() as connection:
        found = review.find(connection, case)
        unit = found and unit_by_cycle(connection, console.pictures, found.station, found.cycle)
    if not unit or not (attempt := next((each for each in unit.attempts if case in each.event_ids), None)):
        raise HTTPException(404, "There is no such case.")
    alarm = next((each for each in attempt.alarms if each.id == case), None)
    return page(request, "review_case", case=found, attempt=attempt, alarm=alarm)


@router.put("/api/review/{case}", status_code=204)
def set_mark(
    console: TheConsole, user: Engineer, case: Text, mark: Annotated[Mark, Body(embed=True)]
) -> None:
    """Say whether there was a real mistake. `case` is the `id` of an alarm's or a verdict's event."""
    with console.engine.begin() as connection:
        if not review.set_mark(connection, case, mark, user.name):
            raise HTTPException(404, "There is no such case.")
