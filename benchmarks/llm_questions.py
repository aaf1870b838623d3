"""Whether a language model can tell a required order from the steps' words.

python -m benchmarks.llm_questions [MODEL], with a Hugging Face name. The default downloads 3.4 GB.
"""

import sys
from functools import cache
from itertools import combinations

import numpy as np
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from benchmarks.harness import data_folder
from benchmarks.monitor import correct_runs, halves, recipe_runs
from benchmarks.questions import lists, quality
from prego_edge.core.graph.questions import likelihoods
from prego_export.evaluation.statistics import auc

MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
DRAWS = 2  # single runs of each recipe
# Model-labelled, and from none of the recipes.
EXAMPLES = (
    ("Peel the potatoes", "Mash the potatoes", "Yes"),
    ("Slice a carrot", "Grate the cheese", "No"),
    ("Add basil to the pot", "Add thyme to the pot", "No"),
    ("Add rice to the pot", "Simmer for 10 minutes", "Yes"),
)


class Reader:
    def __init__(self, name):
        self.tokenizer = AutoTokenizer.from_pretrained(name)
        self._model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.bfloat16)

    @torch.inference_mode()
    def log_probabilities(self, cases):
        """Of each (prompt, answer). All go through the model as one tree, so shared beginnings count once."""
        encode, nodes, wanted = self.tokenizer.encode, {}, []
        for prompt, answer in cases:
            tokens = tuple(encode(prompt) + encode(answer))
            path = [nodes.setdefault(tokens[:end], len(nodes)) for end in range(1, len(tokens))]
            wanted.append([(path[at - 1], tokens[at]) for at in range(len(encode(prompt)), len(tokens))])
        sees = torch.eye(len(nodes), dtype=torch.bool)
        for tokens, node in nodes.items():
            sees[node] |= sees[nodes.get(tokens[:-1], node)]
        rows = sorted({node for each in wanted for node, _ in each})
        logits = self._model(
            torch.tensor([[tokens[-1] for tokens in nodes]]),
            position_ids=torch.tensor([[len(tokens) - 1 for tokens in nodes]]),
            attention_mask=sees[None, None],
            logits_to_keep=torch.tensor(rows),
            use_cache=False,
        ).logits[0]
        after = dict(zip(rows, logits.float().log_softmax(-1), strict=True))
        return np.array([sum(float(after[node][token]) for node, token in each) for each in wanted])

    def odds(self, pairs, prompt, answers):
        """For each pair, how much likelier the first of its two answers is."""
        cases = [(prompt(*pair), answer) for pair in pairs for answer in answers(*pair)]
        return dict(zip(pairs, self.log_probabilities(cases).reshape(-1, 2) @ [1, -1], strict=True))


def listing(*steps):
    return "".join(f"\n- {step}" for step in steps)


def both_orders(first, second):
    return listing(first, second) + "\n", listing(second, first) + "\n"


def swapped_alone(reader, steps, pairs):
    return reader.odds(pairs, lambda *_: "Part of a recipe, in order:", both_orders)


def swapped_in_the_run(reader, steps, pairs):
    return reader.odds(pairs, lambda first, _: "Recipe:" + listing(*steps[: steps.index(first)]), both_orders)


def asked_with_examples(reader, steps, pairs):
    shown = "Does step B need step A to be done first?\n\n"
    shown += "".join(f"A: {first}\nB: {second}\nAnswer: {answer}\n\n" for first, second, answer in EXAMPLES)
    return reader.odds(pairs, lambda a, b: f"{shown}A: {a}\nB: {b}\nAnswer:", lambda *_: (" Yes", " No"))


def asked_in_a_chat(reader, steps, pairs):
    recipe = "".join(f"{number}. {step}\n" for number, step in enumerate(steps, 1))

    def prompt(*pair):
        first, second = (steps.index(step) + 1 for step in pair)
        question = f"{recipe}Answer Yes or No. Would it work to swap steps {first} and {second}?"
        chat = [{"role": "user", "content": question}]
        return reader.tokenizer.apply_chat_template(chat, tokenize=False, add_generation_prompt=True)

    return reader.odds(pairs, prompt, lambda *_: ("No", "Yes"))


PROMPTS = (swapped_alone, swapped_in_the_run, asked_with_examples, asked_in_a_chat)


def ranking(reader, prompt):
    return cache(lambda procedure: prompt(reader, procedure.steps, list(likelihoods(procedure))))


def added_to_prego(rank, weight):
    def standard(scores):
        values = np.array([*scores.values()])
        return dict(zip(scores, (values - values.mean()) / values.std(), strict=True))

    def together(procedure):
        own, model = standard(likelihoods(procedure)), standard(rank(procedure))
        return {question: own[question] + weight * model[question] for question in own}

    return together


def orders(run):
    return set(combinations(dict.fromkeys(run.names), 2))


def learning(reader, recipes):
    """From one or two runs, a run's score is the orders that it breaks: counted, or weighed by the model."""
    faulty, results = recipe_runs(data_folder("captaincook4d"), "faulty.jsonl"), {1: [], 2: []}
    for recipe, runs in recipes.items():
        wrong = [run for run in faulty[recipe] if any(step.mistake for step in run.steps)]
        tested = [({pair[::-1] for pair in orders(run)}, run in wrong) for run in runs[2:] + wrong]
        doubted = sorted(orders(runs[0]) & set().union(*(broken for broken, _ in tested)))
        odds = asked_with_examples(reader, runs[0].names, doubted)
        required = {pair: 1 / (1 + np.exp(np.median([*odds.values()]) - odds[pair])) for pair in odds}
        for taught, rows in results.items():
            kept = set.intersection(*map(orders, runs[:taught]))
            rows += [(len(kept & each), sum(map(required.get, kept & each)), label) for each, label in tested]
    for taught, rows in results.items():
        counted, weighed, labels = np.array(rows).T[:, :, None]
        figures = (auc(scores, labels).value for scores in (counted, weighed))
        print("Run AUC from {}, {} runs: counted {:.2f}, weighed {:.2f}".format(taught, len(rows), *figures))


def main(name=MODEL):
    reader, recipes = Reader(name), halves(correct_runs(data_folder("captaincook4d")))
    for half, own in recipes.items():
        drawn = list(lists(own, 1, DRAWS))
        print(f"{half}: without a model {quality(likelihoods, drawn)}")
        for prompt in PROMPTS:
            rank = ranking(reader, prompt)
            added = (
                f"{weight:g}: {quality(added_to_prego(rank, weight), drawn)}" for weight in (0.25, 0.5, 1)
            )
            print(f"  {prompt.__name__} {quality(rank, drawn)}; added at", ", ".join(added), flush=True)
    learning(reader, recipes["recipes held out"])


if __name__ == "__main__":
    main(*sys.argv[1:])
