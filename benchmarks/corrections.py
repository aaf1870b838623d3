"""What each correction to the basic model of evidence buys: python -m benchmarks.corrections

Each row switches one off. A cell is the correct runs alarmed, then the faulty ones caught.
"""

import random
from contextlib import nullcontext
from dataclasses import replace
from itertools import pairwise
from unittest.mock import patch

import numpy as np

from benchmarks.harness import data_folder
from benchmarks.monitor import PAPER_BUDGET, industrial_runs, paper_benchmark, recipes
from prego_edge.core.graph import budget, learner, repeats, rules
from prego_edge.core.runs import Run, RunStep
from prego_export.evaluation import judge, judge_left_out, score

STEPS, PROCEDURES, TRIED = "abcdefghijkl", 12, 10
WITHOUT = {
    "nothing": nullcontext(),
    "free pair": patch.object(learner, "_looseness", lambda tally: 1.0),
    "free groups": patch.object(learner, "order_between_groups", lambda after, *_: after * 0),
    "any time": patch.object(learner, "floating_nodes", lambda places, _: np.zeros(places.shape[1], bool)),
    "going back": patch.object(learner, "find_repeats", lambda *_: repeats.Repeats()),
    "ragged steps": patch.object(learner, "_raggedness", lambda rates: 1.0),
    "variant doubt": patch.object(learner, "_doubt", lambda *_: 0.0),
    "companions": patch.object(learner.GraphLearner, "_companions", lambda self: 0.0),
    "repeats per addition": patch.object(learner, "REPEATS_PER_ADDITION", 0.0),
    "further omission": patch.object(budget, "FURTHER_OMISSION", 0.0),
    "habit": patch.object(rules, "learn_habits", lambda procedures: {}),
}


def shuffled(chance, size):
    return STEPS[:3] + "".join(chance.sample(STEPS[3 : 3 + size], size)) + STEPS[3 + size :]


def with_a_floating_step(chance):
    place = chance.randrange(len(STEPS))
    return STEPS[1 : place + 1] + STEPS[0] + STEPS[place + 1 :]


def without_some(chance, optional):
    return "".join(step for step in STEPS if step not in optional or chance.random() < 0.6)


def listed(steps, variant=None):
    return Run("r", tuple(map(RunStep, steps)), None, variant)


def trial(taught, correct, faults):
    learned = rules.learn(taught)
    return judge(learned, correct) + [
        replace(each, staged=True) for each in judge(learned, map(listed, faults))
    ]


def simulated_orders(chance):
    """Six runs with one kind of freedom. A fault is a skip or a swap in the fixed steps at the end."""
    for make in (lambda c: shuffled(c, 2), lambda c: shuffled(c, 4), with_a_floating_step):
        runs = [listed(make(chance)) for _ in range(6 + TRIED)]
        steps = "".join(runs[-1].names)
        faults = [steps.replace(step, "") for step in STEPS[-3:]]
        faults += [steps.translate({ord(a): b, ord(b): a}) for a, b in pairwise(STEPS[-4:])]
        yield from trial(runs[:6], runs[6:], faults)


def simulated_options(chance):
    """Optional steps: few or many; a pair that comes together; one that a variant's only run has."""
    for optional in "bdf", "abcdefg":
        runs = [listed(without_some(chance, optional)) for _ in range(6 + TRIED)]
        yield from trial(runs[:6], runs[6:], [STEPS[:-1], STEPS[:-4]])
    runs = [listed(chance.choice([STEPS, STEPS.replace("bc", "")])) for _ in range(24 + TRIED)]
    yield from trial(runs[:24], runs[24:], [STEPS.replace("b", "")])
    runs = [listed(without_some(chance, "b"), variant) for variant in "x" * 6 + "y" * (1 + TRIED)]
    yield from trial(runs[:7], runs[7:], [])


def cell(results):
    scores = score(results)
    rates = (scores.correct_alarmed, scores.faulty_caught)
    return ", ".join(f"{rate.hits}/{rate.total}" for rate in rates if rate.total)


def row():
    by_recipe = list(recipes(data_folder("captaincook4d")).values())
    for half in by_recipe[::2], by_recipe[1::2]:
        yield cell([each for own in half for each in own])
    yield cell(judge_left_out(rules.learn(industrial_runs())))
    for simulate in simulated_orders, simulated_options:
        yield cell([each for seed in range(PROCEDURES) for each in simulate(random.Random(seed))])
    steps = score(paper_benchmark(data_folder("assembly101-o"), PAPER_BUDGET)).steps
    yield f"{100 * steps.f1:.1f}"


if __name__ == "__main__":
    print("| Without | Odd recipes | Even recipes | Industrial | Orders | Options | Assembly101-O, F1 |")
    for name, switched_off in WITHOUT.items():
        with switched_off:
            print("|", " | ".join([name, *row()]), "|", flush=True)
