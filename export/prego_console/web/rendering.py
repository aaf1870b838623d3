"""Templates, and how they write names, times and numbers."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import Depends, Request
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined

from prego_console.console import Console
from prego_edge.core.wording import counted

GOLDEN_ANGLE = 137.5  # degrees of hue between steps
WORDS = {
    "checking": "Checking",
    "paused": "Paused",
    "not_checking": "Not checking",
    "offline": "Offline",
    "pass": "Pass",
    "fail": "Fail",
    "unverified": "Unverified",
    "complete": "Every step was done.",
    "dismissed": "An alarm was dismissed.",
    "open_mistake": "A mistake was not put right.",
    "unseen": "A step may have been done out of sight.",
    "unit_unconfirmed": "Some steps may have been done on another unit.",
    "variant_unknown": "The variant was not named.",
    "reset": "The unit was started over.",
    "interrupted": "Checking stopped before the unit was finished.",
}


async def _console(request: Request) -> Console:
    return request.app.state.console


TheConsole = Annotated[Console, Depends(_console)]


def render(template: str, **values: Any) -> str:
    return _templates.get_template(f"{template}.html").render(values)


def page(request: Request, template: str, status: int = 200, /, **values: Any) -> HTMLResponse:
    state = request.app.state
    shared = {"user": getattr(request.state, "user", None), "has_logins": state.logins is not None}
    return HTMLResponse(render(template, floor=state.console.floor, **shared, **values), status)


def local_time(moment: datetime | float, layout: str = "%Y-%m-%d %H:%M:%S") -> str:
    """In the time zone of the console's machine."""
    seconds = moment.timestamp() if isinstance(moment, datetime) else moment
    return datetime.fromtimestamp(max(0, min(seconds, 2**33))).astimezone().strftime(layout)


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.{int(seconds < 10)}f} s"
    return f"{seconds / 60:.1f} min"


def percent(share: float) -> str:
    return f"{100 * share:.1f}".removesuffix(".0") + "%"


def sentence(message: str) -> str:
    """A command's remark, with a capital and a full stop."""
    return message[:1].upper() + message[1:] + "." * (not message.endswith((".", "?")))


def colour(steps: Sequence[str], step: str) -> str:
    """As in the report."""
    return f"hsl({(steps.index(step) if step in steps else -1) * GOLDEN_ANGLE % 360:.0f} 60% 72%)"


def record_url(station: str, cycle: str, serial: str | None = None) -> str:
    # A browser would take a serial of dots for a step up the path.
    if serial and serial.strip("."):
        return f"/units/{quote(serial, safe='')}"
    return f"/stations/{quote(station)}/cycles/{quote(cycle, safe='')}"


_templates = Environment(
    loader=PackageLoader("prego_console.web"),
    autoescape=True,
    auto_reload=False,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters |= {
    "time": local_time,
    "duration": duration,
    "percent": percent,
    "counted": counted,
    "number": "{:,}".format,
    "sentence": sentence,
    "segment": lambda text: quote(text, safe=""),
    "words": lambda key: WORDS.get(key, key or ""),
}
_templates.globals |= {"record_url": record_url, "colour": colour}
