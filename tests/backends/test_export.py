import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from onnx import TensorProto

from prego_edge.bundle import seal
from prego_edge.errors import PregoError
from prego_edge.vision.frames import Sampling
from prego_edge.vision.inference import cpu
from prego_edge.vision.inference.backend import relative_error, run_sequence
from prego_edge.vision.inference.cpu import CpuSession
from prego_edge.vision.inference.recognizer import InferenceSettings, RecognizerSpec, load_recognizer
from prego_export.networks.dinov2 import DinoV2
from prego_export.networks.heads import make_head
from prego_export.networks.imported import ImportedNetwork
from prego_export.networks.recognizer import Network
from prego_export.networks.resnet import ResNet
from prego_export.onnx import export as onnx_export
from prego_export.onnx import graph as onnx_graph
from prego_export.onnx.compare import UNTIL_SURE, Samples, spread_stretches
from prego_export.onnx.equalize import equalized
from prego_export.onnx.export import RECIPES, export_recognizer
from prego_export.onnx.graph import Graph
from prego_export.onnx.stem import BYTES, with_folded_stem
from prego_export.onnx.trace import TorchSession, trace
from tests.support.recognizer_fixtures import STEPS, tinted_frames
from tests.support.tensorrt_rtx import build_with_tensorrt


def run(model, frames, settings=onnx_export.LITERAL_QDQ):
    return run_sequence(CpuSession(model.SerializeToString(), 1, settings), frames)


def model_of(tiny, variant):
    return onnx.load(tiny.bundle.file(f"recognizer.{variant}.onnx"))


def test_every_variant_is_compared_over_two_thousand_frames(tiny):
    assert [(variant.precision, variant.frames) for variant in tiny.spec.variants] == [
        (precision, 2000) for precision in ("fp32", "fp16", "int8", "int8")
    ]
    assert all(variant.accurate and variant.agreement > 0.99 for variant in tiny.spec.variants)


def test_tensorrt_builds_the_variants_that_are_meant_for_it_and_no_other(tiny):
    for variant in tiny.spec.variants:
        if "tensorrt" in variant.backends:
            assert build_with_tensorrt(tiny.bundle.file(variant.file))
        else:
            with pytest.raises(PregoError, match="TensorRT cannot parse it"):
                build_with_tensorrt(tiny.bundle.file(variant.file))


@pytest.mark.parametrize(
    ("backbone", "kind"),
    [
        (lambda: ResNet([1, 1], bottleneck=True), "miniroad"),
        (lambda: ResNet([1], bottleneck=False), "oadtr"),
        (lambda: DinoV2(64, 2, 17), "oadtr-decoder"),
    ],
)
def test_each_architecture_converts_and_builds_with_tensorrt(backbone, kind, monkeypatch, tmp_path):
    monkeypatch.setattr(onnx_graph, "HEAVY_PRODUCT", 4000)  # so that small layers stand for large ones
    torch.manual_seed(0)
    backbone, frames = backbone(), tinted_frames(40, (45, 30))[0]
    network = Network(backbone, backbone.width, make_head(kind, backbone.width, 4), 4)
    for tensor in (network.head.classify.weight, network.frame_classifier.weight, network.centres):
        torch.nn.init.normal_(tensor, std=0.1)
    pytorch = TorchSession(network, frames[0])
    model, expected = trace(pytorch, frames[0]), run_sequence(pytorch, frames)
    for recipe in RECIPES:
        converted = recipe.convert(model, frames)
        found = run(converted, frames, recipe.settings)
        assert relative_error(found, expected) < {"fp32": 1e-5, "fp16": 2e-3, "int8": 0.03}[recipe.precision]
        assert (recipe.precision == "int8") == any(
            tensor.data_type == TensorProto.INT8 for tensor in converted.graph.initializer
        )
        if "tensorrt" in recipe.backends:
            onnx.save(converted, tmp_path / "model.onnx")
            assert build_with_tensorrt(tmp_path / "model.onnx")


def test_fp16_keeps_norms_softmax_and_the_recurrence_in_fp32(tiny):
    model = model_of(tiny, "fp16")
    graph = onnx.shape_inference.infer_shapes(model, strict_mode=True).graph
    types = {each.name: each.type.tensor_type.elem_type for each in (*graph.value_info, *graph.output)}
    in_half = {node.op_type for node in model.graph.node if types[node.output[0]] == TensorProto.FLOAT16}
    assert in_half == {"Cast", "Conv", "Relu", "MaxPool", "Add"}
    assert {types[tensor.name] for tensor in model.graph.output} == {TensorProto.FLOAT}


def test_the_recurrence_stays_float_at_the_papers_size():
    network = ImportedNetwork(None, make_head("miniroad", 2048, 5, "paper"))
    row = np.ones(2048, np.float32)
    graph = Graph(trace(TorchSession(network, row), row))
    assert [graph.is_heavy(node) for node in graph.readers["state"] if node.op_type == "Gemm"] == [False]
    assert sum(map(graph.is_heavy, graph.nodes)) == 2


def test_the_cpu_runs_every_convolution_in_integers(tiny, tmp_path):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(tmp_path / "as-run.onnx")
    onnxruntime.InferenceSession(tiny.bundle.file("recognizer.int8-cpu.onnx"), options)
    operators = [node.op_type for node in onnx.load(tmp_path / "as-run.onnx").graph.node]
    assert (operators.count("QLinearConv"), operators.count("Conv"), operators.count("FusedConv")) == (
        6,
        0,
        0,
    )


def test_the_kernels_for_a_cpu_without_vnni_give_the_same_answers(tiny):
    exact = cpu.SETTINGS | {"session.x64quantprecision": "1"}
    found, usual = (run(model_of(tiny, "int8-cpu"), tiny.frames, each) for each in (exact, cpu.SETTINGS))
    assert relative_error(found, usual) < 0.01


def test_equalization_keeps_the_function_and_rescues_a_faint_channel(tiny):
    graph = Graph(model_of(tiny, "fp32"))
    first, second = [node for node in graph.nodes if node.op_type == "Conv"][1:3]
    faint = np.where(np.arange(64) < 60, 0.01, 1).astype(np.float32)
    for name, gains in (
        (first.input[1], faint[:, None, None, None]),
        (first.input[2], faint),
        (second.input[1], 1 / faint[:, None, None]),
    ):
        graph.add_constant(name, graph.value(name) * gains)
    uneven = graph.rebuilt(graph.nodes)
    even, frames = equalized(uneven, tiny.frames[::5]), tiny.frames[:30]
    assert relative_error(run(even, frames), run(uneven, frames)) < 1e-5

    def imbalance(model):
        sizes = np.abs(Graph(model).value(second.input[1])).max(axis=(0, 2, 3))
        return sizes.max() / sizes.min()

    assert imbalance(even) < imbalance(uneven) / 10


def test_the_folded_stem_differs_only_by_the_rounding_of_its_border(tiny):
    model = model_of(tiny, "fp32")
    folded = with_folded_stem(model)
    assert [node.op_type for node in Graph(folded).readers[BYTES]] == ["Conv"]
    assert relative_error(run(folded, tiny.frames), run(model, tiny.frames)) < 2e-3


class Hairline(torch.nn.Module):
    """Its class hangs on a feature far too faint for 8 bits, beside one that is loud."""

    def __init__(self):
        super().__init__()
        self.mix = torch.nn.Linear(1024, 1024, bias=False)
        torch.nn.init.eye_(self.mix.weight)

    def initial_state(self):
        return torch.zeros(1, 1)

    def forward(self, features, state):
        return (self.mix(features)[:, :4] * 1e5).softmax(dim=1), features[:, :0], state + 0 * features[:, :1]


def export_hairline(folder, network, *compared, **options):
    labels = np.arange(100) % 4
    rows = np.zeros((100, 1024), np.float32)
    rows[np.arange(100), labels], rows[:, -1] = 1e-4, 10
    spec = RecognizerSpec(steps=STEPS, sampling=Sampling(5, 1024, 1), input="features")
    return export_recognizer(network, folder, spec, Samples(rows, labels), *compared, trial=True, **options)


def test_a_variant_that_loses_accuracy_is_not_used_by_default(tmp_path):
    fp32, int8 = export_hairline(tmp_path, Hairline()).variants
    assert (fp32.accuracy, int8.accuracy) == (1, 0.25)
    assert (fp32.accurate, int8.accurate, int8.accuracy_loss) == (True, False, 0.75)
    recognizer = load_recognizer(seal(tmp_path), InferenceSettings(backend="cpu"))
    assert recognizer.status().precision == "fp32"
    rounded = load_recognizer(seal(tmp_path), InferenceSettings(backend="cpu", precision="int8"))
    assert rounded.recognize(np.full(1024, np.nan, np.float32)) is None


def test_only_a_variant_that_is_in_doubt_is_compared_to_the_end(tmp_path):
    fp32, int8 = export_hairline(tmp_path, Hairline(), UNTIL_SURE).variants
    assert (fp32.frames, int8.frames) == UNTIL_SURE
    assert fp32.accurate and not int8.accurate


def test_an_export_that_drifts_from_pytorch_is_refused(tmp_path):
    class Drifting(Hairline):
        def forward(self, features, state):
            probabilities, novelty, state = super().forward(features, state)
            return probabilities, novelty, state + (1e-4 if torch.onnx.is_in_onnx_export() else 0)

    with pytest.raises(PregoError, match=r"the FP32 export is .* off PyTorch"):
        export_hairline(tmp_path, Drifting())


@pytest.mark.parametrize("available", [7, 2000, 2001, 30_000])
def test_the_compared_stretches_cover_the_samples(available):
    places = spread_stretches(available, 2000).ravel()
    assert len(places) == 2000
    assert len(set(places)) == min(available, 2000)
    assert places.max() >= 0.97 * available - 1
    assert np.diff(np.sort([0, *places[:300], available])).max() <= available / 6


def test_a_variant_may_confuse_steps_that_only_their_parts_tell(tmp_path):
    _, int8 = export_hairline(tmp_path, Hairline(), UNTIL_SURE, part_only=STEPS).variants
    assert int8.accuracy_loss == 0
