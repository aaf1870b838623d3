"""The first stage of a fit: what each step looks like, from single frames in no order."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from prego_edge.core.segmenter import IDLE
from prego_export.networks.recognizer import Network, PeakPooled
from prego_export.training.augment import elsewhere, graft, occlude, vary
from prego_export.training.loop import SMOOTHING, as_input, draw, encode, soft_targets
from prego_export.training.optimize import Objective, optimize
from prego_export.training.training_set import TrainingSet

BATCH = 32
# The pictures of each batch that are made into outliers.
ELSEWHERE = slice(0, 2)  # they do not show the work
GRAFTS, DONORS = slice(2, 6), slice(BATCH - 4, BATCH)  # they show no known step
TURNED = slice(6, 9)  # they are sideways or upside down
MIRROR_FROM = 0.4  # of the first fit
# Progressive resizing: a ResNet's first fit begins on smaller pictures, which take under half the time.
SMALL_UNTIL, SMALL_SCALE = 0.6, 2 / 3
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
    is_resnet = isinstance(network.encode, PeakPooled)
    small_updates = SMALL_UNTIL * updates if is_resnet and not training.mirror.is_decided else 0

    def scale(update: int) -> float:
        return SMALL_SCALE if update < small_updates else 1

    def batch(update: int) -> tuple[Tensor, Tensor]:
        labels = [each.label for each in drawn[update]]
        indexes = [each.indexes[random.integers(len(each.indexes))] for each in drawn[update]]
        inputs, wanted = as_input(footage.take(indexes), network, scale(update)), targets[labels]
        if network.takes_pictures:
            inputs = _augment(
                training.mirror.flip_some(inputs, labels, random), wanted, targets, footage.aspect
            )
        return inputs, wanted

    def decide_mirroring(update: int) -> None:
        if network.takes_pictures and update + 1 >= MIRROR_FROM * updates and not training.mirror.is_decided:
            training.mirror.decide(network, footage, training.stretches, scale(update))

    if isinstance(network.encode, PeakPooled):
        network.encode.stages[:FROZEN_STAGES].requires_grad_(False)
    rates = {
        training.pace * BACKBONE_RATE: [each for each in network.encode.parameters() if each.requires_grad],
        CLASSIFIER_RATE: list(network.frame_classifier.parameters()),
    }
    layers = nn.Sequential(network.encode, network.frame_classifier)
    optimize(Objective(layers, rates, batch, _loss), updates, "Learning how the steps look", decide_mirroring)
    network.eval()


def _loss(layers: nn.Sequential, inputs: Tensor, wanted: Tensor) -> Tensor:
    encoder, classifier = layers
    return cross_entropy(classifier(encode(encoder, inputs)), wanted)


def _augment(images: Tensor, wanted: Tensor, targets: Tensor, aspect: float) -> Tensor:
    """Vary the images, and make some into what no correct run shows. Their rows of `wanted` are changed."""
    images[ELSEWHERE] = elsewhere(images[ELSEWHERE], aspect)
    turns = torch.zeros(BATCH)
    turns[TURNED].random_(1, 4)
    wanted[ELSEWHERE] = wanted[TURNED] = targets[-1]

    # Half of an idle picture leaves the other half's step as it was, so only two different steps will do.
    own, other = wanted[GRAFTS].argmax(dim=1), wanted[DONORS].argmax(dim=1)
    is_new = (own != other) & (own != IDLE) & (other != IDLE)
    grafted = graft(images[GRAFTS], images[DONORS])
    images[GRAFTS] = torch.where(is_new.view(-1, 1, 1, 1), grafted, images[GRAFTS])
    wanted[GRAFTS] = torch.where(is_new.view(-1, 1), targets[:-1].amin(dim=0) / SMOOTHING, wanted[GRAFTS])

    # A strange thing in an idle picture is no occlusion: it is what an unknown action looks like.
    return occlude(vary(images, aspect, turns=turns), spared=wanted[:, IDLE] > 0.5)
