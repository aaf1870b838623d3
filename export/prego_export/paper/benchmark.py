"""The paper's two benchmarks, as folders of step lists."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from prego_edge.bundle.runfile import read_runs, write_runs
from prego_edge.core.runs import Run, RunStep
from prego_edge.errors import PregoError
from prego_edge.system.files import replacing

ASSEMBLY = "Assembly101-O"
EPIC_TENT = "Epic-tent-O"

# Where a test run's steps come from, and the file that holds them.
TRUE, MINIROAD, OADTR = "true", "MiniROAD", "OadTR"
TEST_FILES = {TRUE: "test.jsonl", MINIROAD: "test_miniroad.jsonl", OADTR: "test_oadtr.jsonl"}
TRAIN_FILE = "train.jsonl"

# The label of a mistake whose kind the source does not give.
PROCEDURAL = "procedural"


@dataclass(frozen=True)
class Benchmark:
    name: str
    train: list[Run]
    tests: dict[str, list[Run]]

    @property
    def steps(self) -> list[str]:
        """The benchmark's classes: every step of any run."""
        runs = [run for part in (self.train, *self.tests.values()) for run in part]
        return sorted({step for run in runs for step in run.names})


def ending_in_mistake(names: Sequence[str], kind: str) -> tuple[RunStep, ...]:
    """A test run's steps: equal neighbours are one step, and the last one is scored as the mistake."""
    *correct, wrong = (name for name, _ in groupby(names))
    return (*map(RunStep, correct), RunStep(wrong, mistake=kind))


def read_benchmarks(folder: Path) -> list[Benchmark]:
    """Those of the two that `folder` holds."""
    found = [
        _read(folder / name.lower(), name)
        for name in (ASSEMBLY, EPIC_TENT)
        if (folder / name.lower()).is_dir()
    ]
    if not found:
        raise PregoError(
            f"{folder}: holds neither {ASSEMBLY.lower()}/ nor {EPIC_TENT.lower()}/; "
            "make them with prego-export import-benchmark"
        )
    return found


def _read(folder: Path, name: str) -> Benchmark:
    wanted = {steps: file for steps, file in TEST_FILES.items() if steps == TRUE or (folder / file).exists()}
    tests = {steps: read_runs(folder / file) for steps, file in wanted.items()}
    return Benchmark(name, read_runs(folder / TRAIN_FILE), tests)


def write_benchmarks(folder: Path, benchmarks: Iterable[Benchmark]) -> None:
    """No file is replaced until all are written."""
    stale = []
    with ExitStack() as drafts:
        for benchmark in benchmarks:
            place = folder / benchmark.name.lower()
            write_runs(drafts.enter_context(replacing(place / TRAIN_FILE)), benchmark.train)
            for steps, runs in benchmark.tests.items():
                write_runs(drafts.enter_context(replacing(place / TEST_FILES[steps])), runs)
            stale += [place / file for steps, file in TEST_FILES.items() if steps not in benchmark.tests]
        for file in filter(Path.exists, stale):
            raise PregoError(f"{file}: is from another source, and would not match; name a new folder")
