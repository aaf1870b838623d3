"""Users, their passwords and their sessions."""

import hashlib
import re
import secrets
import time
from functools import cache
from typing import Literal, NamedTuple

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError
from sqlalchemy import Engine, delete, select

from prego_console.history.tables import sessions, users
from prego_console.messages import storable
from prego_edge.errors import PregoError

Role = Literal["operator", "engineer"]

SESSION_SECONDS = 30 * 86_400
SHORTEST_PASSWORD = 8

_hasher = PasswordHasher(time_cost=2, memory_cost=19_456, parallelism=1)


class User(NamedTuple):
    name: str
    role: Role


class Logins:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def has_users(self) -> bool:
        with self._engine.connect() as connection:
            return connection.execute(select(users.c.name)).first() is not None

    def add(self, name: str, role: Role, password: str) -> None:
        """Or replace the user of that name, who is then logged out everywhere."""
        if not re.fullmatch(r"\w[\w .@-]{0,63}", name):
            raise PregoError("a user's name has up to 64 letters, digits, spaces and '_.@-'")
        if len(password) < SHORTEST_PASSWORD:
            raise PregoError(f"a password needs at least {SHORTEST_PASSWORD} characters")
        self.remove(name)
        with self._engine.begin() as connection:
            connection.execute(
                users.insert().values(name=name, role=role, password_hash=_hasher.hash(password))
            )

    def remove(self, name: str) -> bool:
        with self._engine.begin() as connection:
            connection.execute(delete(sessions).where(sessions.c.name == name))
            return connection.execute(delete(users).where(users.c.name == name)).rowcount > 0

    def by_password(self, name: str, password: str) -> User | None:
        with self._engine.connect() as connection:
            found = connection.execute(select(users).where(users.c.name == storable(name))).first()
        try:
            # An unknown name takes as long as a known one.
            _hasher.verify(found.password_hash if found else _nobodys_hash(), password)
        except VerificationError:
            return None
        return User(found.name, found.role) if found else None

    def by_session(self, token: str) -> User | None:
        own = select(users.c.name, users.c.role).join(sessions, sessions.c.name == users.c.name)
        valid = sessions.c.token_hash == _digest(token), sessions.c.expires > time.time()
        with self._engine.connect() as connection:
            found = connection.execute(own.where(*valid)).first()
        return User(*found) if found else None

    def begin_session(self, user: User) -> str:
        token, now = secrets.token_urlsafe(32), time.time()
        with self._engine.begin() as connection:
            connection.execute(delete(sessions).where(sessions.c.expires < now))
            connection.execute(
                sessions.insert().values(
                    token_hash=_digest(token), name=user.name, expires=now + SESSION_SECONDS
                )
            )
        return token

    def end_session(self, token: str) -> None:
        with self._engine.begin() as connection:
            connection.execute(delete(sessions).where(sessions.c.token_hash == _digest(token)))


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


@cache
def _nobodys_hash() -> str:
    return _hasher.hash(secrets.token_hex())
