"""The steps to mark. A name that `teach` would drop, merge or refuse is refused before any filming."""

import unicodedata
from collections.abc import Sequence

from prego_edge.core.names import bare_name, means_idle, plain_name
from prego_edge.core.runs import MAX_NAME
from prego_edge.errors import PregoError

FORMULA_SIGNS = "=+-@"  # a spreadsheet would run a name that starts with one


def check_steps(steps: Sequence[str]) -> None:
    first: dict[str, str] = {}
    for step in steps:
        if objection := _objection(step):
            raise PregoError(f"{step[:60]!r} cannot be a step's name: {objection}")
        twin = first.setdefault(bare_name(step), step)
        if twin != step:
            raise PregoError(f"{step!r} is nearly {twin!r}; spell them alike, or give each its own name")


def _objection(step: str) -> str | None:
    if not 0 < len(step) <= MAX_NAME:
        return f"it needs 1 to {MAX_NAME} characters"
    if means_idle(step):
        return "it marks idle time, as the key 0 does"
    if not step.isprintable() or plain_name(step) != unicodedata.normalize("NFC", step):
        return "keep to one line, with single spaces between words"
    if step[0] in FORMULA_SIGNS:
        return "start with a letter"
    return None
