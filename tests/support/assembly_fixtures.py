"""A bundle taught by the real command on synthetic builds, and a way to watch new ones with it."""

import os
import subprocess
from dataclasses import dataclass

import pytest

from tests.support.programs import export

FOUR_SCREWS = "procedures:\n  default:\n    steps:\n      screw: {count: 4}\n"


@pytest.fixture(scope="session")
def assembly_bundle(tmp_path_factory):
    """Taught once a test run, with the defaults, on the benches of seeds 0 to 3. It states four screws."""
    from filelock import FileLock

    from prego_export.synthetic.film import film_correct_builds

    own = tmp_path_factory.getbasetemp()
    folder = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own
    bundle = folder / "assembly-bundle"
    with FileLock(folder / "assembly.lock"):
        if not (bundle / "manifest.json").exists():
            film_correct_builds(folder / "assembly-runs", count=4)
            bundle.mkdir(exist_ok=True)
            (bundle / "procedure.yaml").write_text(FOUR_SCREWS)
            export("teach", folder / "assembly-runs", "-o", bundle)
    return bundle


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

    bundle = Bundle.open(assembly_bundle)
    recognizer = load_recognizer(bundle, InferenceSettings(backend="cpu"))
    perception = load_perception(bundle, recognizer)

    def watch(shots, seed, lost=(0, 0), rate=7.5, view=None):
        faults = set()

        def frames():
            video = film(tmp_path / "build.mp4", shots, seed, rate)
            for frame in read_frames(filtered(video, view) if view else video, perception.sampling):
                if not lost[0] <= frame.at < lost[1]:
                    yield frame
                    faults.add(perception.fault)

        events = list(replay_frames(Monitor(load_rules(bundle)), perception, "build", frames()))
        return Watched(events, faults - {None})

    yield watch
    recognizer.close()
