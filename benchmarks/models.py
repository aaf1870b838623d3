"""Models that benchmarks share, made with default settings on first use and kept in models/built/."""

from pathlib import Path

from benchmarks.harness import data_folder
from tests.support.llm_fixtures import SMOLLM
from tests.support.programs import export

BUILT = Path(__file__).parents[1] / "models" / "built"


def handwash_bundle():
    return _built("handwash", "teach", data_folder("handwash/runs"))


def gearbox_bundle():
    return _built("gearbox", "teach", data_folder("rendered/gearbox/runs"))


def smollm2():
    return _built("smollm2-135m.gguf", "llm", SMOLLM)


def _built(name, *command):
    if not (BUILT / name).exists():
        print(f"Making {BUILT / name}, once.", flush=True)
        export(*command, "-o", BUILT / name)
    return BUILT / name
