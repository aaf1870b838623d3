"""Results: as a page, as JSON and as CSV."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import StreamingResponse
from sqlalchemy import Table

from prego_console.console import Console
from prego_console.history.results import Results, Selection, products, results, selected_rows
from prego_console.history.tables import cases, verdicts
from prego_console.web import charts
from prego_console.web.rendering import TheConsole, local_time, page
from prego_edge.core.graph.stated import DEFAULT_BUDGET

# What a spreadsheet would run as a formula, or turn into a number or a date.
_NOT_TEXT = re.compile(r"\s*[=+\-@]|[\t\r\n']|\s*[\d.][\d.,:/eE+%\- ]*$")

router = APIRouter()
Selected = Annotated[Selection, Query()]


@router.get("/results", include_in_schema=False)
def results_page(request: Request, console: TheConsole, selection: Selected) -> Response:
    stations = console.floor.stations.values()
    if "mode" not in request.query_params and stations and all(each.is_shadow for each in stations):
        selection = selection.model_copy(update={"mode": "shadow"})
    with console.engine.connect() as connection:
        named = products(connection)
    steps = {step: each.title(step) for each in stations for step in each.steps}
    shown = {"results": selected_results(console, selection), "products": named, "titles": steps}
    return page(request, "results", charts=charts, **shown)


@router.get("/api/results")
def selected_results(console: TheConsole, selection: Selected) -> Results:
    """The figures of the results page."""
    with console.engine.connect() as connection:
        return results(connection, selection, _budget(console, selection))


@router.get("/api/cycles.csv")
def cycles_csv(console: TheConsole, selection: Selected) -> StreamingResponse:
    """A row for each verdict."""
    columns = "time station serial product variant result reason first_pass seconds cycle replaces bundle"
    return _download("cycles", console, verdicts, selection, columns.split())


@router.get("/api/review.csv")
def review_csv(console: TheConsole, selection: Selected) -> StreamingResponse:
    """A row for each alarm, unverified cycle and sampled pass."""
    columns = "time station serial product kind step message result mark marked_by cycle id"
    return _download("review", console, cases, selection, columns.split())


def _budget(console: Console, selection: Selection) -> float:
    """The strictest of the selected stations'."""
    stated = (
        each.instructions for name, each in console.floor.stations.items() if selection.station in ("", name)
    )
    budgets = (each.alarm_budget for each in stated if each and selection.product in ("", *each.procedures))
    return min(budgets, default=DEFAULT_BUDGET)


def _download(
    name: str, console: Console, table: Table, selection: Selection, columns: Sequence[str]
) -> StreamingResponse:
    def chunks() -> Iterator[str]:
        yield "\N{BYTE ORDER MARK}" + _csv([columns])  # by which Excel knows UTF-8
        with console.engine.connect() as connection:
            rows = selected_rows(connection, table, selection)
            while some := list(islice(rows, 1000)):
                yield _csv([_cell(column, getattr(row, column)) for column in columns] for row in some)

    saved_as = f'attachment; filename="{name}-{selection.first}-{selection.last}.csv"'
    return StreamingResponse(chunks(), media_type="text/csv", headers={"Content-Disposition": saved_as})


def _cell(column: str, value: object) -> object:
    if isinstance(value, float):
        return local_time(value) if column == "time" else round(value, 1)
    return f"'{value}" if isinstance(value, str) and _NOT_TEXT.match(value) else value


def _csv(rows: Iterable[Iterable[object]]) -> str:
    # Quoted throughout, since a spreadsheet may also split at semicolons or tabs.
    csv.writer(text := io.StringIO(), quoting=csv.QUOTE_NONNUMERIC).writerows(rows)
    return text.getvalue()
