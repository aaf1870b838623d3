"""The rows of a delimited text or an Excel workbook, as text cells."""

import csv
import io
import warnings
import zipfile
from collections.abc import Iterator
from datetime import time, timedelta
from itertools import islice
from pathlib import Path
from typing import Any

from prego_edge.errors import PregoError
from prego_edge.system.files import MIB
from prego_export.labels.segments import MAX_BYTES

SEPARATORS = ",;\t|"
MAX_ROWS = 100_000
MAX_COLUMNS = 256  # of a workbook, where one formatted cell can make a sheet 16,384 columns wide

Row = tuple[int, list[str]]  # its number in the file, and its cells


def table_rows(path: Path, text: str, separator: str) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells):
                yield reader.line_num, cells
    except csv.Error as error:
        raise PregoError(f"{path}:{reader.line_num}: not a readable table: {error}") from None


def workbook_sheets(path: Path) -> dict[str, list[Row]]:
    """The rows of each visible sheet. A formula gives the value that the spreadsheet last computed."""
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise PregoError(
                    f"{path}: unpacked, the workbook is over the limit of {MAX_BYTES // MIB} MiB"
                )
        with path.open("rb") as file, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about styles and drop-down lists, which are not read
            sheets = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
            visible = (sheet for sheet in sheets if sheet.sheet_state == "visible")
            return {sheet.title: list(limited(str(path), _filled_rows(sheet))) for sheet in visible}
    except (OSError, zipfile.BadZipFile, KeyError, ValueError, SyntaxError) as error:
        raise PregoError(f"{path}: not a readable .xlsx workbook: {error}") from None


def limited(source: str, rows: Iterator[Row]) -> Iterator[Row]:
    yield from islice(rows, MAX_ROWS)
    if next(rows, None):
        raise PregoError(f"{source}: over the limit of {MAX_ROWS:,} rows")


def _filled_rows(sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # some programs state them wrongly, which would cut rows off
    for number, values in enumerate(sheet.iter_rows(max_col=MAX_COLUMNS, values_only=True), 1):
        if values.count(None) < len(values):
            cells = list(map(_text, values))
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield number, cells


def _text(value: object) -> str:
    if isinstance(value, timedelta):
        return str(value.total_seconds())
    if isinstance(value, time):
        return value.isoformat()
    return "" if value is None else str(value).strip()
