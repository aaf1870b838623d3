"""Time and peak memory of `prego-export recognizer`, on a minute or an hour of input."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
import torch

from benchmarks.harness import cost, machine
from prego_edge.bundle.runfile import write_runs
from prego_edge.core.runs import Run, RunStep
from prego_export.checkpoints.layouts import MINIROAD_KEYS, renamed
from prego_export.networks.heads import make_head

STEPS = [f"step-{number}" for number in range(1, 86)]


def features(folder, rows):
    path = folder / "samples.npy"
    with path.open("wb") as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": (rows, 2048)}
        np.lib.format.write_array_header_1_0(file, header)
        for _ in range(rows // 1800):
            np.random.default_rng(file.tell()).random((1800, 2048), np.float32).tofile(file)
    return ["--backbone", "features", "--samples", path, "--rate", 30]


def video(folder, seconds):
    second, path = folder / "second.mp4", folder / "samples.mp4"
    ffmpeg = ["ffmpeg", "-v", "error", "-y"]
    pattern = ["-f", "lavfi", "-i", "testsrc2=size=1920x1080:duration=1:rate=30", "-preset", "ultrafast"]
    subprocess.run([*ffmpeg, *pattern, second], check=True)
    subprocess.run([*ffmpeg, "-stream_loop", str(seconds - 1), "-i", second, "-c", "copy", path], check=True)
    return ["--backbone", "resnet18-lite", "--size", "96x64", "--samples", path, "--rate", 15]


def import_cost(folder, width, size, arguments):
    weights = make_head("miniroad", 2 * width, len(STEPS) + 1, size).state_dict()
    torch.save(
        {renamed(MINIROAD_KEYS, name): tensor for name, tensor in weights.items()}, folder / "best.pth"
    )
    files = [
        "--procedure",
        folder / "runs.jsonl",
        "--classes",
        folder / "classes.txt",
        "-o",
        folder / "bundle",
    ]
    return cost("prego_export", "recognizer", folder / "best.pth", *files, *map(str, arguments))


def main():
    print(machine())
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "classes.txt").write_text("\n".join(STEPS))
        write_runs(folder / "runs.jsonl", [Run("run", tuple(map(RunStep, STEPS)))])
        for work, width, size, samples, amount in [
            ("The paper's MiniROAD, a minute of features", 2048, "paper", features, 1800),
            ("The paper's MiniROAD, an hour of features", 2048, "paper", features, 108_000),
            ("A small MiniROAD, 3 minutes of 1080p", 256, "small", video, 180),
        ]:
            print(f"{work}: {import_cost(folder, width, size, samples(folder, amount))}", flush=True)


if __name__ == "__main__":
    main()
