"""The cases that come up for review, and their marks."""

import time
from typing import Any, Literal

from sqlalchemy import Connection, Row, func, select, update

from prego_console.history.tables import cases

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
