"""Labels as a table of `start`, `end` and `step`, as spreadsheets and annotation tools save it."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from prego_edge.errors import PregoError
from prego_export.labels.boxes import box_columns, part_columns, read_box
from prego_export.labels.headings import SECONDS, Column, columns_of
from prego_export.labels.segments import Segment
from prego_export.labels.sheets import SEPARATORS, Row, limited, table_rows, workbook_sheets

MAX_TITLE_ROWS = 50
_TIME = re.compile(r"((?:\d+:){0,2})(\d+\.?\d*|\.\d+)(e[-+]?\d{1,2})?\s*(?:s|sec)?", re.IGNORECASE)
# A mark groups thousands only where a decimal mark follows, or where it cannot be one itself.
_THOUSANDS = re.compile(r"(?<=\d)(?:,(?=\d{3}\.)|\.(?=\d{3},)|[\s'](?=\d{3}))")
_UNIT = re.compile(rf"[(\[]?({SECONDS})[)\]]?")
_NUMBERING = re.compile(r"(?:step|no\.?|#)?\s*(\d{1,9})(?:[.)]|[.,]0)?", re.IGNORECASE)
_REMARKS = re.compile("note|comment|remark", re.IGNORECASE)


def read_table(path: Path, text: str) -> list[Segment] | None:
    """The table's rows, or None if `text` has no row of headings."""
    tables = (_segments(str(path), table_rows(path, text, separator)) for separator in SEPARATORS)
    return next((table for table in tables if table is not None), None)


def read_workbook(path: Path) -> list[Segment] | None:
    """The rows of the one sheet that holds labels, or None if there is none."""
    sheets = {
        name: _segments(f"{path}[{name}]", _squared(rows)) for name, rows in workbook_sheets(path).items()
    }
    labelled = [name for name, segments in sheets.items() if segments]
    if len(labelled) > 1:
        raise PregoError(f"{path}: the sheets {labelled[0]!r} and {labelled[1]!r} both hold labels; keep one")
    return sheets[labelled[0]] if labelled else None


def _squared(rows: list[Row]) -> Iterator[Row]:
    """A sheet's cells cannot slip into the next column, so a note beyond the headings is no fault."""
    width = max((len(cells) for _, cells in rows), default=0)
    return ((line, cells + [""] * (width - len(cells))) for line, cells in rows)


def seconds(cell: str) -> float | None:
    """Read `83.5`, `83,5`, `1,283.5`, `1:23.5` or `0:01:23.5`."""
    time = _TIME.fullmatch(_THOUSANDS.sub("", unicodedata.normalize("NFKC", cell)).replace(",", "."))
    if not time:
        return None
    parts = [*map(float, time[1].split(":")[:-1]), float(time[2] + (time[3] or ""))]
    if any(part >= 60 for part in parts[1:]):
        return None
    return round(sum(part * 60**power for power, part in enumerate(reversed(parts))), 6)


def _segments(source: str, rows: Iterator[Row]) -> list[Segment] | None:
    doubt = None
    for line, headings in islice(rows, MAX_TITLE_ROWS + 1):
        columns = columns_of(headings)
        meanings = {column.meaning for column in columns}
        if "start" not in meanings or not meanings & {"end", "duration"}:
            continue
        if "step" in meanings:
            return _body(source, line, columns, len(headings), rows)
        listed = ", ".join(filter(None, headings))[:200]
        doubt = f"{source}:{line}: no column names the steps; head one of these 'step': {listed}"
    if doubt:
        raise PregoError(doubt)
    return None


def _body(
    source: str, line: int, columns: Sequence[Column], width: int, rows: Iterator[Row]
) -> list[Segment]:
    named = {column.meaning: column for column in reversed(columns)}
    boxes = box_columns(f"{source}:{line}", named), part_columns(f"{source}:{line}", named)
    body = [row for row in limited(source, rows) if not _repeats_heading(row[1], named["start"])]
    named["step"] = _step_column(f"{source}:{line}", columns, [cells for _, cells in body])
    return [_segment(f"{source}:{line}", cells, named, boxes, width) for line, cells in body]


def _repeats_heading(cells: list[str], column: Column) -> bool:
    """Headings recur where tables were joined, and a row of units may follow them."""
    cell = column.cell(cells)
    return cell.casefold() == column.heading.casefold() or bool(_UNIT.fullmatch(cell))


def _step_column(place: str, columns: Sequence[Column], body: Sequence[list[str]]) -> Column:
    """The column of names. Sheets often number their rows under `step`, and name them beside it."""

    def has_words(column: Column) -> bool:
        cells = filter(None, map(column.cell, body))
        return any(not _NUMBERING.fullmatch(cell) and seconds(cell) is None for cell in cells)

    named = [column for column in columns if column.meaning == "step"]
    if best := next(filter(has_words, named), None):
        return best
    others = [each for each in columns if not each.meaning and not _REMARKS.search(each.heading)]
    numbers = [int(match[1]) for cells in body if (match := _NUMBERING.fullmatch(named[0].cell(cells)))]
    if len(body) > 1 and numbers == list(range(1, len(body) + 1)):
        for other in filter(has_words, others):
            if len(set(filter(None, map(other.cell, body)))) > len(body) / 2:
                raise PregoError(
                    f"{place}: the column {named[0].heading!r} only numbers the rows. If {other.heading!r} "
                    "names the steps, head it 'label'; if it does not, head it 'note'"
                )
    return named[0]


def _segment(
    place: str, cells: list[str], named: dict[str | None, Column], boxes: Sequence[list[Column]], width: int
) -> Segment:
    if any(cells[width:]):
        raise PregoError(f"{place}: more cells than headings; quote a value that contains the separator")
    step = named["step"].cell(cells)
    if "\n" in step:
        raise PregoError(f"{place}: the step's name spans several lines; is a quote left open?")
    start = _time(place, named["start"], cells)
    end = (
        _time(place, named["end"], cells)
        if "end" in named
        else start + _time(place, named["duration"], cells)
    )
    unit, part = (read_box(place, sides, cells) for sides in boxes)
    not_found = named["not_found"].cell(cells) if "not_found" in named else ""
    return Segment(start, round(end, 6), step, place, unit, part=part, not_found=not_found)


def _time(place: str, column: Column, cells: list[str]) -> float:
    cell = column.cell(cells)
    if (time := seconds(cell)) is None:
        raise PregoError(
            f"{place}: {column.meaning} is {cell[:40]!r}; write seconds (83.5) or mm:ss (1:23.5)"
        )
    return round(time * column.scale, 6)
