"""Whether SmolLM2-135M anticipates better after a short fine-tune on simulated procedures.

python -m benchmarks.llm_finetune. It also tries the model alone on Epic-tent-O.
"""

import copy
import random
import string
from dataclasses import replace
from itertools import groupby

import numpy as np
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from benchmarks.harness import data_folder
from benchmarks.monitor import PAPER_BUDGET, correct_runs, halves, recipe_runs
from prego_edge.bundle.runfile import read_runs
from prego_edge.core.graph.rules import learn
from prego_export.evaluation import judge, score
from prego_export.evaluation.judging import Alarm
from tests.support.llm_fixtures import SMOLLM

LETTERS = string.ascii_uppercase
UPDATES, PROCEDURES_AN_UPDATE, RATE = 100, 4, 2e-4


class Model:
    """Reads the station's default prompt, one letter a step, and gives the logits of the letters."""

    def __init__(self):
        tokenizer, whole = AutoTokenizer.from_pretrained(SMOLLM), AutoModelForCausalLM.from_pretrained(SMOLLM)
        self.network, self._label = whole.model.float(), tokenizer.encode("\nSteps:")
        self._letters = [tokenizer.encode(f" {letter}")[0] for letter in LETTERS]
        self.network.embed_tokens.requires_grad_(False)

    def read(self, runs, earlier=None):
        """The logits before each step of the runs, and the cache that `earlier` takes to go on from there."""
        tokens, places = [], []
        for run in runs:
            tokens += self._label
            places += range(len(tokens) - 1, len(tokens) - 1 + len(run))
            tokens += [self._letters[step] for step in run]
        with torch.autocast("cpu", torch.bfloat16):
            output = self.network(torch.tensor([tokens]), cache=copy.deepcopy(earlier))
        letters = self.network.embed_tokens.weight[self._letters]
        with torch.autocast("cpu", enabled=False):
            return output.last_hidden_state[0, places].float() @ letters.T, output.cache

    @torch.no_grad()
    def surprises(self, known, tested):
        """As a station has them: how many nats less likely each step is than the best of the known steps."""
        steps = sorted({step for run in known + tested for step in run})
        cache = self.read([list(map(steps.index, run)) for run in known])[1]
        for run in ([*map(steps.index, run)] for run in tested):
            logits = self.read([run], cache)[0][:, : len(steps)]
            yield (logits.max(dim=1).values - logits[range(len(run)), run]).tolist()


def simulated(chance):
    """Runs of a random procedure, and before each step the true chance of every letter."""
    steps = chance.sample(range(len(LETTERS)), chance.randint(6, 16))
    density, habit = chance.choice([0.15, 0.3, 0.6, 0.9]), chance.choice([0.2, 0.5, 1])
    needs = {
        step: {each for each in steps[:at] if chance.random() < density} for at, step in enumerate(steps)
    }
    runs, truth = [[] for _ in range(chance.randint(3, 7))], []
    for run in runs:
        while ready := [step for step in steps if step not in run and needs[step] <= set(run)]:
            weights = np.zeros(len(LETTERS), np.float32)
            weights[ready] = habit ** np.arange(len(ready))
            truth.append(weights / weights.sum())
            run += chance.choices(range(len(LETTERS)), weights)
    return runs, torch.tensor(np.array(truth))


def loss_on(model, runs, truth):
    """Nats beyond the true chances. The first run is only an example."""
    logits, first = model.read(runs)[0], len(runs[0])
    return torch.nn.functional.kl_div(logits[first:].log_softmax(1), truth[first:], reduction="batchmean")


def fine_tune(model):
    chance, weights = random.Random(0), [each for each in model.network.parameters() if each.requires_grad]
    optimizer = torch.optim.AdamW(weights, RATE, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, RATE, UPDATES, pct_start=0.1)
    for _ in range(UPDATES):
        with torch.autocast("cpu", torch.bfloat16):  # casts the weights once for all of them
            losses = [loss_on(model, *simulated(chance)) for _ in range(PROCEDURES_AN_UPDATE)]
        sum(losses).backward()
        torch.nn.utils.clip_grad_norm_(weights, 1)
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()


def scored(results, surprises, weight=None):
    """By the model alone, or by the graph and the model with that weight."""
    for result, model in zip(results, surprises, strict=True):
        steps = np.array(model) if weight is None else np.add(result.step_scores, weight * np.array(model))
        ending = 0 if weight is None else result.score
        yield replace(result, step_scores=tuple(steps), score=max(ending, *steps))


def on_recipes(model, taught):
    data, results, surprises = data_folder("captaincook4d"), [], []
    for recipe, runs in halves(correct_runs(data))["recipes held out"].items():
        tested = runs[taught:] + recipe_runs(data, "faulty.jsonl")[recipe]
        results += judge(learn(runs[:taught]), tested)
        surprises += model.surprises([run.names for run in runs[:taught]], [run.names for run in tested])
    every = results, list(scored(results, surprises)), list(scored(results, surprises, 0.35))
    figures = (score(each).run_auc.value for each in every)
    print("  Recipes from {}, run AUC: graph {:.2f}, model {:.2f}, both {:.2f}".format(taught, *figures))


def on_the_tent(model):
    """The threshold lets the budget's share of training runs alarm, each half being read after the other."""
    train, test = (read_runs(data_folder("epic-tent-o") / f"{name}.jsonl") for name in ("train", "test"))
    known = [[step for step, _ in groupby(run.names)] for run in train]  # as the test runs are written
    left_out = [each for half in (0, 1) for each in model.surprises(known[1 - half :: 2], known[half::2])]
    surprises = list(model.surprises(known, [run.names for run in test]))
    results = list(scored(judge(learn(train, PAPER_BUDGET), test), surprises))

    def macro_f1(threshold):
        flagged = (np.flatnonzero(np.array(each.step_scores) > threshold) for each in results)
        alarms = (tuple(Alarm(index, None) for index in each) for each in flagged)
        steps = score([replace(each, alarms=own) for each, own in zip(results, alarms, strict=True)]).steps
        return 100 * steps.macro_f1

    by_run = np.quantile([max(each) for each in left_out], 1 - PAPER_BUDGET)
    by_step = np.quantile(np.concatenate(left_out), 0.95)
    print(
        f"  Epic-tent-O: step AUC {score(results).step_auc.value:.2f}; macro F1 {macro_f1(by_run):.1f} at "
        f"the budget, {macro_f1(by_step):.1f} with 5% of training steps flagged, and at most "
        f"{max(map(macro_f1, np.concatenate(surprises))):.1f} with a threshold chosen on the test labels"
    )


@torch.autocast("cpu", torch.bfloat16)
def report(title, model):
    chance = random.Random(1)
    with torch.no_grad():
        loss = np.mean([float(loss_on(model, *simulated(chance))) for _ in range(20)])
    print(f"{title}\n  Other simulated procedures: {loss:.2f} nats a step from the truth")
    for taught in 1, 3:
        on_recipes(model, taught)
    on_the_tent(model)


if __name__ == "__main__":
    model = Model()
    report("As published", model)
    fine_tune(model)
    report("Fine-tuned", model)
