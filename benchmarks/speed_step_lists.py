"""`check`, `evaluate` and `replay` on 1,000 runs of 200 steps, beside the first release."""

import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import machine, show_ratio
from benchmarks.speed_llm import loose_runs
from prego_edge.bundle.runfile import write_runs

ROOT = Path(__file__).parents[1]
RELEASE = "e475967"
RUNS, STEPS = 1000, 200


def cpu_seconds(source, program, *arguments):
    """Of a whole command, start-up included, as the code in `source` runs it. Each uses one thread."""
    environment = os.environ | {"PYTHONPATH": f"{source}/edge:{source}/export", "OMP_NUM_THREADS": "1"}
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [sys.executable, "-m", program, *arguments]
    subprocess.run(command, env=environment, stdout=subprocess.DEVNULL, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def measure(rounds=3):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        archive = subprocess.check_output(["git", "archive", RELEASE, "edge", "export"], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        runs, known, others = loose_runs(2 * RUNS, STEPS), folder / "known.jsonl", folder / "others.jsonl"
        write_runs(known, runs[:RUNS])
        write_runs(others, runs[RUNS:])
        bundles = {ROOT: folder / "ours", folder: folder / "theirs"}
        for source, bundle in bundles.items():
            cpu_seconds(source, "prego_export", "procedure", known, "-o", bundle)
        for program, command, *inputs in (
            ("prego_export", "check"),
            ("prego_export", "evaluate", others),
            ("prego_edge", "replay", others),
        ):
            seconds = [
                [cpu_seconds(source, program, command, bundle, *inputs) for source, bundle in bundles.items()]
                for _ in range(rounds)
            ]
            work = f"`{command}` on {RUNS:,} runs of {STEPS} steps, in CPU time, against {RELEASE}"
            show_ratio(work, *zip(*seconds, strict=True), target=3)


if __name__ == "__main__":
    print(machine())
    measure()
