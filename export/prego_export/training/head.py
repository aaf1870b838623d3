"""The second stage of a fit: the temporal head, on sequences that hold no order to learn.

A sequence is clips of classes drawn at random, so what came before says nothing about what comes next.
Half of the joins are cross-fades and many lie inside a step, so a cut says nothing either.
"""

from collections.abc import Sequence
from concurrent.futures import wait
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize

from prego_export.networks.heads import Head
from prego_export.networks.oadtr import OadTr
from prego_export.networks.recognizer import Network
from prego_export.networks.threads import cores, worker_threads
from prego_export.progress import track
from prego_export.training.augment import vary
from prego_export.training.footage import Stretch
from prego_export.training.loop import as_input, draw, encode, soft_targets
from prego_export.training.optimize import Objective, optimize
from prego_export.training.training_set import TrainingSet

LEAST_SPACING = 0.05
CLIP = 16  # frames
SEQUENCE = 64
BATCH = 16
LONGEST_FADE = 6
SAME_CLASS = 0.4  # the share of joins that lie inside a step
LEARNING_RATE = 0.25  # over the size of the head's last layer
ATTENDED_FRAMES = 1024  # OadTR reads a whole window for each frame that it is scored on


@dataclass(frozen=True)
class Clip:
    features: np.ndarray
    label: int


def fit_head(network: Network, training: TrainingSet) -> None:
    clips = _encode_clips(network, training, count=int(training.updates / training.pace) // 4)
    _fit_centres(network, clips)
    targets = soft_targets(training.stretches, training.footage.classes)
    fit_on_clips(network, clips, targets, max(60, training.updates // 4), training.random)


def _encode_clips(network: Network, training: TrainingSet, count: int) -> list[Clip]:
    """Short clips from inside the steps, each in a light and from a viewpoint of its own."""

    def cut(stretch: Stretch) -> Tensor:
        first = training.random.integers(max(1, len(stretch.indexes) - CLIP + 1))
        # One batch size throughout: each new one costs the convolutions a fresh plan.
        inputs = as_input(
            training.footage.take(np.resize(stretch.indexes[first : first + CLIP], CLIP)), network
        )
        if network.takes_pictures:
            inputs = training.mirror.flip_some(inputs, [stretch.label], training.random)
            inputs = vary(inputs, training.footage.aspect, as_clip=True)
        return inputs

    @torch.no_grad()
    def encoded(inputs: Tensor, stretch: Stretch) -> Clip:
        return Clip(encode(network.encode, inputs)[: len(stretch.indexes)].cpu().numpy(), stretch.label)

    one_of_each = list({stretch.label: stretch for stretch in training.stretches}.values())
    stretches = one_of_each + draw(training.stretches, count, training.random)
    clips, workers = [], cores()
    with worker_threads(workers) as pool:
        for stretch in track(stretches, "Encoding clips"):
            clips.append(pool.submit(encoded, cut(stretch), stretch))
            wait(clips[-2 * workers :][:1])  # so that only a few are cut ahead
        return [clip.result() for clip in clips]


def _fit_centres(network: Network, clips: Sequence[Clip]) -> None:
    sums = torch.zeros_like(network.centres, device="cpu")
    for clip in clips:
        sums[clip.label] += normalize(torch.from_numpy(clip.features)).sum(dim=0)
    network.centres.copy_(normalize(sums))
    gaps = torch.pdist(normalize(sums[sums.any(dim=1)])).square() / 2
    network.spacing.fill_(max(LEAST_SPACING, float(gaps.median())) if len(gaps) else 1)


def fit_on_clips(
    network: Network, clips: Sequence[Clip], targets: Tensor, updates: int, random: np.random.Generator
) -> None:
    by_class: dict[int, list[Clip]] = {}
    for clip in clips:
        by_class.setdefault(clip.label, []).append(clip)
    groups, head, device = list(by_class.values()), network.head, network.centres.device

    def batch(_: int) -> tuple[Tensor, Tensor]:
        rows, labels = zip(*(shuffled_sequence(groups, random) for _ in range(BATCH)), strict=True)
        return torch.from_numpy(np.stack(rows)).to(device), targets[torch.from_numpy(np.stack(labels))].to(
            device
        )

    def loss(head: Head, features: Tensor, wanted: Tensor) -> Tensor:
        alone = network.frame_classifier(features)[..., :-1].detach()
        if isinstance(head, OadTr):
            scored = min(SEQUENCE, max(1, ATTENDED_FRAMES // BATCH // head.shape.window))
            logits, wanted = alone[:, -scored:] + head(features, last=scored), wanted[:, -scored:]
        else:
            logits = alone + head(features)
        return cross_entropy(logits.flatten(0, 1), wanted.flatten(0, 1))

    rates = {LEARNING_RATE / head.classify.in_features: list(head.parameters())}
    optimize(Objective(head, rates, batch, loss), updates, "Learning how the steps move")


def shuffled_sequence(
    groups: Sequence[Sequence[Clip]], random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Features [SEQUENCE, width] and their classes. `groups` holds the clips of each class."""
    features = np.zeros((SEQUENCE + CLIP, groups[0][0].features.shape[1]), np.float32)
    labels = np.zeros(SEQUENCE + CLIP, np.int64)

    def below(limit: int) -> int:
        return int(random.integers(limit))

    end, group = 0, groups[below(len(groups))]
    while end < SEQUENCE:
        if random.random() > SAME_CLASS:
            group = groups[below(len(groups))]
        clip = group[below(len(group))]
        rows = clip.features[below(len(clip.features) // 2 + 1) :]
        fade = min(end, len(rows) // 2, below(2) * (1 + below(LONGEST_FADE)))
        start, end = end - fade, end - fade + len(rows)
        share = np.minimum(1, np.arange(1, len(rows) + 1) / (fade + 1))
        features[start:end] += share[:, None] * (rows - features[start:end])
        labels[start + fade // 2 : end] = clip.label
    return features[:SEQUENCE], labels[:SEQUENCE]
