"""Earlier weights, carried into networks whose steps or places may have changed."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from prego_export.networks.recognizer import Network
from prego_export.networks.unit import PlaceReader

Weights = Mapping[str, Tensor]

SAME_PLACE = 2.5  # pixels from a point to the nearest of the other place's, on average
_BY_CLASS = (
    "frame_classifier.weight",
    "frame_classifier.bias",
    "head.classify.weight",
    "head.classify.bias",
    "centres",
)
_BY_PLACE = {"points": 0, "prototypes": 2, "sharpness": 0, "limits": 1}  # and the axis of the places


def carry_motion(network: Network, weights: Weights, earlier: Sequence[str], steps: Sequence[str]) -> None:
    """A class goes by its step's name. Idle comes first, and "not the work" last."""
    pairs = [
        (0, 0),
        *((row, earlier.index(step) + 1) for row, step in enumerate(steps, 1) if step in earlier),
    ]
    for name, own in network.state_dict().items():
        if name in _BY_CLASS:
            own.zero_()
            for row, source in pairs + [(-1, -1)] * name.startswith("frame_classifier"):
                own[row] = weights[name][source]
        elif own.shape == weights[name].shape:
            own.copy_(weights[name])


def carry_reader(reader: PlaceReader, weights: Weights) -> float:
    """A place goes by where it lies. Returns the share of the places that are new or have moved."""
    own = {name: each.cpu().clone() for name, each in reader.state_dict().items()}
    apart = torch.cdist(own["points"][:, None], weights["points"][None])
    apart = torch.maximum(apart.amin(dim=2).mean(dim=2), apart.amin(dim=3).mean(dim=2))
    gaps, nearest = apart.min(dim=1)
    kept = (gaps <= SAME_PLACE).nonzero()[:, 0]
    sources = nearest[kept]
    own["prototypes"].zero_()
    own["sharpness"][:], own["limits"][:] = (
        weights["sharpness"].mean(),
        weights["limits"].mean(dim=1, keepdim=True),
    )
    for name, earlier in weights.items():
        if name in _BY_PLACE:
            own[name].index_copy_(_BY_PLACE[name], kept, earlier.index_select(_BY_PLACE[name], sources))
        elif name.startswith("stray_classes."):
            own[name][:] = earlier[1:].mean(dim=0)
            own[name][0], own[name][kept + 1] = earlier[0], earlier[sources + 1]
        elif name == "stray_offsets":
            own[name] = earlier[
                ..., torch.cdist(own["free_points"][0], weights["free_points"][0]).argmin(dim=1)
            ]
        elif name != "free_points":
            own[name] = earlier
    reader.load_state_dict(own)
    return 1 - len(kept) / len(gaps)
