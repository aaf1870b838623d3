from pathlib import Path
from typing import Annotated

import typer


def command(
    folder: Annotated[Path, typer.Argument(help="Videos of builds, at least one with a label file.")],
    accept: Annotated[bool, typer.Option("--accept", help="Save the proposals as NAME.csv.")] = False,
    backbone: Annotated[
        str, typer.Option(help="For steps that leave no part: a ResNet, named as for teach.")
    ] = "resnet18-lite",
) -> None:
    """Propose labels for each video that has none, and say where they are unsure."""
    from prego_export.labelling.label import label_folder

    label_folder(folder, backbone, accept=accept)
