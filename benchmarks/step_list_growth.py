"""How the commands on step lists grow with the runs and the steps, as users call them."""

import tempfile
from pathlib import Path

from benchmarks.harness import cost, machine
from benchmarks.models import smollm2
from benchmarks.speed_llm import loose_runs
from prego_edge.bundle.runfile import write_runs

SIZES = ((10, 20), (10, 200), (100, 200), (1000, 200))  # runs, steps


def measure(folder, count, steps):
    known, others, one, bundle = (
        folder / name for name in ("known.jsonl", "others.jsonl", "one.jsonl", "bundle")
    )
    runs = loose_runs(2 * count, steps)
    for path, some in ((known, runs[:count]), (others, runs[count:]), (one, runs[-1:])):
        write_runs(path, some)
    commands = {
        "procedure": ("prego_export", "procedure", known, "-o", bundle),
        "check": ("prego_export", "check", bundle),
        "replay of as many other runs": ("prego_edge", "replay", bundle, others),
        "evaluate on those": ("prego_export", "evaluate", bundle, others),
        "evaluate --left-out": ("prego_export", "evaluate", bundle, "--left-out"),
        "fit-llm": ("prego_export", "fit-llm", bundle, "--llm", smollm2()),
        "replay --llm of one run": ("prego_edge", "replay", bundle, one, "--llm", smollm2()),
    }
    print(f"\n== {count} runs of {steps} steps")
    for name, command in commands.items():
        print(f"{name}: {cost(*command)}", flush=True)


if __name__ == "__main__":
    print(machine())
    for size in SIZES:
        with tempfile.TemporaryDirectory() as scratch:
            measure(Path(scratch), *size)
