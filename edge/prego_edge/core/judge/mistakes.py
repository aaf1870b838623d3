"""The mistakes of one unit, and which later violations are only their consequences."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from prego_edge.core.events import Mistake, MistakeKind
from prego_edge.core.judge.sentences import listed
from prego_edge.errors import PregoError


@dataclass
class Mistakes:
    open: dict[str, Mistake] = field(default_factory=dict)
    resolved: list[Mistake] = field(default_factory=list)
    dismissed: list[Mistake] = field(default_factory=list)
    ongoing: str | None = None  # the one that the work has not moved on from
    stand_in: str | None = None  # the last wrong action, which may have been meant as a due step
    stood_in: set[str] = field(default_factory=set)
    skipped: dict[str, str] = field(default_factory=dict)  # step: the mistake that reported it

    def __len__(self) -> int:
        return len(self.open) + len(self.resolved) + len(self.dismissed)

    def __iter__(self) -> Iterator[Mistake]:
        return iter([*self.open.values(), *self.resolved, *self.dismissed])

    def add(self, mistake: Mistake, involved: Sequence[str]) -> None:
        self.open[mistake.mistake] = mistake
        self.ongoing = mistake.mistake
        if mistake.kind in ("unexpected", "unknown_action"):
            self.stand_in = mistake.mistake
        elif mistake.kind == "skipped":
            self.skipped.update(dict.fromkeys(involved, mistake.mistake))

    def not_ok(self, step: str) -> list[str]:
        """The open ones in which a tool has turned this step down."""
        return [name for name, each in self.open.items() if (each.kind, each.step) == ("not_ok", step)]

    def absorb(self, kind: MistakeKind, step: str | None, involved: Sequence[str]) -> str | None:
        """The open mistake that already accounts for this violation, if there is one."""
        if kind in ("repeated", "unknown_action"):
            ongoing = self.open.get(self.ongoing or "")
            return self.ongoing if ongoing and (ongoing.kind, ongoing.step) == (kind, step) else None
        if kind in ("missing", "not_ok"):
            for each in self.open.values():
                if (each.kind, each.step) == (kind, step) and set(involved) <= set(each.expected):
                    return each.mistake
        if kind not in ("skipped", "missing") or len(involved) != 1:
            return None
        # With a step that occurs twice, the one that was done may have been the later.
        if self.skipped.get(involved[0]) in self.open:
            return self.skipped[involved[0]]
        stand_in = self.open.get(self.stand_in or "")
        if stand_in and involved[0] in stand_in.expected and stand_in.mistake not in self.stood_in:
            self.stood_in.add(stand_in.mistake)
            return stand_in.mistake
        return None

    def resolve(self, name: str) -> bool:
        """Doing the right step does not undo a wrong action that took its place."""
        is_resolved = name in self.open and name not in self.stood_in
        if is_resolved:
            self.resolved.append(self.open.pop(name))
        return is_resolved

    def dismiss(self, name: str, reason: str) -> None:
        if name not in self.open:
            raise PregoError(f"no open mistake '{name}'; open: {listed(list(self.open), 'and') or 'none'}")
        self.dismissed.append(self.open.pop(name).model_copy(update={"reason": reason}))
