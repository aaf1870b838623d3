"""The paper's Table 5 and its OadTR mistake detector, on the hand-wash runs, each left out in turn.

python -m benchmarks.oadtr [time] [accuracy] [mistakes]
"""

import statistics
import sys
from collections import defaultdict
from functools import cache, partial
from itertools import islice, product

import numpy as np
import torch

from benchmarks.harness import data_folder, machine, race
from prego_edge.core.graph.rules import learn
from prego_edge.core.runs import Run
from prego_edge.vision.frames import Sampling
from prego_edge.vision.video import read_frames
from prego_export.evaluation import judge, score, trivial_rules
from prego_export.labels.folder import read_recordings
from prego_export.networks.backbones import make_backbone
from prego_export.networks.heads import make_head
from prego_export.networks.layers import to_images
from prego_export.paper.baselines import PairAnticipator, transitions
from prego_export.paper.benchmark import ending_in_mistake
from prego_export.paper.oadtr import EncoderAgainstDecoder, Footage, mean_average_precision, train
from prego_export.splice import splices

KINDS = ("oadtr-decoder", "oadtr")
WINDOWS = (64, 128, 256, 512, 768)  # frames at 30 a second
STRIDE = 8  # only every eighth frame is read, so a window keeps its duration at an eighth of the tokens
SAMPLING = Sampling(30 / STRIDE, 192, 128)
BATCHES = 150
PAPER_FEATURES, PAPER_CLASSES = 2048, 86


def size_and_time():
    print(f"At the paper's size, in PyTorch on {machine()}")
    for kind in KINDS:
        for window in WINDOWS:
            network = make_head(kind, PAPER_FEATURES, PAPER_CLASSES, "paper", window).eval()
            one_window = partial(network, torch.randn(1, window, PAPER_FEATURES), last=1)
            with torch.no_grad():
                seconds = statistics.median(race({kind: one_window})[kind])
            millions = sum(weights.numel() for weights in network.parameters()) / 1e6
            print(f"{kind}, window {window}: {millions:.1f} M weights, {1000 * seconds:.0f} ms", flush=True)


def accuracy():
    for kind, window in product(KINDS, WINDOWS):
        each = []
        for run, _, known, unseen in folds():
            network = trained(kind, window, known, 1 + len(run.steps))
            with torch.no_grad():
                probabilities = network(unseen.features[None])[0].softmax(1)
            each.append(100 * mean_average_precision(probabilities, unseen.labels))
        spread = f"{min(each):.0f} to {max(each):.0f}"
        print(f"{kind}, window {window}: mAP {statistics.mean(each):.1f} ({spread})", flush=True)


def mistakes():
    verdicts = defaultdict(list)
    for run, others, known, unseen in folds():
        network = trained("oadtr-decoder", WINDOWS[0], known, 1 + len(run.steps))
        for system, results in judge_splices(network, unseen, run.names, learn(others)):
            verdicts[system] += results
    for system, results in verdicts.items():
        steps = score(results).steps
        figures = ("precision", "recall", "f1", "macro_f1", "correct_flagged")
        shares = ", ".join(f"{figure} {100 * getattr(steps, figure):.1f}" for figure in figures)
        print(f"{system}, {len(results)} runs: {shares}")


@cache
def folds():
    """For each run: itself, the others, their footage, and its own."""
    recordings = read_recordings(data_folder("handwash/runs"))
    runs = [recording.run for recording in recordings]
    backbone = make_backbone("resnet18").eval()
    footage = [frozen_features(backbone, recording, runs[0].names) for recording in recordings]
    return [
        (
            run,
            runs[:place] + runs[place + 1 :],
            *standardized(footage[:place] + footage[place + 1 :], footage[place]),
        )
        for place, run in enumerate(runs)
    ]


@torch.no_grad()
def frozen_features(backbone, recording, steps):
    frames, features, times = read_frames(recording.video, SAMPLING), [], []
    while batch := list(islice(frames, 16)):
        features.append(backbone(to_images(torch.from_numpy(np.stack([frame.image for frame in batch])))))
        times += [frame.at for frame in batch]
    at, labels = torch.tensor(times), torch.zeros(len(times), dtype=torch.long)
    for step in recording.run.steps:
        labels[(step.start <= at) & (at < step.end)] = 1 + steps.index(step.step)
    return Footage(torch.cat(features), labels)


def standardized(known, unseen):
    deviation, mean = torch.std_mean(torch.cat([run.features for run in known]), dim=0)
    scaled = [Footage((run.features - mean) / (deviation + 1e-3), run.labels) for run in [*known, unseen]]
    return scaled[:-1], scaled[-1]


def trained(kind, window, footage, classes):
    torch.manual_seed(0)
    network = make_head(kind, footage[0].features.shape[1], classes, "small", window // STRIDE)
    train(network, footage, BATCHES)
    return network


def judge_splices(network, footage, steps, rules):
    """As on the paper's benchmarks, a video ends with its first wrong step, and the last step seen is it."""
    # Cut there, a swap looks like a skip. Leaving out the last step gives no wrong step to flag.
    departing = [splice for splice in splices(len(steps)) if splice.first_wrong < len(splice.order)]
    for shown in sorted({splice.order[: splice.first_wrong + 1] for splice in departing}):
        features = torch.cat([footage.features[footage.labels == 1 + step] for step in shown])
        for lead in (1, network.shape.decoder.future_frames):
            video = EncoderAgainstDecoder(network, features, steps, SAMPLING.rate, lead)
            seen = [Run(str(shown), ending_in_mistake(video.seen, "spliced"))]
            yield f"encoder against decoder, {lead / SAMPLING.rate:.1f} s ahead", judge(rules, seen, video)
        by_graph = judge(rules, seen)
        yield "monitor", by_graph
        yield "one-step memory", judge(rules, seen, PairAnticipator(transitions(rules.runs)))
        yield "flag every step", trivial_rules(rules, by_graph)["every step"]


if __name__ == "__main__":
    parts = {"time": size_and_time, "accuracy": accuracy, "mistakes": mistakes}
    for part in sys.argv[1:] or parts:
        parts[part]()
