"""Where a station publishes and listens."""

import re
from dataclasses import dataclass

from prego_edge.transport.envelope import Mode

DEFAULT_PREFIX = "prego"


def checked_name(station: str) -> str:
    """A station's name is one topic level and one folder name, so it holds nothing with a meaning there."""
    if not re.fullmatch(r"\w[\w.-]{0,63}", station):
        raise ValueError("use up to 64 letters, digits, '_', '.' or '-', and start with a letter or digit")
    return station


def checked_prefix(prefix: str) -> str:
    prefix = prefix.strip().removesuffix("/")
    if not (
        prefix.isprintable() and len(prefix) <= 200 and re.fullmatch(r'(?!\$)/?[^/+#"]+(/[^/+#"]+)*', prefix)
    ):
        raise ValueError(
            "expected topic levels such as acme/plant1/prego, in up to 200 characters, "
            "without '+', '#', '\"', an empty level or a leading '$'"
        )
    return prefix


@dataclass(frozen=True)
class Topics:
    station: str
    prefix: str = DEFAULT_PREFIX

    def of(self, message_type: str, mode: Mode = "live") -> str:
        branch = "shadow/" if mode == "shadow" else ""
        return f"{self.prefix}/{self.station}/{branch}{message_type}"

    def under_prefix(self, topic: str) -> str:
        """One of this station's topics, which may have been stored under an earlier prefix."""
        own = re.fullmatch(rf".*(/{re.escape(self.station)}/(?:shadow/)?[^/]+)", topic)
        return self.prefix + own[1] if own else topic

    @property
    def status(self) -> str:
        return self.of("status")

    @property
    def command(self) -> str:
        return self.of("command")

    @property
    def response(self) -> str:
        return self.of("response")
