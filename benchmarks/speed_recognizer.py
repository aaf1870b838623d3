"""From a frame to step probabilities: the product beside PyTorch and stock ONNX Runtime."""

import subprocess
import sys

import numpy as np
import onnxruntime
import torch

from benchmarks.harness import THREADS, data_folder, race, show_limit, show_ratio
from benchmarks.models import handwash_bundle
from benchmarks.recognizer_paper import labelled_frames, paper_recognizer
from prego_edge.bundle import Bundle
from prego_edge.vision.inference.recognizer import InferenceSettings, load_recognizer
from prego_export.networks.layers import to_images

FRAMES = 30
# The default recognizer is given this many times the frames, so that its turn is long enough to time.
REPEATS = 10
LOAD = """
import re, sys, time
from pathlib import Path
import onnxruntime
from prego_edge.bundle import Bundle
from prego_edge.vision.inference.recognizer import InferenceSettings, load_recognizer
def resident():
    return int(re.search(r"VmRSS:\\s*(\\d+)", Path("/proc/self/status").read_text())[1]) / 1024
memory, began = resident(), time.perf_counter()
recognizer = load_recognizer(Bundle.open(Path(sys.argv[1])), InferenceSettings(backend="cpu"))
print(time.perf_counter() - began, resident() - memory)
"""


def measure() -> None:
    torch.set_num_threads(THREADS)
    settings = InferenceSettings(backend="cpu", threads=THREADS)
    network, bundle = paper_recognizer()
    same, default = (load_recognizer(each, settings) for each in (bundle, Bundle.open(handwash_bundle())))
    # Neither was trained on this run, which is at another sink.
    unseen = data_folder("handwash/incomplete")
    large, small = (labelled_frames(unseen, recognizer.spec) for recognizer in (same, default))
    contenders = {
        "PyTorch": (eager(network), large),
        "ONNX Runtime": (stock(bundle.file("recognizer.fp32.onnx")), large),
        "same": (product(same), large),
        "default": (product(default), small),
    }
    accuracy = {name: np.mean(run(frames) == labels) for name, (run, (frames, labels)) in contenders.items()}
    turns = {
        name: lambda run=run, frames=frames[: FRAMES * (REPEATS if name == "default" else 1)]: run(frames)
        for name, (run, (frames, _)) in contenders.items()
    }
    seconds = race(turns, rounds=7, per=FRAMES)
    seconds["default"] = [each / REPEATS for each in seconds["default"]]

    ours = f"ResNet-50 with the paper's MiniROAD ({same.status().precision})"
    show_ratio(f"{ours}, against PyTorch eager", seconds["same"], seconds["PyTorch"], 5)
    show_ratio(f"{ours}, against stock ONNX Runtime in FP32", seconds["same"], seconds["ONNX Runtime"], 2.5)
    ours = f"The default recognizer ({default.status().precision})"
    show_ratio(f"{ours}, against that PyTorch", seconds["default"], seconds["PyTorch"], 25)
    print("Frames right on run 009:", ", ".join(f"{name} {share:.1%}" for name, share in accuracy.items()))
    loads = [cold_load(handwash_bundle()) for _ in range(3)]
    show_limit("Verifying and loading the default recognizer", [load[0] for load in loads], "s", 1)
    show_limit("The memory that it adds", [load[1] for load in loads], "MiB", 50)


def eager(network):
    @torch.inference_mode()
    def run(frames):
        head, state, classes = network.head, None, []
        for frame in frames:
            features = network.backbone(to_images(torch.from_numpy(frame)[None]))
            hidden, state = head.gru(head.embed(features)[None], state)
            classes.append(head.classify(hidden.relu()).softmax(dim=-1).argmax().item())
        return np.array(classes)

    return run


def stock(model):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])

    def run(frames):
        state, classes = np.zeros(session.get_inputs()[1].shape, np.float32), []
        for frame in frames:
            answer, state = session.run(
                ["probabilities", "next_state"], {"frame": frame[None], "state": state}
            )
            classes.append(answer.argmax())
        return np.array(classes)

    return run


def product(recognizer):
    def run(frames):
        recognizer.reset()
        return np.array([recognizer.recognize(frame).probabilities.argmax() for frame in frames])

    return run


def cold_load(bundle):
    done = subprocess.run([sys.executable, "-c", LOAD, bundle], capture_output=True, text=True, check=True)
    return [float(figure) for figure in done.stdout.split()]
