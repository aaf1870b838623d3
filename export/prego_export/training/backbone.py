"""The first stage of a fit: what each step looks like, from single frames in no order."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from prego_edge.core.segmenter import IDLE
from prego_export.networks.recognizer import Network, PeakPooled
from prego_export.training.augment import elsewhere, graft, occlude, vary
from prego_export.training.loop import SMOOTHING, as_input, draw, encode, optimize, soft_targets
from prego_export.training.training_set import TrainingSet

BATCH = 32
ELSEWHERE = 2  # made-up pictures in each batch that do not show the work
GRAFTS = 4  # and those that show no known step
MIRROR_FROM = 0.4  # of the first fit
# Edges and colours need no teaching, and these stages take a third of the time to train.
FROZEN_STAGES = 2
BACKBONE_RATE = 2e-3
CLASSIFIER_RATE = 3e-3


def fit_backbone(network: Network, training: TrainingSet) -> None:
    footage, updates, random = training.footage, training.updates, training.random
    drawn = np.array(draw(training.stretches, updates * BATCH, random)).reshape(updates, BATCH)
    if training.glances:
        drawn[:, BATCH // 2] = draw(training.glances, updates, random)
    targets = soft_targets(training.stretches, footage.classes + 1).to(network.centres.device)
    targets[-1], targets[-1, -1] = 0, 1

    def loss(update: int) -> Tensor:
        labels = [each.label for each in drawn[update]]
        indexes = [each.indexes[random.integers(len(each.indexes))] for each in drawn[update]]
        inputs, wanted = as_input(footage.take(indexes), network), targets[labels]
        if network.takes_pictures:
            if update >= MIRROR_FROM * updates and not training.mirror.is_decided:
                training.mirror.decide(network, footage, training.stretches)
            inputs = training.mirror.flip_some(inputs, labels, random)
            _add_outliers(inputs, wanted, targets)
            # A strange thing in an idle picture is no occlusion: it is what an unknown action looks like.
            inputs = occlude(vary(inputs), spared=wanted[:, IDLE] > 0.5)
        return cross_entropy(network.frame_classifier(encode(network, inputs)), wanted)

    if isinstance(network.encode, PeakPooled):
        network.encode.stages[:FROZEN_STAGES].requires_grad_(False)
    groups = [
        {"params": [each for each in network.encode.parameters() if each.requires_grad], "lr": BACKBONE_RATE},
        {"params": list(network.frame_classifier.parameters()), "lr": CLASSIFIER_RATE},
    ]
    network.train()
    optimize(groups, loss, updates, "Learning how the steps look")
    network.eval()


def _add_outliers(images: Tensor, wanted: Tensor, targets: Tensor) -> None:
    """Turn the first images into what no correct run shows, so that the network learns to be unsure."""
    away, grafts = slice(ELSEWHERE), slice(ELSEWHERE, ELSEWHERE + GRAFTS)
    images[away], wanted[away] = elsewhere(images[away]), targets[-1]
    donors = slice(BATCH - GRAFTS, BATCH)
    # Half of an idle picture leaves the other half's step as it was, so only two different steps will do.
    own, other = wanted[grafts].argmax(dim=1), wanted[donors].argmax(dim=1)
    is_new = (own != other) & (own != IDLE) & (other != IDLE)
    images[grafts] = torch.where(
        is_new.view(-1, 1, 1, 1), graft(images[grafts], images[donors]), images[grafts]
    )
    wanted[grafts] = torch.where(is_new.view(-1, 1), targets[:-1].amin(dim=0) / SMOOTHING, wanted[grafts])
