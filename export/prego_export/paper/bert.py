"""The paper's BERT baseline: fine-tuned for next-sentence prediction, it says if step B can follow step A."""

import random
import re
from collections.abc import Sequence
from pathlib import Path

import torch
from transformers import AutoTokenizer, BertForNextSentencePrediction, logging

from prego_edge.core.runs import Run
from prego_edge.errors import PregoError
from prego_export.paper.baselines import Followers, Pair, neighbours, transitions
from prego_export.progress import track

EPOCHS = 3
BATCH = 32
LEARNING_RATE = 3e-5
MAX_TOKENS = 64
FOLLOWS, DOES_NOT_FOLLOW = 0, 1  # the labels of BERT's pretraining


def bert_followers(model: str, runs: Sequence[Run], steps: Sequence[str]) -> Followers:
    """For the start and each of `steps`, those that BERT lets follow once fine-tuned on `runs`."""
    torch.manual_seed(0)
    bert = _Bert(model)
    bert.fine_tune(_batches(runs, random.Random(0)))
    return {before: bert.followers(before, steps) for before in track([None, *steps], "Asking BERT")}


def _batches(runs: Sequence[Run], chance: random.Random) -> list[list[tuple[Pair, int]]]:
    """Each pair of neighbours in the runs, and as many pairs that start alike but are in no run."""
    steps = sorted({step for run in runs for step in run.names})
    never = {before: sorted(set(steps) - followers) for before, followers in transitions(runs).items()}
    pairs = [pair for run in runs for pair in neighbours(run)]
    batches = []
    for _ in range(EPOCHS):
        examples = [(pair, FOLLOWS) for pair in pairs]
        drawn = [(before, chance.choice(never[before])) for before, _ in pairs if never[before]]
        examples += [(pair, DOES_NOT_FOLLOW) for pair in drawn]
        chance.shuffle(examples)
        batches += [examples[first : first + BATCH] for first in range(0, len(examples), BATCH)]
    return batches


class _Bert:
    def __init__(self, model: str) -> None:
        if model.startswith(("/", ".")) and not Path(model).is_dir():
            raise PregoError(f"{model}: no such folder")
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        logging.set_verbosity_error()  # or it lists the masked-word head's weights, which go unused
        logging.disable_progress_bar()
        try:
            self.tokenizer = AutoTokenizer.from_pretrained(model)
            self.network: torch.nn.Module = BertForNextSentencePrediction.from_pretrained(model)
        except (OSError, ValueError) as error:
            raise PregoError(f"{model}: cannot load it as BERT: {str(error).splitlines()[0]}") from None
        self.network.to(self.device)
        # Where the processor has no instructions for it, bfloat16 is many times slower than float32.
        self.half = self.device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()

    def fine_tune(self, batches: list[list[tuple[Pair, int]]]) -> None:
        optimizer = torch.optim.AdamW(self.network.parameters(), LEARNING_RATE, fused=True)
        schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.0, len(batches))
        self.network.train()
        for batch in track(batches, "Fine-tuning BERT"):
            logits = self._logits([pair for pair, _ in batch])
            labels = torch.tensor([label for _, label in batch], device=self.device)
            torch.nn.functional.cross_entropy(logits, labels).backward()
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()
        self.network.eval()

    @torch.no_grad()
    def followers(self, before: str | None, steps: Sequence[str]) -> frozenset[str]:
        labels = self._logits([(before, step) for step in steps]).argmax(1).tolist()
        return frozenset(step for step, label in zip(steps, labels, strict=True) if label == FOLLOWS)

    def _logits(self, pairs: Sequence[Pair]) -> torch.Tensor:
        tokens = self.tokenizer(
            [_sentence(before) for before, _ in pairs],
            [_sentence(after) for _, after in pairs],
            padding=True,
            truncation=True,
            max_length=MAX_TOKENS,
            return_tensors="pt",
        )
        with torch.autocast("cpu", torch.bfloat16, enabled=self.half):
            return self.network(**tokens.to(self.device)).logits.float()


def _sentence(step: str | None) -> str:
    """`attach-dump_bed` as words. Without its brackets, no name can pass for `[SEP]`."""
    return "start" if step is None else re.sub(r"[\W_]+", " ", step)
