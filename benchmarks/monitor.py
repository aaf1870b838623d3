"""The monitor's figures on public step lists: python -m benchmarks.monitor"""

import random
from dataclasses import replace

from benchmarks.harness import data_folder
from prego_edge.bundle.runfile import read_runs
from prego_edge.core.graph.rules import learn
from prego_export.evaluation import Rate, judge, judge_left_out, score
from prego_export.evaluation.table import figures, show
from prego_export.procedure.write import unlabelled

PAPER_BUDGET = 0.35
DRAWS = 10


def recipe_runs(data, name):
    folders = sorted(folder for folder in data.iterdir() if (folder / name).exists())
    return {folder.name: read_runs(folder / name) for folder in folders}


def correct_runs(data):
    """The authors' runs without errors. One lacks a step, and counts as correct all the same."""
    return {
        recipe: list(map(unlabelled, runs)) for recipe, runs in recipe_runs(data, "correct.jsonl").items()
    }


def halves(by_recipe):
    """Every other recipe. Choices are made on the first half, and the second only reports how they hold."""
    items = list(by_recipe.items())
    return {"recipes for choosing": dict(items[::2]), "recipes held out": dict(items[1::2])}


def recipes(data, budget=0.05):
    faulty, results = recipe_runs(data, "faulty.jsonl"), {}
    for recipe, runs in correct_runs(data).items():
        rules = learn(runs, budget)
        results[recipe] = judge_left_out(rules) + judge(rules, faulty[recipe])
    return results


def paper_benchmark(folder, budget):
    return judge(learn(read_runs(folder / "train.jsonl"), budget), read_runs(folder / "test.jsonl"))


def cycles(results):
    scores = score(results)
    rates = (scores.correct_alarmed, scores.faulty_caught, scores.runs_by_kind.get("wrong_order", Rate(0, 0)))
    names = ("correct alarmed", "faulty caught", "order only")
    return ", ".join(
        f"{name} {rate.hits}/{rate.total} ({rate.share:.1%})" for name, rate in zip(names, rates, strict=True)
    )


def captaincook(data):
    print("CaptainCook4D")
    by_recipe, correct = recipes(data), correct_runs(data)
    for recipe, results in by_recipe.items():
        print(f"  {recipe}: {cycles(results)}")
    results = [each for own in by_recipe.values() for each in own]
    # The trivial rules know each recipe's runs, and leave the judged one out.
    everything = learn(each.run for each in results if not each.faulty)
    show(figures(everything, results))
    others = [judge(learn(correct[name]), runs) for name, runs in recipe_runs(data, "other.jsonl").items()]
    print("  runs with other errors only:", score([each for own in others for each in own]).correct_alarmed)
    for budget in (0.01, 0.02, 0.1, 0.2):
        print(
            f"  budget {budget}: {cycles([each for own in recipes(data, budget).values() for each in own])}"
        )


def fewer_runs(data):
    print(f"CaptainCook4D, taught on {DRAWS} random draws of few runs, and judged on the rest")
    chance, correct, faulty = random.Random(0), correct_runs(data), recipe_runs(data, "faulty.jsonl")
    for count in (1, 2, 3, 4, 6):
        results = []
        for recipe in [recipe for recipe, runs in correct.items() if len(runs) > count] * DRAWS:
            runs = chance.sample(correct[recipe], len(correct[recipe]))
            results += judge(learn(runs[:count]), runs[count:] + faulty[recipe])
        print(f"  {count}: {cycles(results)}")


def industrial_runs():
    return [run for runs in recipe_runs(data_folder("industrial"), "correct.jsonl").values() for run in runs]


def industrial():
    """Each run is left out, and judged whole and without each step that all the other runs have."""
    rules, lacking = learn(industrial_runs()), []
    for procedure in rules.procedures.values():
        for run in procedure.runs:
            others = [each for each in procedure.runs if each is not run]
            shared = set(run.names).intersection(*(each.names for each in others))
            cut = [tuple(each for each in run.steps if each.step != step) for step in shared]
            lacking += judge(learn(others), [replace(run, steps=steps) for steps in cut])
    failed = Rate(sum(bool(each.alarms) for each in lacking), len(lacking))
    print(
        f"Industrial: correct alarmed {score(judge_left_out(rules)).correct_alarmed}, lacking a step {failed}"
    )


def papers_benchmark(folder):
    print(folder.name)
    train, test = read_runs(folder / "train.jsonl"), read_runs(folder / "test.jsonl")
    for budget in (0.05, 0.2, 0.3, PAPER_BUDGET, 0.5, 0.7, 0.9):
        rules = learn(train, budget)
        scores, own = score(judge(rules, test)), score(judge_left_out(rules)).correct_alarmed
        print(
            f"  budget {budget}: F1 {100 * scores.steps.f1:.1f}, macro F1 {100 * scores.steps.macro_f1:.1f}, "
            f"wrong order {scores.steps_by_kind.get('wrong_order')}, left-out training runs alarmed {own}"
        )
    rules = learn(train, PAPER_BUDGET)
    show(figures(rules, judge(rules, test)))
    print(f"  test runs whose mistake is in an order that a training run has: {like_training(train, test)}")


def like_training(train, test):
    """Those whose first occurrences, the mistake's included, go as a correct run's do."""
    orders = [tuple(dict.fromkeys(run.names)) for run in train]
    tested = [tuple(dict.fromkeys(run.names)) for run in test]
    return Rate(sum(any(order[: len(steps)] == steps for order in orders) for steps in tested), len(test))


if __name__ == "__main__":
    data = data_folder("captaincook4d")
    captaincook(data)
    fewer_runs(data)
    industrial()
    for name in ("assembly101-o", "epic-tent-o"):
        papers_benchmark(data_folder(name))
