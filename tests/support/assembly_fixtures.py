"""A bundle taught by the real command on synthetic builds, and a way to watch new ones with it."""

import os
import subprocess
from dataclasses import dataclass

import pytest

from prego_export.synthetic.scene import CartScene
from prego_export.synthetic.script import WIPE, correct_order
from tests.support.gesture_scene import GestureScene
from tests.support.programs import export

FOUR_SCREWS = "procedures:\n  default:\n    steps:\n      screw: {count: 4}\n"
CART_RULES = """procedures:
  default:
    steps:
      red-wire: {after: place-base}
      blue-wire: {after: red-wire}
      left-wheel: {after: blue-wire}
      right-wheel: {after: blue-wire}
      screw: {after: [left-wheel, right-wheel], count: 4}
      wipe: {after: screw}
      close-lid: {after: wipe}
"""
# It changes no weight. The whole comparison of ONNX with PyTorch has tests of its own.
BRIEF_COMPARISON = "from prego_export.onnx import compare\ncompare.UNTIL_SURE = compare.BRIEFLY"


def taught_once(name, tmp_path_factory, orders, scene, rules, *options, before=None):
    """Taught once a test run, on the benches of the first seeds."""
    from filelock import FileLock

    from prego_export.synthetic.film import film_builds

    own = tmp_path_factory.getbasetemp()
    folder = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own
    bundle = folder / f"{name}-bundle"
    with FileLock(folder / f"{name}.lock"):
        if not (bundle / "manifest.json").exists():
            film_builds(folder / f"{name}-runs", orders, scene)
            bundle.mkdir(exist_ok=True)
            (bundle / "procedure.yaml").write_text(rules)
            export("teach", folder / f"{name}-runs", "-o", bundle, *options, before=before)
    return bundle


@pytest.fixture(scope="session")
def assembly_bundle(tmp_path_factory):
    """Every step is known by its motion."""
    return taught_once(
        "assembly",
        tmp_path_factory,
        [correct_order(seed) for seed in range(4)],
        GestureScene,
        FOUR_SCREWS,
        "--no-parts",
        before=BRIEF_COMPARISON,
    )


@pytest.fixture(scope="session")
def cart_bundle(tmp_path_factory):
    """Every step leaves a part, but for wiping."""
    return taught_once(
        "cart",
        tmp_path_factory,
        [cart_order(seed) for seed in range(4)],
        CartScene,
        CART_RULES,
        "--effort",
        "0.8",
    )


def cart_order(seed):
    *first, lid = correct_order(seed)
    return [*first, WIPE, lid]


def filtered(video, view):
    changed = video.with_name(f"filtered-{video.name}")
    command = ["ffmpeg", "-v", "error", "-y", "-i", video, "-vf", view, "-preset", "ultrafast", changed]
    subprocess.run(command, check=True)
    return changed


@dataclass
class Watched:
    events: list
    faults: set  # what the status said at any time

    @property
    def steps(self):
        return [event.step for event in self.events if event.type == "step"]

    @property
    def mistakes(self):
        return [event for event in self.events if event.type == "mistake"]

    @property
    def result(self):
        return self.events[-1].result


@pytest.fixture
def watch_assembly(assembly_bundle, tmp_path):
    yield from watching(assembly_bundle, GestureScene, tmp_path)


@pytest.fixture
def watch_cart(cart_bundle, tmp_path):
    yield from watching(cart_bundle, CartScene, tmp_path)


def watching(path, scene, tmp_path):
    """Film a script on a bench that was not taught, and replay it. No frame comes in the span `lost`.

    `view` is an FFmpeg filter that makes it another camera's video.
    """
    from prego_edge.bundle import Bundle
    from prego_edge.bundle.rules import load_rules
    from prego_edge.core.judge.monitor import Monitor
    from prego_edge.player import replay_frames
    from prego_edge.vision.inference.recognizer import InferenceSettings, load_recognizer
    from prego_edge.vision.perception import load_perception
    from prego_edge.vision.video import read_frames
    from prego_export.synthetic.film import film

    bundle = Bundle.open(path)
    recognizer = load_recognizer(bundle, InferenceSettings(backend="cpu"))
    perception = load_perception(bundle, recognizer, load_rules(bundle))

    def watch(shots, seed, lost=(0, 0), rate=7.5, view=None, scene=scene):
        faults = set()

        def frames():
            video = film(tmp_path / "build.mp4", shots, seed, rate, scene)
            for frame in read_frames(filtered(video, view) if view else video, perception.sampling):
                if not lost[0] <= frame.at < lost[1]:
                    yield frame
                    faults.add(perception.fault)

        events = list(replay_frames(Monitor(load_rules(bundle)), perception, "build", frames()))
        return Watched(events, faults - {None})

    yield watch
    recognizer.close()
