"""What a check found."""

from dataclasses import dataclass
from typing import Literal

from prego_edge.core.wording import printable
from prego_edge.system.secrets import mask


@dataclass(frozen=True)
class Finding:
    """With a warning the station works, but not as well as it could. With a failure it does not."""

    level: Literal["ok", "warn", "FAIL"]
    text: str
    fix: str | None = None

    def lines(self, check: str) -> str:
        head = f"{self.level:<5}{check:<10}"
        fix = f"\n{'':<{len(head)}}Fix: {self.fix}" if self.fix else ""
        return head + printable(mask(" ".join(self.text.splitlines()))) + mask(fix)


def ok(text: str) -> Finding:
    return Finding("ok", text)


def warn(text: str, fix: str) -> Finding:
    return Finding("warn", text, fix)


def fail(text: str | Exception, fix: str) -> Finding:
    if isinstance(text, OSError) and text.strerror:
        text = f"{text.filename}: {text.strerror}" if text.filename else text.strerror
    return Finding("FAIL", str(text), fix)
