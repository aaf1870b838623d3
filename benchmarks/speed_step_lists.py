"""`check`, `evaluate` and `replay` on 1,000 runs of 200 steps, beside the first release."""

import resource
import tempfile
from pathlib import Path

from benchmarks.harness import machine, show_ratio
from benchmarks.release import RELEASE, ROOT, run_from, unpack_release
from benchmarks.speed_llm import loose_runs
from prego_edge.bundle.runfile import write_runs

RUNS, STEPS = 1000, 200


def cpu_seconds(source, program, *arguments):
    """Of a whole command, start-up included, as the code in `source` runs it. Each uses one thread."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    run_from(source, program, *arguments, OMP_NUM_THREADS="1")
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def measure(rounds=3):
    with tempfile.TemporaryDirectory() as scratch:
        folder = unpack_release(Path(scratch))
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
