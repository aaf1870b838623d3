"""What an operator reads: what went wrong, and what to do about it."""

from collections.abc import Sequence

from prego_edge.core.events import MistakeKind, Reason

MOST_NAMED = 3  # steps in one sentence


def message(kind: MistakeKind, step: str | None, involved: Sequence[str], due: Sequence[str]) -> str:
    """`involved` are the steps that were skipped, are missing, or should have come later."""
    instead = f"; expected {listed(due, 'or')}." if due else "; no further step was due."
    return {
        "skipped": f"Skipped {listed(involved)} before '{step}'.",
        "missing": f"The build ended without {listed(involved)}.",
        "out_of_order": f"'{step}' belongs before {listed(involved)}{instead}",
        "repeated": f"'{step}' is already done{instead}",
        "unexpected": f"'{step}' does not belong here{instead}",
        "unknown_action": f"This action is none of the known steps{instead}",
        "wrong_part": f"Something is wrong in the place of '{step}'.",
        "came_off": f"'{step}' has come off.",
        "not_ok": f"The tool says that '{step}' is not OK.",
    }[kind]


def advice(
    kind: MistakeKind, step: str | None, involved: Sequence[str], due: Sequence[str], *, is_part: bool
) -> str:
    onward = f", then do {listed(due, 'or')}." if due else "."
    if kind == "skipped" and is_part:
        return f"Take off '{step}', do {listed(involved)}, and put it back."
    if kind == "out_of_order" and is_part:
        return f"Take off {listed(involved)}, and put it back."
    return {
        "skipped": f"Do {listed(involved)}, then '{step}' again.",
        "missing": f"Do {listed(involved)} before the unit moves on.",
        "out_of_order": f"Do {listed(involved)} again.",
        "repeated": f"Check that '{step}' was not done too often{onward}",
        "unexpected": f"Undo '{step}'{onward}",
        "unknown_action": f"Check the unit{onward}",
        "wrong_part": f"Check that '{step}' is the right part, in the right place.",
        "came_off": f"Put '{step}' back.",
        "not_ok": f"Do '{step}' again.",
    }[kind]


def to_settle(reason: Reason, motions: Sequence[str], parts: Sequence[str], *, can_scan: bool) -> str | None:
    """What would settle an `unverified` unit. `motions` and `parts` are its unseen steps."""
    if reason == "reset":
        return "Build the unit again from its first step, or inspect it."
    if not can_scan:
        return (
            f"Inspect the unit for {listed([*motions, *parts])}." if motions or parts else "Inspect the unit."
        )
    if reason == "unit_unconfirmed":
        return "Scan the unit again before the next one."
    if reason == "variant_unknown":
        return "Scan the unit again, and name its variant."
    if reason == "interrupted":
        return "Scan the unit again, and finish it."
    if motions:
        return f"Scan the unit again, and redo it in view from '{motions[0]}' on."
    return f"Scan the unit again, and show {listed(parts)} to the camera."


def listed(steps: Sequence[str], word: str = "and") -> str:
    names = [f"'{step}'" for step in steps[:MOST_NAMED]]
    if len(steps) > MOST_NAMED:
        names.append(f"{len(steps) - MOST_NAMED} more")
    return f"{', '.join(names[:-1])} {word} {names[-1]}" if len(names) > 1 else "".join(names)
