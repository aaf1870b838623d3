"""The paper's recognizer as a baseline: its MiniROAD on frozen ResNet-50 features of the hand-wash runs."""

import numpy as np
import torch

from benchmarks.harness import data_folder
from benchmarks.models import BUILT
from prego_edge.bundle import Bundle, writing_bundle
from prego_edge.vision.frames import Sampling
from prego_edge.vision.inference.recognizer import RecognizerSpec
from prego_edge.vision.inference.spec import SPEC
from prego_edge.vision.video import read_frames
from prego_export.labels import read_recordings
from prego_export.networks.backbones import make_backbone
from prego_export.networks.heads import make_head
from prego_export.networks.imported import ImportedNetwork
from prego_export.networks.layers import to_images
from prego_export.onnx.compare import Samples
from prego_export.onnx.export import export_recognizer
from prego_export.progress import track
from prego_export.training.footage import labels_at

FOLDER = BUILT / "resnet50-miniroad"
SAMPLING = Sampling(1, 224, 224)
UPDATES, BATCH, WINDOW = 150, 16, 8


def labelled_frames(folder, spec):
    frames, labels = [], []
    for recording in read_recordings(folder, warn=lambda _: None):
        sampled = list(read_frames(recording.video, spec.sampling))
        frames += [frame.image for frame in sampled]
        labels += labels_at(np.array([frame.at for frame in sampled]), recording, spec.steps).tolist()
    return np.stack(frames), np.array(labels)


def paper_recognizer():
    """The PyTorch network and the bundle that was exported from it, made on first use."""
    if not FOLDER.exists():
        _train_and_export()
    bundle = Bundle.open(FOLDER)
    network = _untrained(bundle.read(SPEC, RecognizerSpec))
    network.head.load_state_dict(torch.load(bundle.file("head.pth"), weights_only=True))
    return network, bundle


def _untrained(spec):
    torch.manual_seed(0)
    head = make_head("miniroad", 2048, len(spec.steps) + 1, "paper")
    return ImportedNetwork(make_backbone("resnet50"), head).eval().to(memory_format=torch.channels_last)


def _train_and_export():
    runs = data_folder("handwash/runs")
    steps = read_recordings(runs)[0].run.names
    spec = RecognizerSpec(steps=steps, sampling=SAMPLING, architecture="resnet50 + miniroad (paper)")
    network, (frames, labels) = _untrained(spec), labelled_frames(runs, spec)
    with torch.no_grad():
        batches = track(torch.from_numpy(frames).split(4), "ResNet-50 features")
        features = torch.cat([network.backbone(to_images(batch)) for batch in batches])
    optimizer = torch.optim.AdamW(network.head.train().parameters(), 3e-4, weight_decay=0.05, fused=True)
    for _ in track(range(UPDATES), "Training MiniROAD"):
        places = torch.randint(len(features) - WINDOW, (BATCH, 1)) + torch.arange(WINDOW)
        logits = network.head(features[places]).transpose(1, 2)
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(logits, torch.from_numpy(labels)[places]).backward()
        optimizer.step()
    with writing_bundle(FOLDER) as draft:
        torch.save(network.head.state_dict(), draft / "head.pth")
        export_recognizer(network, draft, spec, Samples(frames, labels), trial=True)
