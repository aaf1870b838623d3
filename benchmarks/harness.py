"""Time the product beside its baselines, in turns, so that both meet the same machine."""

import os
import platform
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

THREADS = len(os.sched_getaffinity(0))
# Stock ONNX Runtime's threads spin for 30 ms after their work, and PyTorch's for 10, on the next one's cores.
SETTLE_SECONDS = 0.1


def machine():
    cpu = Path("/proc/cpuinfo").read_text()
    name = re.search(r"model name\s*: (.*)", cpu)
    vnni = "with" if "vnni" in cpu else "without"
    return f"{name[1] if name else platform.machine()}, {vnni} VNNI, {THREADS} threads"


def data_folder(name):
    folder = Path(os.environ.get("PREGO_DATA") or "PREGO_DATA", name)
    if not folder.is_dir():
        raise SystemExit(
            f"{folder}: no such folder. Set PREGO_DATA to the evaluation data: see docs/development.md."
        )
    return folder


def race(contenders, rounds=5, per=1, warm_up=True):
    """For each named function, the seconds of each round. One call does `per` units of work."""
    if warm_up:
        for work in contenders.values():
            work()
    seconds = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, work in contenders.items():
            time.sleep(SETTLE_SECONDS)
            began = time.perf_counter()
            work()
            seconds[name].append((time.perf_counter() - began) / per)
    return seconds


def cost(program, *arguments, shown=False):
    """A command's time and peak memory. GNU time, since a child of this process would inherit its peak."""
    with tempfile.NamedTemporaryFile("r") as usage:
        timed = ["/usr/bin/time", "--format=%e %U %S %M", f"--output={usage.name}"]
        subprocess.run(
            [*timed, sys.executable, "-m", program, *arguments], check=True, capture_output=not shown
        )
        seconds, user, system, peak = map(float, usage.read().split())
    return f"{seconds:.1f} s ({user + system:.1f} s of CPU), {peak / 1024:.0f} MiB"


def show_ratio(work, product, baseline, target):
    """Print how many times faster the product was: the median of the rounds, and their range."""
    ratios = [theirs / ours for ours, theirs in zip(product, baseline, strict=True)]
    median = statistics.median(ratios)
    print(
        f"{work}\n    {1000 * statistics.median(product):.4g} ms against "
        f"{1000 * statistics.median(baseline):.4g} ms: {median:.3g} times as fast "
        f"({min(ratios):.3g} to {max(ratios):.3g}); target {target:.3g}, {_outcome(median >= target)}",
        flush=True,
    )


def show_limit(work, values, unit, limit):
    """Print a cost that has a limit rather than a baseline."""
    median = statistics.median(values)
    print(
        f"{work}\n    {median:.4g} {unit} ({min(values):.4g} to {max(values):.4g}); "
        f"limit {limit:g}, {_outcome(median <= limit)}",
        flush=True,
    )


def _outcome(met):
    return "met" if met else "MISSED"
