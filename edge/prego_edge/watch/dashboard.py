"""What a subscriber knows of the stations, and its picture."""

from collections import deque
from dataclasses import dataclass
from datetime import datetime

from pydantic import BaseModel, Field, ValidationError
from rich.console import Group
from rich.table import Table
from rich.text import Text

from prego_edge.transport.envelope import Mode
from prego_edge.transport.topics import Topics

MAX_STATIONS = 5000
ALERTS_SHOWN = 8
STYLES = {"checking": "green", "pass": "green", "offline": "red", "fail": "red", "mistake": "bold red"}


class _Heard(BaseModel):
    """The fields that are shown, of any payload. Later releases may add others."""

    station: str
    type: str
    id: str | None = None
    time: datetime | None = Field(None, gt=datetime(1960, 1, 1), lt=datetime(9000, 1, 1))
    mode: Mode = "live"
    late: bool = False
    cycle: str | None = None
    serial: str | None = None
    state: str | None = None
    checking: bool = False
    paused: bool | None = None
    problems: dict[str, str] = {}
    done: list[str] = []
    next: list[str] = []
    remaining: list[str] = []
    open: list[dict[str, object]] = []
    message: str | None = None
    advice: str | None = None
    result: str | None = None
    reason: str | None = None


@dataclass
class _Row:
    state: str = "unknown"
    problems: str = ""
    mode: str = "live"
    progress: _Heard | None = None
    verdict: str = ""


class Dashboard:
    def __init__(self) -> None:
        self.outage: str | None = None
        self._rows: dict[str, _Row] = {}
        self._alerts: deque[Text] = deque(maxlen=ALERTS_SHOWN)
        self._known_ids: deque[str] = deque(maxlen=1000)

    def hear(self, topic: str, payload: bytes) -> str | None:
        """Take in a message, and return a line about it if it is news."""
        try:
            heard = _Heard.model_validate_json(payload)
        except ValidationError:
            return None
        if heard.id in self._known_ids or (
            len(self._rows) >= MAX_STATIONS and heard.station not in self._rows
        ):
            return None
        row = self._rows.setdefault(heard.station, _Row())
        if heard.type == "status":
            return self._hear_status(row, heard)
        # A change of mode leaves a blank progress on the topic of the old one.
        if heard.type == "progress" and topic.endswith(Topics(heard.station, "").of("progress", heard.mode)):
            return self._hear_progress(row, heard)
        if heard.id and heard.type in ("mistake", "verdict"):
            self._known_ids.append(heard.id)
            row.verdict = heard.result or row.verdict
            return self._alert(heard)
        return None

    def lose_broker(self, outage: str) -> str | None:
        is_news, self.outage = self.outage is None, outage
        for row in self._rows.values():
            row.state, row.problems = "unknown", ""
        return f"no broker: {outage}" if is_news else None

    def picture(self, height: int) -> Group:
        """Where not all stations fit, those that need attention come first."""
        table = Table(
            "Station", "State", "Unit", "Steps", "Next", "Last verdict", "Needs attention", box=None
        )
        for column in table.columns:
            column.no_wrap = column.header != "Needs attention"
        cells = {name: _cells(name, row) for name, row in self._rows.items()}
        room = max(1, height - len(self._alerts) - 4)
        urgent_first = sorted(
            cells, key=lambda name: (not cells[name][-1], cells[name][1].plain == "checking")
        )
        for name in sorted(urgent_first[:room]):
            table.add_row(*cells[name])
        hidden = f"and {len(cells) - room} more stations" if len(cells) > room else ""
        note = _text(f"no broker: {self.outage}", "red") if self.outage else _text(hidden, "dim")
        return Group(table, note, *self._alerts)

    def _hear_status(self, row: _Row, heard: _Heard) -> str | None:
        working = "paused" if heard.paused else "checking" if heard.checking else "not checking"
        now = "offline" if heard.state == "offline" else working, "; ".join(heard.problems.values())
        before, (row.state, row.problems), row.mode = (row.state, row.problems), now, heard.mode
        return None if now == before else _line(heard, ": ".join(filter(None, now)))

    def _hear_progress(self, row: _Row, heard: _Heard) -> str | None:
        earlier = row.progress
        row.progress = heard
        if not heard.cycle or (earlier and (earlier.cycle, earlier.done) == (heard.cycle, heard.done)):
            return None
        return _line(heard, f"{_unit(heard)}: {_count(heard)}, next: {', '.join(heard.next) or 'nothing'}")

    def _alert(self, heard: _Heard) -> str:
        what = f"MISTAKE {heard.message}" if heard.type == "mistake" else f"{heard.result} ({heard.reason})"
        what += f" {heard.advice}" if heard.advice else ""
        line = _line(heard, f"{_unit(heard)}: {what}{' [late]' if heard.late else ''}")
        is_quiet = heard.late or heard.mode == "shadow"
        self._alerts.append(
            Text(line, "dim" if is_quiet else STYLES.get(heard.result or heard.type, "yellow"))
        )
        return line


def _cells(name: str, row: _Row) -> list[Text]:
    progress = row.progress if row.state != "offline" else None
    mistakes = [str(mistake.get("message")) for mistake in progress.open] if progress else []
    return [
        _text(name + (" (shadow)" if row.mode == "shadow" else ""), "bold"),
        _text(row.state, STYLES.get(row.state, "yellow")),
        _text(_unit(progress) if progress else ""),
        _text(_count(progress) if progress and progress.cycle else ""),
        _text(", ".join(progress.next[:3]) if progress else ""),
        _text(row.verdict, STYLES.get(row.verdict, "yellow")),
        _text(
            " ".join([*mistakes, row.problems]).strip(),
            "red" if mistakes and row.mode == "live" else "yellow",
        ),
    ]


def _unit(heard: _Heard) -> str:
    return heard.serial or heard.cycle or ""


def _count(progress: _Heard) -> str:
    return f"{len(progress.done)} done, {len(progress.remaining)} ahead"


def _line(heard: _Heard, text: str) -> str:
    when = f"{(heard.time or datetime.now()).astimezone():%H:%M:%S}"
    return _text(f"{when} {heard.station}{' (shadow)' if heard.mode == 'shadow' else ''} {text}").plain


def _text(text: str, style: str = "") -> Text:
    """What comes over the network is never markup, and never a terminal's escape sequence."""
    return Text("".join(letter if letter.isprintable() else " " for letter in text[:500]), style)
