import io
import json
import subprocess

import numpy as np
import onnx
import pytest

from prego_edge.bundle import Bundle
from prego_edge.errors import PregoError
from prego_edge.player import Player, Setup
from prego_edge.vision.features import open_features
from prego_edge.vision.frames import Sampling
from prego_edge.vision.inference.recognizer import InferenceSettings, load_recognizer
from tests.support import colour_fixtures, programs
from tests.support.colour_fixtures import COLOURS, write_colour_clip
from tests.support.recognizer_fixtures import altered, probabilities, pytorch_probabilities

CPU = InferenceSettings(backend="cpu")
FOREIGN = '<ir_version: 8, opset_import: ["" : 17]> other (float[1] x) => (float[1] y) { y = Relu(x) }'


def test_int8_is_the_default_and_follows_pytorch(tiny):
    recognizer = load_recognizer(tiny.bundle, CPU)
    found = probabilities(recognizer, tiny.frames)
    assert np.abs(found - pytorch_probabilities(tiny.network, tiny.frames)).max() < 0.05
    assert np.mean(found.argmax(axis=1) == tiny.labels) > 0.95
    status = recognizer.status()
    assert (status.precision, status.degraded, status.frames) == ("int8", False, len(tiny.frames))


def test_the_state_is_carried_until_a_reset(tiny):
    recognizer = load_recognizer(tiny.bundle, CPU)
    first, second = probabilities(recognizer, tiny.frames[[0, 0]])
    recognizer.reset()
    assert not np.allclose(first, second)
    assert np.array_equal(recognizer.recognize(tiny.frames[0]).probabilities, first)


def test_a_variant_that_lost_accuracy_is_used_only_by_name(tiny, tmp_path):
    variants = tuple(
        each.model_copy(update={"accurate": each.precision != "int8"}) for each in tiny.spec.variants
    )
    bundle = altered(tiny.bundle, tmp_path / "bundle", variants=variants)
    status = load_recognizer(bundle, CPU).status()
    assert (status.precision, status.degraded) == ("fp32", False)
    assert "int8 is not used by default" in status.notes[0]
    assert (
        load_recognizer(bundle, InferenceSettings(backend="cpu", precision="int8")).status().precision
        == "int8"
    )


def test_a_precision_that_the_cpu_lacks_is_reported(tiny):
    status = load_recognizer(tiny.bundle, InferenceSettings(backend="cpu", precision="fp16")).status()
    assert (status.precision, status.degraded) == ("fp32", True)
    assert "no fp16 model" in status.notes[0]


def with_swapped_classes(content):
    model = onnx.load_from_string(content)
    for tensor in model.graph.initializer:
        if list(tensor.dims) == [4, 64]:
            tensor.CopyFrom(
                onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(tensor)[::-1], tensor.name)
            )
    return model.SerializeToString()


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda content: content[: len(content) // 2], "ONNX Runtime cannot load it"),
        (lambda content: b"", "ONNX Runtime cannot load it"),
        (lambda _: onnx.parser.parse_model(FOREIGN).SerializeToString(), "not a recognizer"),
        (with_swapped_classes, "off the reference outputs"),
    ],
)
def test_a_bad_model_gives_way_and_the_last_is_refused(tiny, tmp_path, damage, cause, capfd):
    int8, fp32 = "recognizer.int8-cpu.onnx", "recognizer.fp32.onnx"
    bundle = altered(tiny.bundle, tmp_path / "one", {int8: damage(tiny.bundle.file(int8).read_bytes())})
    status = load_recognizer(bundle, CPU).status()
    assert (status.precision, status.degraded) == ("fp32", True)
    assert cause in status.notes[0]
    bundle = altered(bundle, tmp_path / "both", {fp32: damage(tiny.bundle.file(fp32).read_bytes())})
    with pytest.raises(PregoError, match=f"{fp32}: .*{cause}"):
        load_recognizer(bundle, CPU)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"sampling": Sampling(10, 64, 24)}, r"\[24, 32, 3\], but the bundle says \[24, 64, 3\]"),
        ({"steps": ("base", "wheel")}, "it has 4 classes, but recognizer.json names idle and 2 steps"),
        ({"sampling": Sampling(0, 32, 24)}, "recognizer.json: sampling"),
        ({"files": {"recognizer.reference.npz": b"PK"}}, "reference.npz: damaged"),
    ],
)
def test_a_model_that_disagrees_with_its_description_is_refused(tiny, tmp_path, changes, cause):
    with pytest.raises(PregoError, match=cause):
        load_recognizer(altered(tiny.bundle, tmp_path / "bundle", **changes), CPU)


def test_the_daemon_refuses_the_cpu_in_place_of_tensorrt(daemon, good_clip):
    station = daemon(good_clip, inference={"backend": "tensorrt"}).start(
        "import sys; sys.modules['tensorrt'] = None"
    )
    assert station.process.wait(120) != 0
    assert "TensorRT cannot run the recognizer" in station.log()
    assert "Traceback" not in station.log()


def test_an_allowed_fallback_shows_in_the_status(daemon, mosquitto):
    subscriber = mosquitto.subscribe()
    inference = {"backend": "tensorrt", "allow_cpu_fallback": True}
    daemon(inference=inference).start("import sys; sys.modules['tensorrt'] = None")
    recognizer = subscriber.wait_for("status", lambda status: status.get("recognizer"))["recognizer"]
    assert (recognizer["backend"], recognizer["degraded"]) == ("cpu", True)


def test_a_nan_answer_is_dropped_counted_and_kept_out_of_the_state(colour_bundle):
    recognizer = load_recognizer(Bundle.open(colour_bundle), CPU)
    marked, wheel = (
        np.full(recognizer.spec.input_shape, COLOURS[name], np.uint8) for name in ("nan", "wheel")
    )
    assert recognizer.recognize(marked) is None
    assert recognizer.recognize(wheel).probabilities.argmax() == 2
    assert recognizer.status().non_finite == 1


def test_nan_answers_cause_no_event(colour_bundle, good_clip, tmp_path):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    marked = write_colour_clip(
        tmp_path / "marked.mp4", ["base", ("nan", 0.3), "wheel", "cover", ("nan", 0.3), "label"]
    )
    output = programs.edge("replay", colour_bundle, good_clip, marked).stdout
    events = [json.loads(line, parse_constant=refuse) for line in output.splitlines()]
    clean, spoilt = (
        [
            (event["type"], event.get("step"), event.get("result"))
            for event in events
            if event["cycle"] == cycle
        ]
        for cycle in ("good", "marked")
    )
    assert spoilt == clean
    assert clean[-1] == ("verdict", None, "pass")


def test_the_frame_rate_changes_neither_steps_nor_times(colour_bundle, tmp_path):
    scenes = [(step, 1) for step in colour_fixtures.STEPS]
    clips = [write_colour_clip(tmp_path / f"{fps}.mp4", scenes, fps) for fps in (15, 24, 60)]
    clips.append(tmp_path / "variable.mp4")
    thinned = r"select=if(lt(t\,2)\,not(mod(n\,5))\,1)"
    subprocess.run(
        ["ffmpeg", "-v", "error", "-i", clips[2], "-vf", thinned, "-vsync", "vfr", clips[3]], check=True
    )
    with Player(colour_bundle, Setup()) as player:
        steps = [[event for event in player.play(clip) if event.type == "step"] for clip in clips]
    assert all([event.step for event in found] == list(colour_fixtures.STEPS) for found in steps)
    assert np.ptp([[event.at for event in found] for found in steps], axis=0).max() <= 0.1 + 1e-6


def saved(array, **options):
    content = io.BytesIO()
    np.save(content, array, **options)
    return content.getvalue()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not a .npy file"),
        (saved(np.ones((50, 8)))[:-9], "cut short"),
        (saved(np.array([[{}]]), allow_pickle=True), "not a .npy file of numbers"),
        (saved(np.ones(8)), r"has shape \[8\]"),
        (saved(np.ones((5, 8, 2))), r"has shape \[5, 8, 2\]"),
        (saved(np.ones((0, 8))), r"has shape \[0, 8\]"),
        (saved(np.ones((5, 8), int)), "holds int64"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else value,
)
def test_bad_features_are_refused(tmp_path, content, cause):
    (tmp_path / "run.npy").write_bytes(content)
    with pytest.raises(PregoError, match=f"run.npy: .*{cause}"):
        open_features(tmp_path / "run.npy")


def test_features_may_keep_the_axes_that_pooling_left(tmp_path):
    np.save(tmp_path / "run.npy", np.arange(40, dtype=np.float16).reshape(5, 8, 1, 1))
    assert open_features(tmp_path / "run.npy")[1].tolist() == list(range(8, 16))
