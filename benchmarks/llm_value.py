"""What a language model adds to the task graph, when 1, 2, 3 or all correct runs are known.

python -m benchmarks.llm_value FILE.gguf
"""

import sys
from collections import defaultdict
from contextlib import closing
from dataclasses import replace

from benchmarks.harness import data_folder
from benchmarks.monitor import PAPER_BUDGET
from prego_edge.anticipate.open import open_anticipator
from prego_edge.anticipate.settings import LlmSettings
from prego_edge.bundle.runfile import read_runs
from prego_edge.core.anticipation import Situation
from prego_edge.core.graph.rules import learn
from prego_edge.core.graph.stated import DEFAULT_BUDGET
from prego_export.evaluation.judging import judge
from prego_export.evaluation.scoring import score

KNOWN = {"1": 1, "2": 2, "3": 3, "all": None}


def recipes(known):
    """Pairs of known runs and runs to judge. A correct run is judged by those that follow it in its file."""
    for folder in sorted(path for path in data_folder("captaincook4d").iterdir() if path.is_dir()):
        correct = read_runs(folder / "correct.jsonl")
        for place, run in enumerate(correct):
            yield [*correct[place + 1 :], *correct[:place]][:known], [run]
        yield correct[:known], read_runs(folder / "faulty.jsonl")


def benchmark(name, known):
    by_procedure = defaultdict(list)
    for run in read_runs(data_folder(name) / "train.jsonl"):
        by_procedure[run.procedure].append(run)
    # In this order, runs that share a prompt follow each other.
    tested = sorted(read_runs(data_folder(name) / "test.jsonl"), key=lambda r: (r.procedure, r.variant or ""))
    yield [run for runs in by_procedure.values() for run in runs[:known]], tested


def by_model_alone(llm, judged):
    run = judged.run
    situations = (Situation(run.procedure, run.variant, run.names[:place]) for place in range(len(run.names)))
    scores = tuple(llm.answer(each).score(step) for each, step in zip(situations, run.names, strict=True))
    return replace(judged, step_scores=scores, score=max(scores))


def compare(llm, trials, budget):
    """The scores of the graph, of both and of the model, and the weight fitted in each trial."""
    graph, both, model, weights = [], [], [], []
    for known, tested in trials:
        rules = learn(known, budget)
        llm.use(rules)
        graph += judge(rules, tested)
        for judged in judge(rules, tested, llm):
            both.append(judged)
            model.append(by_model_alone(llm, judged))
        weights.append(llm.fit().weight)
    return score(graph), score(both), score(model), weights


def main(model):
    with closing(open_anticipator(LlmSettings(model=model), learn([]), wait=True)) as llm:
        for label, known in KNOWN.items():
            graph, both, alone, weights = compare(llm, recipes(known), DEFAULT_BUDGET)
            print(
                f"CaptainCook4D, {label} known; weight above 0 in {sum(map(bool, weights))} of {len(weights)}"
            )
            for name, scores in ("graph", graph), ("both", both):
                correct, faulty = scores.correct_alarmed, scores.faulty_caught
                print(
                    f"  {name}: {correct.hits}/{correct.total} correct alarmed, "
                    f"{faulty.hits}/{faulty.total} faulty caught, run AUC {scores.run_auc.value:.3f}"
                )
            print(f"  model: run AUC {alone.run_auc.value:.3f}", flush=True)
        for data in ("assembly101-o", "epic-tent-o"):
            for label, known in KNOWN.items():
                graph, both, alone, (weight,) = compare(llm, benchmark(data, known), PAPER_BUDGET)
                print(f"{data}, {label} known; weight {weight:g}")
                for name, scores in ("graph", graph), ("both", both):
                    print(
                        f"  {name}: F1 {scores.steps.f1:.1%}, macro F1 {scores.steps.macro_f1:.1%}, "
                        f"step AUC {scores.step_auc.value:.3f}"
                    )
                print(f"  model: step AUC {alone.step_auc.value:.3f}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
