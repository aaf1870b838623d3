"""Paths in a config file."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, ValidationInfo


def beside_the_file(path: Path, info: ValidationInfo) -> Path:
    if "\0" in str(path):
        raise ValueError("not a file name")
    try:
        return (Path((info.context or {}).get("folder", "")) / path.expanduser()).absolute()
    except RuntimeError:
        raise ValueError("names the home folder of an unknown user") from None


# A relative path starts at the folder of the file that names it, wherever the program was started.
ConfigPath = Annotated[Path, AfterValidator(beside_the_file)]
