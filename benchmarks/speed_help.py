"""How soon the two programs answer `--help`."""

from benchmarks.harness import race, show_limit
from tests.support.programs import edge, export


def measure():
    programs = {"prego-edge": lambda: edge("--help"), "prego-export": lambda: export("--help")}
    for name, seconds in race(programs).items():
        show_limit(f"{name} --help", seconds, "s", 0.3)
