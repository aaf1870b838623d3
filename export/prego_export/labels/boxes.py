"""The unit's box in a row of labels: by its corner and size, its two corners, or its centre and size."""

import re
from collections.abc import Mapping, Sequence

from prego_edge.errors import PregoError
from prego_export.labels.headings import Column
from prego_export.labels.segments import Box

SLACK = 0.01  # of the picture: a box that touches an edge may be rounded past it
_FORMS = (("x", "y", "width", "height"), ("x", "y", "right", "bottom"), ("cx", "cy", "width", "height"))
PART_SIDES = ("part_x", "part_y", "part_width", "part_height")
_BLANKS = {"", "-", "\N{EN DASH}", "n/a", "na", "nan", "#n/a", "null", "none"}


def box_columns(place: str, named: Mapping[str | None, Column]) -> list[Column]:
    """The four columns, or none. Two alone, such as a video's width and height, are no box."""
    absent = {form: [side for side in form if side not in named] for form in _FORMS}
    form = min(_FORMS, key=lambda form: len(absent[form]))
    if len(absent[form]) == 1:
        raise PregoError(f"{place}: a box needs {', '.join(form)}; {absent[form][0]} is missing")
    return [] if absent[form] else [named[side] for side in form]


def part_columns(place: str, named: Mapping[str | None, Column]) -> list[Column]:
    """A table may well have a part's width and height in millimetres, so those alone are no box."""
    if not named.keys() & PART_SIDES[:2]:
        return []
    if absent := [side for side in PART_SIDES if side not in named]:
        raise PregoError(f"{place}: a part's box needs {', '.join(PART_SIDES)}; {absent[0]} is missing")
    return [named[side] for side in PART_SIDES]


def read_box(place: str, sides: Sequence[Column], cells: list[str]) -> Box | None:
    if all(side.cell(cells).casefold() in _BLANKS for side in sides):
        return None
    x, y, width, height = (_fraction(place, side, cells) for side in sides)
    written = f"{place}: the box ({', '.join(side.cell(cells)[:20] for side in sides)})"
    if max(x, y, width, height) >= 2:
        raise PregoError(f"{written} looks like pixels; write fractions of the picture, from 0 to 1")
    if sides[0].meaning == "cx":
        x, y = x - width / 2, y - height / 2
    right, bottom = (width, height) if sides[2].meaning == "right" else (x + width, y + height)
    if min(x, y) < -SLACK or max(right, bottom) > 1 + SLACK:
        raise PregoError(f"{written} reaches outside the picture; x and y are its top left corner")
    x, y = max(x, 0), max(y, 0)
    box = Box(*(round(each, 6) for each in (x, y, min(right, 1) - x, min(bottom, 1) - y)))
    if min(box.width, box.height) <= 0:
        raise PregoError(f"{written} has no area; leave its cells empty where the unit is not marked")
    return box


def _fraction(place: str, column: Column, cells: list[str]) -> float:
    cell = column.cell(cells)
    if not re.fullmatch(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d{1,2})?\s*%?", cell):
        raise PregoError(
            f"{place}: {column.meaning} is {cell[:40]!r}; write a fraction of the picture (0.25), "
            "or leave all four of the box's cells empty"
        )
    scale = 0.01 if cell.endswith("%") else column.scale
    return round(float(cell.rstrip("%").replace(",", ".")) * scale, 6)
