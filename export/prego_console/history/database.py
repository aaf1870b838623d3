"""Opening SQLite or PostgreSQL, at the newest schema."""

import sqlite3
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import URL, Connection, Engine, Table, create_engine, event, make_url
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError, DBAPIError

from prego_edge.errors import PregoError

FILE = "console.sqlite"


def open_database(folder: Path, url: str | None = None) -> Engine:
    engine = _postgresql(url) if url else _sqlite(folder / FILE)
    config = Config()
    config.set_main_option("script_location", "prego_console.history:migrations")
    try:
        with engine.begin() as connection:
            if engine.name == "sqlite":  # whose driver would leave half a migration behind
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            config.attributes["connection"] = connection
            command.upgrade(config, "head")
    except DBAPIError as error:
        raise PregoError(f"{engine.url.database}: {error.orig}") from None
    except CommandError:
        raise PregoError(f"{engine.url.database}: written by a newer PREGO; install that one") from None
    return engine


def upsert(connection: Connection, table: Table) -> sqlite.Insert | postgresql.Insert:
    """An INSERT that takes an ON CONFLICT clause."""
    return sqlite.insert(table) if connection.dialect.name == "sqlite" else postgresql.insert(table)


def _sqlite(file: Path) -> Engine:
    engine = create_engine(URL.create("sqlite", database=str(file)), connect_args={"timeout": 30})

    @event.listens_for(engine, "connect")
    def _configure(connection: sqlite3.Connection, _: object) -> None:
        connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL")

    return engine


def _postgresql(text: str) -> Engine:
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        url = None
    if url is None or url.get_backend_name() not in ("postgresql", "postgres"):
        raise PregoError("--database: expected postgresql://USER@HOST/NAME; leave it out for SQLite")
    return create_engine(
        url.set(drivername="postgresql+psycopg"), pool_pre_ping=True, connect_args={"connect_timeout": 5}
    )
