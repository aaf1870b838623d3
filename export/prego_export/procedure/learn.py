"""A bundle without a recognizer, from step lists."""

from pathlib import Path

from prego_edge.bundle import writing_bundle
from prego_edge.bundle.runfile import numbered_runs
from prego_edge.core.graph.rules import Rules
from prego_edge.core.runs import Run
from prego_edge.errors import PregoError
from prego_edge.vision.inference.spec import SPEC
from prego_export.labels.chapters import join_runs
from prego_export.procedure.limits import Size
from prego_export.procedure.write import write_procedure
from prego_export.progress import warning


def learn_bundle(runs: Path, bundle: Path, alarm_budget: float | None = None) -> Rules:
    correct = read_correct_runs(runs)
    if (bundle / SPEC).exists():
        raise PregoError(f"{bundle}: holds a recognizer, which this would discard; name another folder")
    with writing_bundle(bundle, inputs=[runs]) as draft:
        return write_procedure(draft, correct, alarm_budget=alarm_budget, previous=bundle)


def read_correct_runs(path: Path) -> list[Run]:
    """Runs to learn from. The line that goes past a limit is refused before any learning starts."""
    runs, size = [], Size()
    for line, run in numbered_runs(path):
        size.add_run(f"{path}:{line}", run)
        if kinds := sorted({step.mistake for step in run.steps if step.mistake}):
            raise PregoError(
                f"{path}:{line}: run '{run.run}' is labelled with a mistake ({', '.join(kinds)}); "
                "teach correct runs only, and give this one to `prego-export evaluate`"
            )
        if run.missing:
            warning(
                f"{path}:{line}: run '{run.run}' is not learned from: '{run.missing[0]}' is missing in it"
            )
        else:
            runs.append(run)
    if not runs:
        raise PregoError(f"{path}: every run has steps labelled as missing; teach correct runs only")
    return join_runs(runs)
