"""The next-step distribution beside the usual ways to ask the same GGUF, and the memory that it takes.

python -m benchmarks.speed_llm [FILE.gguf]      SmolLM2-135M as Q4_K_M, unless a file is named
"""

import random
import re
import sys
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import psutil

from benchmarks.harness import THREADS, machine, race, show_limit, show_ratio
from prego_edge.anticipate.llama import RUNTIME_MEMORY
from prego_edge.anticipate.open import model_for
from prego_edge.anticipate.prompts import Prompts
from prego_edge.anticipate.settings import LlmSettings
from prego_edge.anticipate.worker import Worker
from prego_edge.core.anticipation import Situation
from prego_edge.core.runs import Run, RunStep
from prego_edge.system.files import MIB

ROUNDS = 3
TIMED_STEPS = 15  # the last of a run


def loose_runs(count, length):
    """Runs in which each step may drift by a place or two."""
    chance = random.Random(0)
    names = chance.sample([f"step-{number}" for number in range(length)], length)
    orders = (sorted(names, key=lambda name: names.index(name) + chance.gauss(0, 1)) for _ in range(count))
    return [Run(f"run-{number}", tuple(map(RunStep, order))) for number, order in enumerate(orders)]


@contextmanager
def product(settings, examples):
    """The station's own worker process, without the memory of earlier answers that stands before it."""
    with closing(Worker(model_for(settings), settings.source)) as worker:
        worker.call("study", examples, examples[0].names)
        yield worker, worker.call("load")


def compare(settings, title, steps, baselines):
    from llama_cpp import Llama

    *examples, watched = loose_runs(7, steps)
    cycle = [Situation(None, None, watched.names[:length]) for length in range(steps - TIMED_STEPS, steps)]
    usual = Llama(str(settings.model), n_ctx=2048, n_gpu_layers=-1, n_threads=THREADS, verbose=False)
    prompts = Prompts(settings, examples, watched.names, lambda text: len(usual.tokenize(text.encode())))
    texts = [prompts.write(situation) for situation in cycle]

    def complete():
        for text in texts:
            usual.create_completion(text, max_tokens=4, temperature=0.6)

    def as_the_authors():
        for _ in range(25):
            usual.reset()
            usual.create_completion(texts[len(texts) // 2], max_tokens=8, temperature=0.6, top_p=0.9)

    with product(settings, examples) as (worker, info):
        ours = {"ours": lambda: [worker.call("answer", situation) for situation in cycle]}
        title += f", on the {info.device.upper()}"
        if "completion" in baselines:
            seconds = race(ours | {"usual": complete}, rounds=2 * ROUNDS + 1, per=len(cycle))
            show_ratio(f"{title}, against a cached completion of 4 tokens", *seconds.values(), 2)
        if "authors" in baselines:
            ours["ours"]()
            seconds = race(ours | {"authors": as_the_authors}, rounds=ROUNDS, warm_up=False)
            each = [total / len(cycle) for total in seconds["ours"]]
            show_ratio(
                f"{title}, against 25 samples that each read the prompt", each, seconds["authors"], 100
            )


def memory(settings):
    """With 200 steps, so that the symbols take several tokens and the prompt fills the context."""
    *examples, watched = loose_runs(12, 200)
    with product(settings, examples) as (worker, info):
        worker.call("answer", Situation(None, None, watched.names * 3))
        process = max(psutil.Process().children(), key=lambda child: child.create_time())
        peak = 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1])
    if info.device == "cpu":
        beyond = peak - (info.memory - RUNTIME_MEMORY)
        show_limit("Language model's memory beyond its file and cache", [beyond / MIB], "MiB", 150)


def measure(model=None):
    with tempfile.TemporaryDirectory() as scratch:
        if model is None:
            from prego_export.llm.convert import convert

            convert("HuggingFaceTB/SmolLM2-135M", model := Path(scratch) / "model.gguf", "Q4_K_M")
        default = LlmSettings(model=model, threads=THREADS)
        compare(default, "Next-step distribution", 15, {"completion", "authors"})
        compare(default, "Next-step distribution over 200 steps", 200, {"completion"})
        paper = default.model_copy(update={"rule": "paper-code", "symbols": "numerical"})
        compare(paper, "25 samples on the paper's prompt", 15, {"authors"})
        memory(default)


if __name__ == "__main__":
    print(machine())
    measure(*sys.argv[1:])
