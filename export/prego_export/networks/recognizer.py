"""The network that `teach` trains: a backbone, a classifier of each frame alone, and a temporal head."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from prego_export.networks.heads import Head
from prego_export.networks.layers import to_images
from prego_export.networks.resnet import ResNet

PEAK_SCALE = 0.3  # brings the peaks of ImageNet features to about the size of their means


class PeakPooled(nn.Module):
    """A ResNet that keeps each feature's peak. A mean would dilute the hands with the bench around them."""

    def __init__(self, resnet: ResNet) -> None:
        super().__init__()
        self.stages = resnet.stages

    def forward(self, images: Tensor) -> Tensor:
        return self.stages(images).float().amax(dim=(2, 3)) * PEAK_SCALE


class Network(nn.Module):
    """Its classes are idle and the steps. `frame_classifier` has one more, the last: no work in the picture.

    The head only corrects that classifier, so it need not learn the steps a second time.
    Novelty is [distance from the nearest class, probability that the work is not in the picture].
    """

    centres: Tensor
    spacing: Tensor

    def __init__(self, backbone: nn.Module | None, width: int, head: Head, classes: int) -> None:
        super().__init__()
        self.takes_pictures = backbone is not None
        if isinstance(backbone, ResNet):
            self.encode: nn.Module = PeakPooled(backbone)
        else:
            frozen = (backbone or nn.Identity()).requires_grad_(False)
            self.encode = nn.Sequential(frozen, nn.BatchNorm1d(width, affine=False))
        self.frame_classifier = nn.Linear(width, classes + 1)
        self.head = head
        for layer in (self.frame_classifier, head.classify):
            nn.init.zeros_(layer.weight)
            nn.init.zeros_(layer.bias)
        self.register_buffer("centres", torch.zeros(classes, width))
        self.register_buffer("spacing", torch.ones(1))

    def initial_state(self) -> Tensor:
        return self.head.initial_state()

    def forward(self, frame: Tensor, state: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        features = self.encode(to_images(frame) if self.takes_pictures else frame)
        alone = self.frame_classifier(features)
        correction, state = self.head.step(features, state)
        probabilities = (alone[:, :-1] + correction).softmax(dim=1)
        novelty = torch.cat([self.distance(features), alone.softmax(dim=1)[:, -1:]], dim=1)
        return probabilities, novelty, state

    def distance(self, features: Tensor) -> Tensor:
        """The cosine distance [N, 1] from the nearest class, in units of that between classes."""
        return (1 - (normalize(features) @ self.centres.T).amax(dim=1, keepdim=True)) / self.spacing
