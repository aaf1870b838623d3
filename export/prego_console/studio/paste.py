"""Steps and their instructions, from cells that were copied in a spreadsheet, or from lines of text."""

import csv
import io
import re
from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

from prego_edge.core.names import plain_name
from prego_edge.errors import PregoError

MAX_TITLE_ROWS = 10
# Each in order of preference.
NAME_HEADINGS = ("step", "stepname", "steps", "name", "operation", "task", "action", "activity", "title")
INSTRUCTION_HEADINGS = ("instruction", "instructions", "workinstruction", "description", "details", "text")

_NUMBER = re.compile(r"(?:step|op|no\.?|#)?\s*\d[\d.,]*\)?", re.IGNORECASE)
_BULLET = re.compile(r"^(?:[-*•]|\d+[.)])\s+")


class PastedStep(NamedTuple):
    name: str
    instruction: str


def pasted_steps(text: str) -> list[PastedStep]:
    """Without headings, the first column of words has the names, and the second the instructions."""
    headings, body = _split_off_headings(_rows(text.removeprefix("\ufeff")))
    columns = list(zip_longest(*body, fillvalue=""))
    worded = [at for at, cells in enumerate(columns) if not all(map(_NUMBER.fullmatch, filter(None, cells)))]
    if not worded:
        raise PregoError("No step is named in that. Copy the cells with the steps' names and instructions.")
    told = _headed(INSTRUCTION_HEADINGS, headings, range(len(columns)))
    named, *_ = [*_headed(NAME_HEADINGS, headings, worded), *sorted(worded, key=told.__contains__)]
    told = [at for at in told or worded if at != named]
    steps: list[PastedStep] = []
    for name, instruction in zip(columns[named], columns[told[0]] if told else [""] * len(body), strict=True):
        if name := _BULLET.sub("", plain_name(name)):
            steps.append(PastedStep(name, instruction))
        elif instruction and steps:  # the name's cell was merged over several rows
            steps[-1] = PastedStep(steps[-1].name, f"{steps[-1].instruction}\n{instruction}".strip())
    return steps


def _rows(text: str) -> list[list[str]]:
    """A spreadsheet copies with tabs. Commas and semicolons separate only under headings."""
    for separator in "\t;,":
        rows = _cells(text, separator)
        if "\t" in text or any(len(row) > 1 and _is_heading(row) for row in rows[:MAX_TITLE_ROWS]):
            return rows
    return _cells(text, "\t")


def _cells(text: str, separator: str) -> list[list[str]]:
    try:
        rows = list(csv.reader(io.StringIO(text, newline=None), delimiter=separator, strict=True))
    except csv.Error:  # a quote that is just a quote
        rows = [line.split(separator) for line in text.splitlines()]
    return [cells for row in rows if any(cells := [cell.strip() for cell in row])]


def _split_off_headings(rows: list[list[str]]) -> tuple[list[str], list[list[str]]]:
    if headings := list(filter(_is_heading, rows[:MAX_TITLE_ROWS])):
        row = max(headings, key=_known)  # above it may stand headings of groups of columns
        return [_bare(cell) for cell in row], [each for each in rows[rows.index(row) :] if each != row]
    # Headings in another language show by standing above a column of numbers.
    numbered = [len(row) > 1 and bool(_NUMBER.fullmatch(row[0])) for row in rows]
    first = numbered.index(True) if any(numbered) else 0
    return [], rows[first:] if all(numbered[first:]) else rows


def _is_heading(row: list[str]) -> bool:
    """One such word may be a step's name, as "Title" would be with a number or a sentence beside it."""
    is_step = any(_NUMBER.fullmatch(cell) or (" " in cell and cell.endswith(".")) for cell in row)
    return _known(row) > is_step


def _known(row: list[str]) -> int:
    return sum(_bare(cell) in (*NAME_HEADINGS, *INSTRUCTION_HEADINGS) for cell in row)


def _headed(wanted: tuple[str, ...], headings: list[str], columns: Sequence[int]) -> list[int]:
    return [at for word in wanted for at in columns if headings[at : at + 1] == [word]]


def _bare(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.casefold())
