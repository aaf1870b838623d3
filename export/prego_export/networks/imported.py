"""The network around a head that was trained elsewhere."""

from torch import Tensor, nn

from prego_export.networks.heads import Head
from prego_export.networks.layers import to_images


class ImportedNetwork(nn.Module):
    """A backbone and a head as their authors joined them. It has no measure of novelty."""

    def __init__(self, backbone: nn.Module | None, head: Head) -> None:
        super().__init__()
        self.backbone = backbone
        self.head = head

    def initial_state(self) -> Tensor:
        return self.head.initial_state()

    def forward(self, frame: Tensor, state: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        features = frame if self.backbone is None else self.backbone(to_images(frame))
        logits, state = self.head.step(features, state)
        return logits.softmax(dim=1), logits[:, :0], state
