"""How well the questions are ranked, by the recipes' true prerequisites: python -m benchmarks.questions"""

import json
from collections import Counter
from itertools import pairwise

import numpy as np

from benchmarks.harness import data_folder
from benchmarks.monitor import correct_runs, halves
from prego_edge.core.graph.questions import likelihoods
from prego_edge.core.graph.rules import learn


def true_orders(recipe):
    """Whether the authors' graph puts one step before another. Steps that it has twice are left out."""
    graph = json.loads((data_folder("captaincook4d") / recipe / "recipe_graph.json").read_text())
    names = {int(node): " ".join(name.split()) for node, name in graph["steps"].items()}
    before = np.zeros((max(names) + 1,) * 2, bool)
    before[tuple(zip(*graph["edges"], strict=True))] = True
    for via in names:
        before[before[:, via]] |= before[via]
    once = {name: node for node, name in names.items() if [*names.values()].count(name) == 1}
    return {(first, second): before[once[first], once[second]] for first in once for second in once}


def lists(recipes, taught, most=None):
    """For `most` draws from each recipe: its name, the procedure learned, and its questions' true answers."""
    for recipe, runs in recipes.items():
        truth = true_orders(recipe)
        for first in range(len(runs))[:most]:
            (procedure,) = learn((runs * 2)[first : first + taught]).procedures.values()
            yield recipe, procedure, {each: truth[each] for each in likelihoods(procedure) if each in truth}


def quality(rank, drawn):
    """The AUC within one list of questions, averaged for each recipe and then over the recipes."""
    by_recipe = {}
    for recipe, procedure, answers in drawn:
        if len(set(answers.values())) == 2:
            scores = rank(procedure)
            wins = [
                np.sign(scores[a] - scores[b])
                for a in answers
                if answers[a]
                for b in answers
                if not answers[b]
            ]
            by_recipe.setdefault(recipe, []).append((1 + np.mean(wins)) / 2)
    means = [np.mean(each) for each in by_recipe.values()]
    return f"{np.mean(means):.2f} ({min(means):.2f} to {max(means):.2f})"


def by_place(procedure):
    return {question: procedure.steps.index(question.later) for question in likelihoods(procedure)}


def by_frequency(procedure):
    return Counter(pair for run in procedure.examples for pair in pairwise(run.names))


if __name__ == "__main__":
    rankings = {"PREGO": likelihoods, "place alone": by_place, "how often they are neighbours": by_frequency}
    for half, recipes in halves(correct_runs(data_folder("captaincook4d"))).items():
        for taught in 1, 2, 3:
            drawn = list(lists(recipes, taught))
            figures = (f"{name} {quality(rank, drawn)}" for name, rank in rankings.items())
            print(f"{half}, from {taught}:", "; ".join(figures))
