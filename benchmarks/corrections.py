"""What each correction to the basic model of evidence buys: python -m benchmarks.corrections

Each row switches one off. A cell is the correct runs alarmed, then the faulty ones caught.
With --constants, each row halves or doubles one constant instead, and only the recipes are judged.
"""

import random
import sys
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from itertools import pairwise, product
from unittest.mock import patch

import numpy as np

from benchmarks.harness import data_folder
from benchmarks.monitor import (
    PAPER_BUDGET,
    correct_runs,
    halves,
    industrial_runs,
    paper_benchmark,
    recipe_runs,
)
from prego_edge.core.graph import anytime, budget, groups, learner, repeats, rules
from prego_edge.core.runs import Run, RunStep
from prego_export.evaluation import judge, judge_left_out, score

STEPS, PROCEDURES, TRIED = "abcdefghijkl", 12, 10
FEW_RUNS = (2, 3, 4, 6) * 5  # taught in each random draw
WITHOUT = {
    "nothing": nullcontext(),
    "few free pairs": patch.object(learner, "_looseness", lambda tally: 1.0),
    "waiting for four runs": patch.object(learner, "REVEALING_RUNS", 0),
    "free groups": patch.object(learner, "order_between_groups", lambda after, *_: after * 0),
    "any time": patch.object(learner, "floating_nodes", lambda places, _: np.zeros(places.shape[1], bool)),
    "its three places": patch.object(anytime, "FEWEST_PLACES", 1),
    "its wide span": patch.object(anytime, "LEAST_SPAN", 0),
    "going back and counts": patch.object(learner, "find_repeats", lambda *_: repeats.Repeats()),
    "doubt of counts in irregular work": patch.object(repeats, "IRREGULAR_STEPS", len(STEPS) ** 2),
    "one dissenting count": patch.object(repeats, "RUNS_PER_DISSENT", 1000),
    "ragged steps": patch.object(learner, "_raggedness", lambda rates: 1.0),
    "variant doubt": patch.object(learner, "_doubt", lambda *_: 0.0),
    "companions": patch.object(learner.GraphLearner, "_companions", lambda self: 0.0),
    "further omission": patch.object(budget, "FURTHER_OMISSION", 0.0),
    "habit": patch.object(rules, "learn_habits", lambda procedures: {}),
}
# Habit's are not here: it raises no alarm at the default budget.
CONSTANTS = {
    anytime: ("FEWEST_PLACES", "LEAST_SPAN"),
    budget: ("FURTHER_OMISSION", "HABIT_FROM_BUDGET", "ORDER_SHARE", "ABSENCE_SHARE", "PRESENCE_SHARE"),
    groups: ("REVEALING_RUNS",),
    learner: ("CONCEALED", "RAGGED_SHARE", "LOOSE_PAIRS", "COINCIDENCE"),
    repeats: ("IRREGULAR_STEPS", "RUNS_PER_DISSENT", "STEADY_RUNS"),
}


def shuffled(chance, size):
    return STEPS[:3] + "".join(chance.sample(STEPS[3 : 3 + size], size)) + STEPS[3 + size :]


def in_two_groups(chance, size):
    first, second = STEPS[:size], STEPS[4 : 4 + size]
    mixed = "".join(chance.sample(first, size) + chance.sample(second, size))
    return STEPS.translate(str.maketrans(first + second, mixed))


def with_slips(chance):
    """No order is required, but people seldom leave the usual one."""
    return "".join(sorted(STEPS, key=lambda step: ord(step) + chance.gauss(0, 0.45)))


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
    groups = (partial(make, size=size) for make in (shuffled, in_two_groups) for size in (2, 4))
    for make in (*groups, with_a_floating_step):
        runs = [listed(make(chance)) for _ in range(6 + TRIED)]
        steps = "".join(runs[-1].names)
        faults = [steps.replace(step, "") for step in STEPS[-3:]]
        faults += [steps.translate({ord(a): b, ord(b): a}) for a, b in pairwise(STEPS[-4:])]
        yield from trial(runs[:6], runs[6:], faults)
    # One odd run has the first step late. That must not let it come last.
    late = chance.randint(5, 7)
    odd = STEPS[1 : late + 1] + STEPS[0] + STEPS[late + 1 :]
    yield from trial(list(map(listed, [STEPS] * 5 + [odd])), [], [STEPS[1:] + STEPS[0]])


def simulated_options(chance):
    """Optional steps: few or many; a pair that comes together; one that a variant's only run has."""
    for optional in "bdf", "abcdefg":
        runs = [listed(without_some(chance, optional)) for _ in range(6 + TRIED)]
        yield from trial(runs[:6], runs[6:], [STEPS[:-1], STEPS[:-4]])
    runs = [listed(chance.choice([STEPS, STEPS.replace("bc", "")])) for _ in range(24 + TRIED)]
    yield from trial(runs[:24], runs[24:], [STEPS.replace("b", "")])
    runs = [listed(without_some(chance, "b"), variant) for variant in "x" * 6 + "y" * (1 + TRIED)]
    yield from trial(runs[:7], runs[7:], [])


def simulated_slips(chance):
    for taught in 2, 3, 4, 6, 10:
        runs = [listed(with_slips(chance)) for _ in range(taught + TRIED)]
        yield from trial(runs[:taught], runs[taught:], [])


def simulated_counts(chance):
    """Three to eight screws; or three, each picked first, of which one run has a fourth."""
    runs = [listed("a" + "s" * chance.randint(3, 8) + "z") for _ in range(6 + TRIED)]
    yield from trial(runs[:6], runs[6:], ["assz"])
    runs = [listed("a" + "ps" * screws + "z") for screws in [4] + [3] * (5 + TRIED)]
    yield from trial(runs[:6], runs[6:], ["apspsz"])


def cell(results):
    scores = score(results)
    rates = (scores.correct_alarmed, scores.faulty_caught)
    return ", ".join(f"{rate.hits}/{rate.total}" for rate in rates if rate.total)


def from_few_runs(correct, faulty):
    """Each run judged by all the others, and then by random draws of a few."""
    chance, learned = random.Random(0), rules.learn(correct)
    yield from judge_left_out(learned) + judge(learned, faulty)
    for count in (count for count in FEW_RUNS if count < len(correct)):
        runs = chance.sample(correct, len(correct))
        yield from judge(rules.learn(runs[:count]), runs[count:] + faulty)


def recipe_cells():
    data = data_folder("captaincook4d")
    faulty = recipe_runs(data, "faulty.jsonl")
    for half in halves(correct_runs(data)).values():
        yield cell([each for name, runs in half.items() for each in from_few_runs(runs, faulty[name])])


def row():
    yield from recipe_cells()
    yield cell(judge_left_out(rules.learn(industrial_runs())))
    simulations = simulated_orders, simulated_slips, simulated_counts, simulated_options
    yield cell(
        [each for run in simulations for seed in range(PROCEDURES) for each in run(random.Random(seed))]
    )
    steps = score(paper_benchmark(data_folder("assembly101-o"), PAPER_BUDGET)).steps
    yield f"{100 * steps.f1:.1f}"


@contextmanager
def scaled(module, name, factor):
    """In every module that has imported the constant."""
    value = getattr(module, name) * factor
    with ExitStack() as patches:
        for key, each in list(sys.modules.items()):
            if key.startswith("prego_edge.core") and hasattr(each, name):
                patches.enter_context(patch.object(each, name, value))
        budget.enough_evidence.cache_clear()
        yield


def corrections():
    print(
        "| Without | Recipes for choosing | Recipes held out | Industrial | Simulated | Assembly101-O, F1 |"
    )
    for name, switched_off in WITHOUT.items():
        with switched_off:
            print("|", " | ".join([name, *row()]), "|", flush=True)


def constants():
    print("| Constant | Recipes for choosing | Recipes held out |")
    for module, names in CONSTANTS.items():
        for name, factor in product(names, (0.5, 2)):
            with scaled(module, name, factor):
                print("|", " | ".join([f"{name} x {factor}", *recipe_cells()]), "|", flush=True)


if __name__ == "__main__":
    constants() if "--constants" in sys.argv else corrections()
