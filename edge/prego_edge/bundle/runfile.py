"""Step lists: one run a line, as JSON."""

from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from prego_edge.core.runs import MAX_STEPS, Run
from prego_edge.core.strict import first_problem
from prego_edge.errors import PregoError
from prego_edge.system.files import MIB, read_text, replacing

MAX_BYTES = 64 * MIB
SHAPE = '{"run": "NAME", "steps": [{"step": "NAME"}, ...]}'

_RUN = TypeAdapter(Run)


def read_runs(path: Path, procedures: Collection[str] | None = None) -> list[Run]:
    """Every run in the file. Given `procedures`, a run that names another one is refused."""
    return [run for _, run in numbered_runs(path, procedures)]


def numbered_runs(path: Path, procedures: Collection[str] | None = None) -> Iterator[tuple[int, Run]]:
    """Each run with its line, parsed only when it is asked for."""
    text = read_text(path, MAX_BYTES)
    if not text or text.isspace():
        raise PregoError(f"{path}:1: no runs; give one JSON object a line")
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            try:
                yield number, _parse(line, procedures)
            except PregoError as error:
                raise PregoError(f"{path}:{number}: {error}") from None


def write_runs(path: Path, runs: Iterable[Run]) -> None:
    with replacing(path) as draft, draft.open("wb") as file:
        for run in runs:
            file.write(_RUN.dump_json(run, exclude_defaults=True) + b"\n")


def _parse(line: str, procedures: Collection[str] | None) -> Run:
    if line.count('"step"') > 3 * MAX_STEPS:  # far past it, where parsing alone would take seconds
        raise PregoError(f"the run is over the limit of {MAX_STEPS:,} steps")
    try:
        run = _RUN.validate_json(line)
    except ValidationError as error:
        problem = error.errors()[0]
        if problem["type"] == "json_invalid":
            cause = problem["ctx"]["error"].replace("line 1 column", "column")
            raise PregoError(f"not valid JSON ({cause}); each line must hold one whole run") from None
        hint = f"; a run reads {SHAPE}" if problem["type"] == "dataclass_type" else ""
        raise PregoError(first_problem(error)[1] + hint) from None
    if not run.steps:
        raise PregoError(f"run '{run.run}' has no steps")
    if len(run.steps) > MAX_STEPS:
        raise PregoError(f"run '{run.run}' has {len(run.steps):,} steps, over the limit of {MAX_STEPS:,}")
    for place, step in enumerate(run.steps):
        if step.start is not None and step.end is not None and step.end < step.start:
            raise PregoError(f"steps.{place}: ends at {step.end:g}, before its start at {step.start:g}")
    if procedures is not None and run.procedure is not None and run.procedure not in procedures:
        raise PregoError(f"unknown procedure '{run.procedure}'; the bundle has: {', '.join(procedures)}")
    return run
