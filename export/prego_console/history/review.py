"""The cases that come up for review, and their marks."""

import time
from collections.abc import Collection, Sequence
from typing import Any, Literal

from sqlalchemy import Connection, Row, false, func, or_, select, update

from prego_console.history.plays import plays
from prego_console.history.tables import cases, events
from prego_console.messages import Event

Kind = Literal["alarm", "unverified", "pass"]
Mark = Literal["open", "real", "false"]  # real: the unit had a mistake

PAGE = 40


def waiting(connection: Connection) -> dict[str, int]:
    counted = select(cases.c.kind, func.count()).where(cases.c.mark == "open").group_by(cases.c.kind)
    return dict(connection.execute(counted).all())


def listed(connection: Connection, kind: Kind, mark: Mark, until: float | None = None) -> list[Row[Any]]:
    """The newest first."""
    wanted = select(cases).where(cases.c.mark == mark, cases.c.kind == kind)
    if until is not None:
        wanted = wanted.where(cases.c.time <= until)
    return list(connection.execute(wanted.order_by(cases.c.time.desc()).limit(PAGE)))


def find(connection: Connection, case: str) -> Row[Any] | None:
    return connection.execute(select(cases).where(cases.c.id == case)).first()


def set_mark(connection: Connection, case: str, mark: Mark, who: str) -> bool:
    marked = update(cases).where(cases.c.id == case).values(mark=mark, marked_by=who, marked_at=time.time())
    return connection.execute(marked).rowcount > 0


def marked_alarms(connection: Connection, bundles: Collection[str]) -> Sequence[Row[Any, Any]]:
    """The payload and mark of each alarm that has ever had one, and mentions one of these hashes."""
    mentions = or_(false(), *(events.c.payload.contains(bundle) for bundle in bundles))
    marked = select(events.c.payload, cases.c.mark).join_from(cases, events, cases.c.id == events.c.id)
    wanted = marked.where(cases.c.kind == "alarm", cases.c.marked_at.is_not(None), mentions)
    return connection.execute(wanted.order_by(cases.c.time)).all()


def steps_before(connection: Connection, case: str) -> list[str]:
    """Those of its cycle, in order."""
    own = connection.execute(select(events).where(events.c.id == case)).one()
    earlier = select(events.c.payload).where(
        events.c.station == own.station,
        events.c.cycle == own.cycle,
        events.c.numbering == own.numbering,
        events.c.seq <= own.seq,
    )
    told = list(map(Event.model_validate_json, connection.scalars(earlier.order_by(events.c.seq))))
    return [each.step for each in told[plays(told)[-1]] if each.type == "step" and each.step]
