import logging
import sys
import threading
from contextlib import closing

import numpy as np
import pytest
import typer

from prego_edge.bundle import Bundle
from prego_edge.commands import selftest
from prego_edge.errors import PregoError
from prego_edge.vision.inference import engine_build, engine_cache, recognizer
from prego_edge.vision.inference.recognizer import InferenceSettings, load_recognizer
from prego_export.commands import engine
from tests.support.colour_fixtures import COLOURS
from tests.support.recognizer_fixtures import altered, probabilities, pytorch_probabilities


@pytest.fixture
def load(tiny, tensorrt, tmp_path):
    def opened(bundle=tiny.bundle, on_progress=None, **settings):
        settings = InferenceSettings(**{"backend": "tensorrt", **settings})
        return closing(load_recognizer(bundle, settings, tmp_path / "cache", on_progress))

    return opened


def status_of(load, **settings):
    with load(**settings) as loaded:
        return loaded.status()


@pytest.fixture
def jetson(monkeypatch, tmp_path):
    (tmp_path / "nv_tegra_release").touch()
    monkeypatch.setattr(recognizer, "JETSON_RELEASE", tmp_path / "nv_tegra_release")


@pytest.mark.parametrize(
    ("version", "precision", "error"),
    [("10.3.0", "int8", 0.05), ("10.16.2.10", "fp16", 0.01), ("11.4.1", "fp32", 1e-4)],
)
def test_follows_pytorch_with_the_state_on_the_device(tiny, tensorrt, load, version, precision, error):
    tensorrt.__version__ = version
    with load(precision=precision) as loaded:
        first = probabilities(loaded, tiny.frames)
        loaded.reset()
        again = probabilities(loaded, tiny.frames[:20])
        status = loaded.status()
    assert np.abs(first - pytorch_probabilities(tiny.network, tiny.frames)).max() < error
    assert np.array_equal(first[:20], again)
    assert (status.backend, status.precision, status.degraded) == ("tensorrt", precision, False)
    assert version in status.device


def test_a_frame_is_one_graph_launch_and_one_copy_of_the_state(tiny, tensorrt, load):
    with load() as loaded:
        before = tensorrt.cuda.calls.copy()
        loaded.recognize(tiny.frames[0])
        calls = tensorrt.cuda.calls - before
    assert calls == {
        "cudaGraphLaunch": 1,
        "cudaEventRecord": 1,
        "cudaEventSynchronize": 1,
        "cudaMemcpyAsync": 1,
    }


@pytest.mark.parametrize("failure", ["capture", "cudaStreamBeginCapture", "cudaGraphInstantiate"])
def test_runs_without_a_graph_where_none_can_be_made(tiny, tensorrt, load, failure):
    tensorrt.failing = tensorrt.cuda.failing = {failure}
    with load(precision="fp32") as loaded:
        found = probabilities(loaded, tiny.frames[:30])
        assert "without a CUDA graph" in loaded.status().notes[-1]
    assert np.allclose(found, pytorch_probabilities(tiny.network, tiny.frames[:30]), atol=1e-4)
    assert tensorrt.cuda.calls["cudaGraphLaunch"] == 0


def test_a_nan_stays_out_of_the_state_on_the_device(tiny, load, colour_bundle, tmp_path):
    source = Bundle.open(colour_bundle)
    variant = recognizer.read_spec(source).variants[0].model_copy(update={"backends": ("tensorrt",)})
    with load(altered(source, tmp_path / "bundle", variants=(variant,))) as loaded:
        marked, wheel = (
            np.full(loaded.spec.input_shape, COLOURS[name], np.uint8) for name in ("nan", "wheel")
        )
        assert loaded.recognize(marked) is None
        assert loaded.recognize(wheel).probabilities.argmax() == 2


@pytest.mark.parametrize(
    ("miscompiled", "precision"), [({"int8": 0.3}, "fp16"), ({"int8": 0.3, "fp16": np.nan}, "fp32")]
)
def test_an_engine_that_answers_wrongly_gives_way_to_a_higher_precision(
    tensorrt, load, miscompiled, precision
):
    tensorrt.miscompiled = miscompiled
    status = status_of(load)
    assert (status.backend, status.precision, status.degraded) == ("tensorrt", precision, True)
    assert "int8.onnx: it is" in status.notes[0]
    assert "off the reference outputs" in status.notes[0]


@pytest.mark.parametrize(
    "call",
    [
        *("Builder", "create_network", "create_builder_config", "build_serialized_network", "Runtime"),
        *("deserialize_cuda_engine", "create_execution_context", "set_tensor_address", "execute_async_v3"),
    ],
)
def test_each_failure_of_tensorrt_is_refused_with_its_logged_cause(tensorrt, load, call):
    tensorrt.failing = {call}
    with pytest.raises(
        PregoError, match=f"^TensorRT cannot run .*fp32.onnx: .*{call}: Error Code 2: out of memory"
    ):
        load(precision="fp32")


@pytest.mark.parametrize(
    "call",
    [
        *("cudaGetDeviceProperties", "cudaStreamCreateWithFlags", "cudaEventCreateWithFlags", "cudaMalloc"),
        *("cudaMallocHost", "cudaMemsetAsync", "cudaMemcpyAsync", "cudaGraphLaunch", "cudaEventSynchronize"),
    ],
)
def test_each_failure_of_cuda_is_refused_by_name(tensorrt, load, call):
    tensorrt.cuda.failing = {call}
    with pytest.raises(PregoError, match=f"{call} gave cudaErrorMemoryAllocation"):
        load(precision="fp32")


def test_a_failure_at_work_is_an_error_and_no_stale_answer(tiny, tensorrt, load):
    with load() as loaded:
        loaded.recognize(tiny.frames[0])
        tensorrt.cuda.failing = {"cudaGraphLaunch"}
        with pytest.raises(PregoError, match="cudaGraphLaunch"):
            loaded.recognize(tiny.frames[1])


def test_a_model_that_does_not_parse_gives_way_and_says_why(tiny, load, tmp_path):
    files = {
        "recognizer.int8.onnx": tiny.bundle.file("recognizer.int8-cpu.onnx").read_bytes(),
        "recognizer.fp16.onnx": tiny.bundle.file("recognizer.fp16.onnx").read_bytes()[:5000],
    }
    status = status_of(load, bundle=altered(tiny.bundle, tmp_path / "bundle", files))
    assert status.precision == "fp32"
    assert "cannot parse it: " in status.notes[0]
    assert "Failed to parse the ONNX model" in status.notes[1]


def test_jetpack_6_0_is_told_that_its_tensorrt_is_too_old(tensorrt, load):
    tensorrt.__version__ = "8.6.2"
    with pytest.raises(PregoError, match=r"TensorRT 8\.6\.2 is too old.*JetPack 6\.2"):
        load()


def test_a_jetson_without_tensorrt_does_not_use_the_cpu_unless_allowed(load, jetson, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorrt", None)
    with pytest.raises(PregoError, match=r"tensorrt does not import.*allow_cpu_fallback"):
        load(backend="auto")
    status = status_of(load, backend="auto", allow_cpu_fallback=True)
    assert (status.backend, status.precision, status.degraded) == ("cpu", "int8", True)


def test_another_tensorrt_version_builds_once_and_names_both(tensorrt, load, caplog):
    status_of(load)
    tensorrt.__version__ = "10.16.2.10"
    with caplog.at_level(logging.INFO):
        status_of(load)
    assert "for TensorRT 10.16.2.10" in caplog.text
    assert "the cached one is for TensorRT 10.3.0" in caplog.text
    assert status_of(load).notes == []
    assert len(tensorrt.built) == 2


def test_another_gpu_builds_again(tensorrt, load, monkeypatch):
    status_of(load)
    success, properties = tensorrt.cuda.cudaGetDeviceProperties(0)
    properties.major = 11
    monkeypatch.setattr(
        tensorrt.cuda, "cudaGetDeviceProperties", lambda _: (success, properties), raising=False
    )
    assert "the cached one is for" in status_of(load).notes[0]
    assert len(tensorrt.built) == 2


def test_the_cache_follows_content_and_not_names(tiny, tensorrt, load, tmp_path):
    status_of(load)
    status_of(load, bundle=altered(tiny.bundle, tmp_path / "copy"))
    assert len(tensorrt.built) == 1
    other = {"recognizer.int8.onnx": tiny.bundle.file("recognizer.fp32.onnx").read_bytes()}
    status_of(load, bundle=altered(tiny.bundle, tmp_path / "copy", other))
    assert (len(tensorrt.built), tensorrt.timings_reused) == (2, 1)


@pytest.mark.parametrize("pattern", ["*.engine", "*-*.json"])
@pytest.mark.parametrize(
    "damage", [lambda old: old[: len(old) // 2], lambda old: bytes(len(old)), lambda _: b""]
)
def test_a_damaged_engine_never_reaches_tensorrt(tensorrt, load, tmp_path, pattern, damage):
    status_of(load)
    (file,) = (tmp_path / "cache" / "engines").glob(pattern)
    file.write_bytes(damage(file.read_bytes()))
    status = status_of(load)
    assert (status.precision, status.degraded, len(tensorrt.built)) == ("int8", False, 2)
    assert "is damaged" in status.notes[0]


def test_timings_that_tensorrt_rejects_are_started_afresh(tensorrt, load):
    status_of(load, precision="fp32")
    tensorrt.failing = {"set_timing_cache"}
    assert status_of(load).precision == "int8"


def test_the_cache_is_bounded_and_keeps_the_newest(tensorrt, load, tmp_path, monkeypatch):
    monkeypatch.setattr(engine_cache, "KEPT_ENGINES", 2)
    for precision in ("fp32", "fp16", "int8", "int8"):
        status_of(load, precision=precision)
    assert len(list((tmp_path / "cache" / "engines").glob("*.engine"))) == 2
    assert len(tensorrt.built) == 3


def test_a_cache_that_cannot_be_written_costs_only_time(load, tmp_path):
    (tmp_path / "cache").touch()
    status = status_of(load)
    assert (status.precision, status.degraded) == ("int8", False)
    assert "not cached" in status.notes[-1]


def test_a_long_build_keeps_reporting(tensorrt, load, monkeypatch):
    monkeypatch.setattr(engine_build, "PROGRESS_SECONDS", 0.01)
    reports, heard_thrice = [], threading.Event()
    tensorrt.while_building = lambda: heard_thrice.wait(60)

    def hear(report):
        reports.append(report)
        if len(reports) == 3:
            heard_thrice.set()

    status_of(load, on_progress=hear)
    assert "Building the TensorRT engine for recognizer.int8.onnx" in reports[2]


def test_the_engine_command_builds_what_the_daemon_will_load(tiny, tensorrt, load, tmp_path):
    engine.command(tiny.bundle.path, tmp_path / "cache")
    assert status_of(load).notes == []
    assert tensorrt.built == ["recognizer.int8.onnx"]


def test_the_selftest_prints_parity_and_speed_and_fails_with_an_engine(
    tiny, tensorrt, jetson, tmp_path, capsys
):
    tensorrt.miscompiled = {"fp16": 0.3}
    with pytest.raises(typer.Exit) as exit:
        selftest.command(tiny.bundle.path, tmp_path)
    lines = {" ".join(line.split()[:3]): line for line in capsys.readouterr().out.splitlines()[1:]}
    assert exit.value.exit_code == 1
    assert list(lines) == [
        "cpu fp32 ok",
        "cpu int8 ok",
        "tensorrt fp32 ok",
        "tensorrt fp16 FAILED",
        "tensorrt int8 ok",
    ]
    assert "off PyTorch" in lines["tensorrt int8 ok"]
    assert "ms a frame" in lines["tensorrt int8 ok"]
