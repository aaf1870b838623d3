"""OadTR as the paper trains it, and as a mistake detector: its encoder against its decoder."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, pad

from prego_edge.core.anticipation import Forecast, Situation
from prego_edge.core.observations import StepSeen
from prego_edge.core.segmenter import IDLE, Segmenter, even_holds
from prego_export.networks.oadtr import OadTr

BATCH = 16
LEARNING_RATE = 2e-3
FUTURE_WEIGHT = 0.5  # of the decoder's loss, as in the authors' code
NO_LABEL = -100  # what cross_entropy ignores


@dataclass(frozen=True)
class Footage:
    features: Tensor  # [frames, width]
    labels: Tensor  # [frames]: idle, then each step


def train(network: OadTr, runs: Sequence[Footage], batches: int) -> None:
    """On windows of the runs as they were filmed, so that the decoder learns what follows what."""
    window, decoder = network.shape.window, network.shape.decoder
    ahead = decoder.future_frames if decoder else 0
    windows = [each for run in runs for each in pad(run.features, (0, 0, window - 1, 0)).unfold(0, window, 1)]
    labels = torch.cat([pad(run.labels, (0, ahead), value=NO_LABEL).unfold(0, 1 + ahead, 1) for run in runs])
    optimizer = torch.optim.AdamW(network.parameters(), LEARNING_RATE)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, LEARNING_RATE, total_steps=batches)
    network.train()
    for chosen in torch.randint(len(windows), (batches, BATCH)):
        features = torch.stack([windows[index].T for index in chosen.tolist()])
        _loss(network, features, labels[chosen]).backward()
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
    network.eval()


def _loss(network: OadTr, features: Tensor, labels: Tensor) -> Tensor:
    if not network.decoder:
        return cross_entropy(network(features, last=1)[:, 0], labels[:, 0])
    now, future = network.anticipate(features, last=1)
    future_loss = cross_entropy(future.flatten(0, 2), labels[:, 1:].flatten())
    return cross_entropy(now[:, 0], labels[:, 0]) + FUTURE_WEIGHT * future_loss


class EncoderAgainstDecoder:
    """The steps that the encoder sees in one video, and an anticipator for them.

    It anticipates what the decoder, `lead` frames earlier, forecast for the frame that settled the step.
    """

    @torch.no_grad()
    def __init__(
        self, network: OadTr, features: Tensor, steps: Sequence[str], rate: float, lead: int
    ) -> None:
        now, future = network.anticipate(features[None])
        forecasts = future[0, :, lead - 1].argmax(1).tolist()
        segmenter = Segmenter(steps, rate, even_holds(len(steps)))
        self.seen: list[str] = []
        self._anticipated: list[frozenset[str]] = []
        for frame, probabilities in enumerate(now[0].softmax(1).numpy()):
            for observation in segmenter.see(probabilities, frame / rate):
                if isinstance(observation, StepSeen) and [observation.step] != self.seen[-1:]:
                    # Where nothing had been seen early enough to forecast from, there is no disagreement.
                    forecast = forecasts[frame - lead] if frame >= lead else 1 + steps.index(observation.step)
                    self.seen.append(observation.step)
                    self._anticipated.append(frozenset(() if forecast == IDLE else [steps[forecast - 1]]))

    def prepare(self, situation: Situation) -> None:
        """Every answer is known already."""

    def forecast(self, situation: Situation) -> Forecast:
        return Forecast({}, anticipated=self._anticipated[len(situation.steps)])


def mean_average_precision(probabilities: Tensor, labels: Tensor) -> float:
    """The paper's per-frame mAP, over the steps that occur."""
    precisions = []
    for step in labels[labels != IDLE].unique():
        hits = labels[probabilities[:, step].argsort(descending=True, stable=True)] == step
        precisions.append((hits.cumsum(0) / torch.arange(1, len(hits) + 1))[hits].mean())
    return float(torch.stack(precisions).mean())
