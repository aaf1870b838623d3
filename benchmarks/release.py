"""Running a command as the first release has it, from the Git history."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
RELEASE = "e475967"


def unpack_release(folder):
    archive = subprocess.check_output(["git", "archive", RELEASE, "edge", "export"], cwd=ROOT)
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    return folder


def run_from(source, program, *arguments, **environment):
    environment = os.environ | environment | {"PYTHONPATH": f"{source}/edge:{source}/export"}
    command = [sys.executable, "-m", program, *arguments]
    subprocess.run(command, env=environment, stdout=subprocess.DEVNULL, check=True)
