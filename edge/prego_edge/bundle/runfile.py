"""Step lists: one run a line, as JSON."""

from collections.abc import Collection, Iterable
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
    return list(read_numbered_runs(path, procedures).values())


def read_numbered_runs(path: Path, procedures: Collection[str] | None = None) -> dict[int, Run]:
    """By line."""
    runs = {}
    for number, line in enumerate(read_text(path, MAX_BYTES).split("\n"), 1):
        if line.strip():
            try:
                runs[number] = _parse(line, procedures)
            except PregoError as error:
                raise PregoError(f"{path}:{number}: {error}") from None
    if not runs:
        raise PregoError(f"{path}:1: no runs; give one JSON object a line")
    return runs


def write_runs(path: Path, runs: Iterable[Run]) -> None:
    with replacing(path) as draft, draft.open("wb") as file:
        for run in runs:
            file.write(_RUN.dump_json(run, exclude_defaults=True) + b"\n")


def _parse(line: str, procedures: Collection[str] | None) -> Run:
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
