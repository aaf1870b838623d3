"""Starting one of our modules as a process of its own."""

import os
import sys
from pathlib import Path
from typing import Any


def python_child(module: str, *arguments: str, **environment: str) -> dict[str, Any]:
    """Options for `Popen`. The child finds the modules that we find, and none in the user's working folder.

    It starts in `/`, so give it absolute paths. The user's own environment wins over `environment`.
    """
    paths = os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path)
    return {
        "args": [sys.executable, "-m", module, *arguments],
        "cwd": "/",
        "env": environment | dict(os.environ) | {"PYTHONPATH": paths},
    }
