"""A bundle from a head that was trained elsewhere, the backbone that it was trained on, and a procedure."""

from dataclasses import dataclass
from pathlib import Path

import torch
from torch import nn

from prego_edge.bundle import Bundle, writing_bundle
from prego_edge.bundle.rules import bundle_runs
from prego_edge.bundle.runfile import read_runs
from prego_edge.core.runs import Run
from prego_edge.errors import PregoError
from prego_edge.vision.features import open_features
from prego_edge.vision.frames import Sampling
from prego_edge.vision.inference.spec import RecognizerSpec
from prego_export.checkpoints.inputs import read_classes, read_samples, sample_files
from prego_export.checkpoints.layouts import read_head
from prego_export.networks.backbones import make_backbone
from prego_export.networks.heads import Head
from prego_export.networks.imported import ImportedNetwork
from prego_export.networks.miniroad import MiniRoad
from prego_export.networks.oadtr import MASKED
from prego_export.onnx.export import export_recognizer
from prego_export.procedure import write_procedure
from prego_export.progress import console, warning

FEATURES = "features"
USUAL_SIZE = (224, 224)


@dataclass(frozen=True)
class Origin:
    """What the user knows about a checkpoint."""

    checkpoint: Path
    backbone: str  # or FEATURES, where it runs elsewhere
    classes: Path
    rate: float
    size: tuple[int, int] | None = None
    heads: int | None = None
    decoder_heads: int | None = None


def import_checkpoint(origin: Origin, procedure: Path, samples: Path, output: Path) -> None:
    """`procedure` is a file of correct runs, or a bundle whose runs and stated rules are taken over."""
    head = read_head(origin.checkpoint, origin.heads, origin.decoder_heads)
    classes = read_classes(origin.classes, head.classify.out_features)
    steps = tuple(filter(None, classes))
    head.classify = _idle_first(head.classify, classes)
    runs = _runs(procedure, steps, origin)
    if origin.backbone == FEATURES:
        backbone, width = None, open_features(sample_files(samples, features=True)[0]).shape[1]
        sampling = Sampling(origin.rate, width, 1)
    else:
        backbone = make_backbone(origin.backbone)
        width = backbone.width
        sampling = Sampling(origin.rate, *(origin.size or getattr(backbone, "size", None) or USUAL_SIZE))
    _fit_to_features(head, width, origin)
    kind = "miniroad" if isinstance(head, MiniRoad) else "oadtr-decoder" if head.decoder else "oadtr"
    spec = RecognizerSpec(
        steps=steps,
        sampling=sampling,
        input="features" if backbone is None else "video",
        architecture=f"{Path(origin.backbone).name} + {kind} ({origin.checkpoint.name})",
    )
    with writing_bundle(
        output, inputs=[origin.checkpoint, Path(origin.backbone), procedure, samples]
    ) as draft:
        previous = procedure if procedure.is_dir() else output
        rules = write_procedure(draft, runs, previous=previous, recognized_steps=steps)
        spec = export_recognizer(ImportedNetwork(backbone, head), draft, spec, read_samples(samples, spec))
    if (accuracy := spec.variants[0].accuracy) is not None:
        console.print(
            f"It gets {accuracy:.1%} of those frames right. Far less than in training means other features."
        )
    console.print(f"Wrote {output}, revision {rules.revision}.")


def _runs(procedure: Path, steps: tuple[str, ...], origin: Origin) -> list[Run]:
    runs = bundle_runs(Bundle.open(procedure)) if procedure.is_dir() else read_runs(procedure)
    if unknown := sorted({name for run in runs for name in run.names} - set(steps)):
        raise PregoError(f"{procedure}: its step '{unknown[0]}' is none of the classes in {origin.classes}")
    return runs


def _idle_first(classify: nn.Linear, classes: list[str | None]) -> nn.Linear:
    """The classifier with idle as class 0. Where it has no such class, it gains one that never wins."""
    weight = torch.cat([classify.weight, torch.zeros(1, classify.in_features)])
    bias = torch.cat([classify.bias, torch.tensor([MASKED])])
    order = [[*classes, None].index(None), *(index for index, step in enumerate(classes) if step)]
    reordered = nn.Linear(classify.in_features, len(order))
    reordered.load_state_dict({"weight": weight[order], "bias": bias[order]})
    return reordered


def _fit_to_features(head: Head, width: int, origin: Origin) -> None:
    """The paper's code appends as many flow features as it has RGB ones, and sets them all to zero."""
    layer = next(module for module in head.embed.modules() if isinstance(module, nn.Linear))
    if layer.in_features == 2 * width:
        layer.weight = nn.Parameter(layer.weight[:, :width].detach().clone())
        layer.in_features = width
        warning(
            f"{origin.checkpoint}: the second half of its {2 * width} inputs is taken for zeroed flow "
            "features and left out; that is wrong for a head that was trained on real flow"
        )
    if layer.in_features != width:
        source = "the samples have" if origin.backbone == FEATURES else f"{origin.backbone} gives"
        raise PregoError(
            f"{origin.checkpoint}: takes {layer.in_features} features a frame, but {source} {width}; "
            "a head works only on the features that it was trained on"
        )
