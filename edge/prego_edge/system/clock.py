"""The wall clock. It only labels events: every interval is measured on the monotonic clock."""

import ctypes
import time
from datetime import datetime, timezone
from functools import lru_cache

_libc = ctypes.CDLL(None)
_TIME_ERROR = 5
_PLAUSIBLE_YEARS = range(2025, 2050)


def now() -> datetime:
    return datetime.fromtimestamp(time.time(), timezone.utc)


def timestamp(ago: float = 0.0) -> str:
    return _as_text(int(1000 * (time.time() - ago)))


@lru_cache(maxsize=1)  # `replay` stamps dozens of events in a millisecond
def _as_text(milliseconds: int) -> str:
    return datetime.fromtimestamp(milliseconds / 1000, timezone.utc).isoformat(timespec="milliseconds")


def plausible() -> bool:
    """False on a board without a clock battery, which wakes up in 1970."""
    return now().year in _PLAUSIBLE_YEARS


def synced() -> bool:
    """Whether a time service keeps the clock, as the kernel reports it: see adjtimex(2)."""
    return _synced_in(int(time.time()))


@lru_cache(maxsize=1)
def _synced_in(second: int) -> bool:
    """The kernel is asked once a second, and again as soon as the clock is set."""
    if not plausible() or not hasattr(_libc, "adjtimex"):
        return False
    read_only_request = ctypes.create_string_buffer(512)
    return _libc.adjtimex(read_only_request) not in (-1, _TIME_ERROR)
