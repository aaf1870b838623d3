"""What each column of a label table holds, from the headings that people and annotation tools write."""

import re
from dataclasses import dataclass, replace

# Each in order of preference.
_SPELLINGS = {
    "start": ("start", "starttime", "begin", "begintime", "from", "onset"),
    "end": ("end", "endtime", "stop", "stoptime", "to", "finish", "offset"),
    "duration": ("duration", "length"),
    "step": (
        *("step", "stepname", "label", "action", "behavior", "behaviour", "annotation"),
        *("activity", "operation", "task", "name", "description"),
    ),
    "not_found": ("notfound",),
    "x": ("x", "left", "xmin", "x1", "boxx", "bboxx"),
    "y": ("y", "top", "ymin", "y1", "boxy", "bboxy"),
    "width": ("width", "w", "boxwidth", "boxw", "bboxwidth", "bboxw"),
    "height": ("height", "h", "boxheight", "boxh", "bboxheight", "bboxh"),
    "right": ("right", "xmax", "x2"),
    "bottom": ("bottom", "ymax", "y2"),
    "cx": ("cx", "xcenter", "xcentre", "centerx", "centrex"),
    "cy": ("cy", "ycenter", "ycentre", "centery", "centrey"),
    **{f"part_{side}": (f"part{side}",) for side in ("x", "y", "width", "height")},
}
_MEANINGS = {word: meaning for meaning, words in _SPELLINGS.items() for word in words}
SECONDS = r"s|secs?|seconds|(?:h?h:)?mm:ss(?:\.\w+)?|ss\.msec"
_UNITS = {
    1.0: rf"{SECONDS}|fraction|0\W+1|px|pixels?",  # a box in pixels is refused by its values, in its row
    0.001: "ms|msecs?|milliseconds",
    0.01: "%|percent",
}
_WITH_UNIT = re.compile(rf"(.*?)(?:[ _(\[]({'|'.join(_UNITS.values())})[)\]]?)?", re.DOTALL)
MAX_HEADING = 100


@dataclass(frozen=True)
class Column:
    index: int
    heading: str
    meaning: str | None
    scale: float = 1.0  # turns a cell into seconds, or into a fraction of the picture
    rank: int = 0

    def cell(self, cells: list[str]) -> str:
        return cells[self.index] if self.index < len(cells) else ""


def columns_of(headings: list[str]) -> list[Column]:
    """The named columns. Of two with one meaning, the preferred spelling comes first."""
    columns = [_column(index, heading) for index, heading in enumerate(headings) if heading]
    tiers = [column for column in columns if column.meaning in (None, "step")]
    tiers = [tier for tier in tiers if tier.heading.casefold() not in ("file", "file path")]
    if len(tiers) == 1 and any(heading.startswith("Begin Time - ") for heading in headings):
        # ELAN heads the column of names with the name of its tier.
        columns[columns.index(tiers[0])] = replace(tiers[0], meaning="step")
    return sorted(columns, key=lambda column: column.rank)


def _column(index: int, heading: str) -> Column:
    parts = _WITH_UNIT.fullmatch(heading[:MAX_HEADING].casefold())
    assert parts
    word = re.sub(r"[\W_]", "", parts[1])
    if not (meaning := _MEANINGS.get(word)):
        return Column(index, heading, None)
    scale = next(scale for scale, units in _UNITS.items() if re.fullmatch(units, parts[2] or "s"))
    return Column(index, heading, meaning, scale, _SPELLINGS[meaning].index(word))
