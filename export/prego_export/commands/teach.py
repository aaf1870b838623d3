from pathlib import Path
from typing import Annotated

import typer


def command(
    folder: Annotated[Path, typer.Argument(help="Videos of correct builds, each with a label file.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="BUNDLE", help="The bundle to write.")],
    backbone: Annotated[
        str,
        typer.Option(help="resnet18-lite, resnet18, resnet50, dinov2-small, NAME=FILE, or an ONNX file."),
    ] = "resnet18-lite",
    head: Annotated[str, typer.Option(help="miniroad, oadtr or oadtr-decoder.")] = "miniroad",
    head_size: Annotated[str, typer.Option(help="small or paper.")] = "small",
    feature_rate: Annotated[
        float | None,
        typer.Option(min=0.1, max=240, help="Teach on .npy features, with this many rows a second."),
    ] = None,
    effort: Annotated[float, typer.Option(help="Train this many times as long as usual.")] = 1.0,
    alarm_budget: Annotated[
        float | None,
        typer.Option(
            help="The share of correct cycles that may raise an alarm: 0.05, or as the bundle had it."
        ),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32, help="Another seed gives another fit.")] = 0,
    parts: Annotated[
        bool, typer.Option(help="Check the parts that steps leave, or judge by motion alone.")
    ] = True,
    fresh: Annotated[
        bool, typer.Option("--fresh", help="Do not go on from the bundle's last teaching.")
    ] = False,
) -> None:
    """Learn the steps and the procedure from labelled videos, and write a bundle with its report."""
    from prego_export.teach import Options, teach

    options = Options(backbone, head, head_size, feature_rate, effort, alarm_budget, seed, parts, fresh)
    teach(folder, output, options)
