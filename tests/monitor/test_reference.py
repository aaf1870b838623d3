"""Seeded step lists against stored events, so that a change in judging is always a deliberate one.

To accept a change, run this file with PREGO_RENEW=1 and read the diff.
"""

import os
import random
from pathlib import Path

from tests.monitor.builds import LOOSE, RIGID, events_of, rules_from

REFERENCE = Path(__file__).with_name("reference_events.txt")
PROCEDURES = {
    "rigid": ([RIGID] * 5, "{}"),
    "loose": (LOOSE[::3], "{}"),
    "optional": (["abcdef", "abdef", "abcdef", "abdef"], "{}"),
    "returning": (["abacdae"] * 4, "{}"),
    "counted": (["abssscd"] * 3, "{s: {count: 3, after: b}, c: {after: s}}"),
}


def spoiled(steps, rng):
    steps = list(steps)
    for _ in range(rng.randrange(4)):
        here, there = rng.randrange(len(steps)), rng.randrange(len(steps))
        change = rng.choice(["drop", "move", "again", "foreign"])
        if change == "drop":
            del steps[here]
        else:
            step = steps.pop(there) if change == "move" else steps[there] if change == "again" else "z"
            steps.insert(here, step)
    return "".join(steps)


def summary(event):
    match event.type:
        case "step":
            return f"{event.step}:{event.score:.3g}"
        case "mistake":
            return f"[{event.kind} {''.join(event.expected)}]"
        case "verdict":
            return f"{event.result} ({event.reason})"
    return f"[{event.type}]"


def test_step_lists_give_the_stored_events():
    rng, lines = random.Random(1), []
    for name, (runs, stated) in PROCEDURES.items():
        rules = rules_from(*runs, stated=stated)
        for steps in dict.fromkeys(spoiled(rng.choice(runs), rng) for _ in range(60)):
            lines.append(" ".join([name, *map(summary, events_of(rules, steps))]))
    if os.environ.get("PREGO_RENEW"):
        REFERENCE.write_text("\n".join(lines) + "\n")
    assert lines == REFERENCE.read_text().splitlines()
