"""Where a station publishes and listens."""

import re
from dataclasses import dataclass

from prego_edge.transport.envelope import Mode

ROOT = "prego"


def checked_name(station: str) -> str:
    """A station's name is one topic level and one folder name, so it holds nothing with a meaning there."""
    if not re.fullmatch(r"\w[\w.-]{0,63}", station):
        raise ValueError("use up to 64 letters, digits, '_', '.' or '-', and start with a letter or digit")
    return station


@dataclass(frozen=True)
class Topics:
    station: str

    def of(self, message_type: str, mode: Mode = "live") -> str:
        branch = "shadow/" if mode == "shadow" else ""
        return f"{ROOT}/{self.station}/{branch}{message_type}"

    @property
    def status(self) -> str:
        return self.of("status")

    @property
    def command(self) -> str:
        return self.of("command")

    @property
    def response(self) -> str:
        return self.of("response")
