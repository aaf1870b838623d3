"""What is trained, on which runs and for how long. It follows from the runs and never from a clock."""

import math
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import torch

from prego_edge.core.runs import Run
from prego_edge.errors import PregoError
from prego_edge.vision.features import open_features
from prego_edge.vision.frames import Preview, Sampling
from prego_edge.vision.inference.spec import RecognizerSpec
from prego_edge.vision.video import read_frames
from prego_export.networks.backbones import make_backbone, with_kind
from prego_export.networks.heads import make_head
from prego_export.networks.recognizer import Network

RATE = 7.5  # frames a second: every 2nd, 4th or 8th frame of the usual cameras
PICTURE_SIZES = {"resnet18-lite": (192, 128)}
USUAL_PICTURE_SIZE = (224, 224)
MAX_EFFORT = 100


@dataclass(frozen=True)
class Options:
    backbone: str = "resnet18-lite"
    head: str = "miniroad"
    head_size: str = "small"
    feature_rate: float | None = None  # set where the runs are .npy files of features
    effort: float = 1.0
    alarm_budget: float | None = None
    seed: int = 0
    parts: bool = True
    fresh: bool = False  # whatever an earlier teaching has left


def design(steps: Sequence[str], first_run: Path, options: Options) -> tuple[Network, RecognizerSpec]:
    """An untrained network, and what it takes. Pictures and features are shaped like those in `first_run`."""
    torch.manual_seed(options.seed)
    architecture = f"{options.head} ({options.head_size})"
    if options.feature_rate:
        backbone, aspect, width = None, None, open_features(first_run).shape[1]
        sampling = Sampling(options.feature_rate, width, 1)
    else:
        name, aspect = with_kind(options.backbone), _aspect(first_run)
        backbone, kind = make_backbone(name), name.partition("=")[0]
        size = PICTURE_SIZES.get(kind, USUAL_PICTURE_SIZE)
        size = getattr(backbone, "size", None) or (size if aspect >= 1 else size[::-1])
        width, sampling = backbone.width, Sampling(RATE, *size)
        architecture = f"{Path(kind).name} + {architecture}"
    spec = RecognizerSpec(
        steps=tuple(steps),
        sampling=sampling,
        aspect=aspect,
        input="features" if options.feature_rate else "video",
        architecture=architecture,
    )
    head = make_head(options.head, width, len(steps) + 1, options.head_size)
    return Network(backbone, width, head, len(steps) + 1), spec


def _aspect(video: Path) -> float:
    with closing(read_frames(video, Preview(RATE, 1920, 1920))) as frames:
        height, width, _ = next(frames).image.shape
    return round(width / height, 3)


def count_updates(seconds: float, effort: float) -> int:
    """In step with the footage up to about nine minutes of it, and with its square root from there."""
    if not 0 < effort <= MAX_EFFORT:
        raise PregoError(f"--effort {effort:g}: give a factor above 0 and up to {MAX_EFFORT}, such as 2")
    return max(4, round(effort * max(200, min(2.2 * seconds, 50 * math.sqrt(seconds)))))


def choose_held_out(runs: Sequence[Run]) -> set[int]:
    """A fifth of each procedure's runs, from the last one back, but none that alone shows a step in it."""
    examples = Counter((run.procedure, step) for run in runs for step in set(run.names))
    wanted = {name: max(1, count // 5) for name, count in Counter(run.procedure for run in runs).items()}
    held_out: set[int] = set()
    for index, run in reversed(list(enumerate(runs))):
        shown = {(run.procedure, step) for step in run.names}
        if wanted[run.procedure] and all(examples[each] > 1 for each in shown):
            held_out.add(index)
            examples.subtract(shown)
            wanted[run.procedure] -= 1
    return held_out
