"""Finding the unit and reading its places, for each second of a rendered build that was not taught."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
import torch

from benchmarks.harness import THREADS, cost, data_folder, race, show_ratio
from benchmarks.models import gearbox_bundle
from prego_edge.bundle import Bundle
from prego_edge.vision.inference.recognizer import InferenceSettings, load_recognizer
from prego_edge.vision.parts import open_tracker
from prego_edge.vision.unit.spec import read_units
from prego_edge.vision.video import read_frames
from prego_export.networks.dinov2 import DinoV2
from prego_export.networks.resnet import ResNet
from prego_export.networks.unit import PlaceReader, UnitFinder
from prego_export.parts.fit import POINTS
from prego_export.parts.unit import SAMPLING
from tests.support.clips import ffmpeg

BASELINE_FRAMES = 20  # The baselines do the same for every frame, so a few suffice.
HD = "-vf fps=30,scale=1920:1080,noise=alls=4:allf=t -c:v libx264 -preset veryfast -bf 0 -g 60 -b:v 12M"


def measure():
    torch.set_num_threads(THREADS)
    bundle, video = Bundle.open(gearbox_bundle()), data_folder("rendered/gearbox/test") / "t01.mp4"
    (unit,), frames = read_units(bundle), list(read_frames(video, SAMPLING))
    tracker = open_tracker(load_recognizer(bundle, InferenceSettings(backend="cpu", threads=THREADS)), [unit])

    def product():
        tracker.reset()
        for frame in frames:
            tracker.see(frame)

    # Each baseline gets its pictures ready cut, and fits no pose.
    pictures = [np.zeros((1, *each.input_shape), np.uint8) for each in (unit.finder, unit.reader)]
    baselines = {
        "the same networks in PyTorch": (eager(unit, pictures), BASELINE_FRAMES, 15),
        "stock ONNX Runtime in FP32": (stock(bundle, pictures), BASELINE_FRAMES, 6),
        "DINOv2-base on one 336-pixel crop": (dinov2_base(), 2, 50),
    }
    turns = {name: partial(repeat, work, count) for name, (work, count, _) in baselines.items()}
    seconds = race({"product": product, **turns})
    ours = [each * SAMPLING.rate / len(frames) for each in seconds["product"]]
    for name, (_, count, target) in baselines.items():
        theirs = [each * SAMPLING.rate / count for each in seconds[name]]
        show_ratio(f"A second of video, against {name} on every sampled frame", ours, theirs, target)
    replay_beside_decoding(bundle.path, video)


def replay_beside_decoding(bundle, video):
    with tempfile.TemporaryDirectory() as folder:
        ffmpeg("-i", video, *HD.split(), large := Path(folder, "1080p.mp4"))
        contenders = {
            "replay": partial(cost, "prego_edge", "replay", bundle, large),
            "decode": partial(ffmpeg, "-threads", THREADS + 1, "-i", large, "-f", "null", "-"),
        }
        times = race(contenders, rounds=3, warm_up=False)
    work = "replay with parts against ffmpeg's decoding alone: 1080p at 30 fps and 12 Mbit/s"
    show_ratio(work, times["replay"], times["decode"], 1 / 1.75)


def repeat(work, count):
    with torch.inference_mode():
        for _ in range(count):
            work()


def eager(unit, pictures):
    """Untrained, which takes the same time."""
    resnet, points = ResNet([2, 2], bottleneck=False), torch.zeros(len(unit.places), POINTS, 2)
    networks = UnitFinder(resnet).eval(), PlaceReader(resnet, points, torch.zeros(1, 200, 2)).eval()
    pairs = list(zip(networks, map(torch.from_numpy, pictures), strict=True))
    return lambda: [network(picture, network.initial_state()) for network, picture in pairs]


def stock(bundle, pictures):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    files = [bundle.file(f"unit-1.{name}.fp32.onnx") for name in ("finder", "reader")]
    sessions = [onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"]) for file in files]
    pairs, state = list(zip(sessions, pictures, strict=True)), np.zeros((1, 1), np.float32)
    return lambda: [session.run(None, {"frame": picture, "state": state}) for session, picture in pairs]


def dinov2_base():
    return partial(DinoV2(768, 12, 1 + 24 * 24).eval(), torch.rand(1, 3, 336, 336))
