"""`teach` on the hand wash: beside the first release, and beside one busy process. Each runs once."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.harness import data_folder, race, show_limit, show_ratio
from benchmarks.release import RELEASE, ROOT, run_from, unpack_release


def measure():
    with tempfile.TemporaryDirectory() as scratch:
        folder = unpack_release(Path(scratch))

        def teach(source, name):
            run_from(source, "prego_export", "teach", data_folder("handwash/runs"), "-o", folder / name)

        def beside_busy_process():
            with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
                try:
                    teach(ROOT, "busy")
                finally:
                    busy.kill()

        turns = {"ours": partial(teach, ROOT, "ours"), "theirs": partial(teach, folder, "theirs")}
        seconds = race({**turns, "busy": beside_busy_process}, rounds=1, warm_up=False)
    show_ratio(f"`teach` on the hand wash, against {RELEASE}", seconds["ours"], seconds["theirs"], target=2)
    show_limit("The same beside one busy process", [seconds["busy"][0] / seconds["ours"][0]], "times", 1.8)
