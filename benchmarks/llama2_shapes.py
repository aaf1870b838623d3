"""Convert a model with Llama-2-7B's shapes and random weights, and ask it for next steps.

    python -m benchmarks.llama2_shapes FOLDER

It needs 34 GiB of disk in FOLDER, and deletes what it writes.
"""

import contextlib
import multiprocessing
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from benchmarks.harness import machine
from prego_edge.anticipate.open import open_anticipator
from prego_edge.anticipate.settings import LlmSettings
from prego_edge.core.anticipation import Situation
from prego_edge.core.graph.rules import learn
from prego_export.llm.agreement import ASKED, EXAMPLES
from tests.support.generated_llama import generate_llama

GIB = 1 << 30


def resident(process):
    """The memory of a process and all that it has started."""
    with contextlib.suppress(psutil.NoSuchProcess):
        return sum(each.memory_info().rss for each in [process, *process.children(recursive=True)])
    return 0


def convert(source, target):
    began, before, peak = time.monotonic(), resource.getrusage(resource.RUSAGE_CHILDREN), 0
    process = psutil.Popen([sys.executable, "-m", "prego_export", "llm", source, "-o", target])
    while process.poll() is None:
        peak = max(peak, resident(process))
        time.sleep(0.1)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, "prego-export llm")
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    print(
        f"Converted to {target.stat().st_size / GIB:.2f} GiB in {time.monotonic() - began:.0f} s "
        f"({cpu:.0f} s of CPU), in at most {peak / GIB:.2f} GiB of memory",
        flush=True,
    )


def ask(model):
    with contextlib.closing(open_anticipator(LlmSettings(model=model), learn(EXAMPLES), wait=True)) as llm:
        worker = max(psutil.Process().children(), key=resident)
        for length in range(5):
            before = sum(worker.cpu_times()[:2])
            forecast = llm.answer(Situation(None, None, ASKED[0].names[:length]))
            cpu = sum(worker.cpu_times()[:2]) - before
            print(f"Scored {len(forecast.surprise)} steps after {length} in {cpu:.2f} s of CPU")
        print(f"Memory: {resident(worker) / GIB:.2f} GiB; foretold {llm.info.memory / GIB:.2f} GiB")


if __name__ == "__main__":
    print(machine(), flush=True)
    with tempfile.TemporaryDirectory(dir=sys.argv[1]) as scratch:
        source, target = Path(scratch) / "llama", Path(scratch) / "llama.gguf"
        generator = multiprocessing.Process(target=generate_llama, args=[source])
        generator.start()
        generator.join()
        convert(source, target)
        ask(target)
