"""Learning and judging at scale: 1,000 runs of a 200-step procedure."""

import random
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.harness import machine, race, show_limit
from prego_edge.bundle import Bundle
from prego_edge.bundle.rules import load_rules
from prego_edge.bundle.runfile import write_runs
from prego_edge.core.graph.rules import learn
from prego_edge.core.judge.monitor import Monitor
from prego_edge.core.observations import StepSeen
from prego_edge.core.runs import Run, RunStep
from prego_export.procedure.false_alarm_estimate import false_alarm_estimate
from prego_export.procedure.learn import learn_bundle

STEPS = [f"step-{number}" for number in range(200)]


def correct_runs(count, variants=1):
    chance = random.Random(0)
    orders = (sorted(range(len(STEPS)), key=lambda i: i + 4 * chance.random()) for _ in range(count))
    return [
        Run(
            f"run-{n}",
            tuple(RunStep(STEPS[i], 5 * at, 5 * at + 4) for at, i in enumerate(order)),
            None,
            f"v{n % variants}",
        )
        for n, order in enumerate(orders)
    ]


def slowest_step(rules, steps, rounds=7):
    """Milliseconds for the slowest place in the cycle, each place being the median of its rounds."""
    monitor, seconds = Monitor(rules), np.zeros((rounds, len(steps)))
    for row in seconds:
        monitor.start("cycle", 0)
        for place, step in enumerate(steps):
            began = time.perf_counter()
            monitor.observe(StepSeen(step, place))
            row[place] = time.perf_counter() - began
        monitor.end(len(steps))
    return [1000 * np.median(seconds, axis=0).max()]


def measure():
    with tempfile.TemporaryDirectory() as scratch:
        runs, bundle = Path(scratch) / "runs.jsonl", Path(scratch) / "bundle"
        write_runs(runs, correct_runs(1000))
        work = {
            "learn": lambda: false_alarm_estimate(learn_bundle(runs, bundle)),
            "load": lambda: load_rules(Bundle.open(bundle)),
        }
        seconds = race(work, rounds=3, warm_up=False)
        rules = load_rules(Bundle.open(bundle))
    show_limit("`procedure` on 1,000 runs of 200 steps", seconds["learn"], "s", 30)
    show_limit("Loading those rules", seconds["load"], "s", 2)
    cycles = {
        "a correct cycle": (rules, STEPS),
        "a cycle in reverse order": (rules, STEPS[::-1]),
        "5,000 steps at random": (rules, random.Random(0).choices(STEPS, k=5000)),
        "a correct cycle that may be any of 10 variants": (learn(correct_runs(100, variants=10)), STEPS),
    }
    for name, (own, steps) in cycles.items():
        show_limit(f"Judging the slowest step of {name}", slowest_step(own, steps), "ms", 1)


if __name__ == "__main__":
    print(machine())
    measure()
