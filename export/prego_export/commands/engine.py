from pathlib import Path
from typing import Annotated

import typer


def command(
    bundle: Annotated[Path, typer.Argument(help="A bundle's folder.")],
    cache_dir: Annotated[
        Path | None, typer.Option(help="Where engines are kept: /var/cache/prego for the service.")
    ] = None,
    precision: Annotated[str, typer.Option(help="auto, int8, fp16 or fp32, as in the config.")] = "auto",
) -> None:
    """Build a bundle's TensorRT engine ahead of time. It serves this kind of GPU and this TensorRT only."""
    from contextlib import closing

    from prego_edge.bundle import Bundle
    from prego_edge.errors import PregoError
    from prego_edge.system.files import scratch_beside
    from prego_edge.vision.inference.recognizer import (
        default_cache_dir,
        load_lowest_precision,
        tensorrt_opener,
    )
    from prego_edge.vision.inference.spec import PRECISIONS
    from prego_export.progress import console

    if precision not in ("auto", *PRECISIONS):
        raise PregoError(f"--precision {precision}: choose from auto, {', '.join(PRECISIONS)}")
    opened, cache_dir = Bundle.open(bundle), cache_dir or default_cache_dir()
    with console.status("Loading TensorRT") as spinner:
        opener = tensorrt_opener(cache_dir, spinner.update)
        # The daemon can do without a cache. Here it is the whole point, so it is tried before the build.
        with scratch_beside(cache_dir / "engines" / "trial"):
            pass
        with closing(load_lowest_precision(opened, "tensorrt", opener, precision)) as recognizer:
            status = recognizer.status()
    for note in status.notes:
        console.print(note)
    console.print(f"The {status.precision} engine for {status.device} reproduces the reference: {cache_dir}")
