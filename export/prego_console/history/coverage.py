"""Which of a station's `seq` numbers have come, and so which are missing."""

from dataclasses import dataclass, replace

Range = tuple[int, int]  # first and last


@dataclass(frozen=True)
class Coverage:
    newest: int = 0
    missing: tuple[Range, ...] = ()
    unavailable: int = 0  # numbers of which the station keeps no event
    numbering: int = 0
    instance: str | None = None  # the last start of the daemon that is known to continue this numbering

    @property
    def missing_count(self) -> int:
        return sum(last - first + 1 for first, last in self.missing)

    def reaching(self, seq: int) -> "Coverage":
        """The station has made events up to `seq`."""
        if seq <= self.newest:
            return self
        return replace(self, newest=seq, missing=(*self.missing, (self.newest + 1, seq)))

    def with_event(self, seq: int, *, is_new: bool) -> "Coverage":
        """A new event under a number that has come before means that the station has begun to count again."""
        known = self.reaching(seq)
        if is_new and not any(first <= seq <= last for first, last in known.missing):
            known = replace(known, newest=0, missing=(), numbering=known.numbering + 1).reaching(seq)
        return known._without(seq, seq)

    def giving_up(self, first: int, last: int) -> "Coverage":
        rest = self._without(first, last)
        return replace(rest, unavailable=self.unavailable + self.missing_count - rest.missing_count)

    def _without(self, first: int, last: int) -> "Coverage":
        pieces = (
            piece
            for start, end in self.missing
            for piece in ((start, min(end, first - 1)), (max(start, last + 1), end))
        )
        return replace(self, missing=tuple((start, end) for start, end in pieces if start <= end))
