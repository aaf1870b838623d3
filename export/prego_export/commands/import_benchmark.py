from pathlib import Path
from typing import Annotated

import typer


def command(
    folder: Annotated[Path, typer.Argument(help="Holds the authors' repositories, as cloned or unpacked.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for the step lists.")],
) -> None:
    """Turn the downloads of Assembly101-O, Epic-tent-O and CaptainCook4D into step lists."""
    from prego_export.paper.benchmark import write_benchmarks
    from prego_export.paper.sources.captaincook import import_captaincook
    from prego_export.paper.sources.download import Download
    from prego_export.paper.sources.importing import import_benchmarks
    from prego_export.progress import console

    found = import_benchmarks(folder)
    write_benchmarks(output, [benchmark for benchmark, _ in found])
    if recordings := import_captaincook(Download(folder), output):
        console.print(f"CaptainCook4D: {recordings} runs")
    for benchmark, repository in found:
        tests = ", ".join(f"{len(runs)} with {steps} steps" for steps, runs in benchmark.tests.items())
        console.print(
            f"{benchmark.name}: {len(benchmark.train)} training runs; from {repository}, test runs: {tests}"
        )
