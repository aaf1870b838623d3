"""The two INT8 variants, calibrated on real frames.

TensorRT takes only signed, symmetric Q/DQ before a layer. ONNX Runtime runs that form in floating point: its
integer kernels want unsigned activations, quantized after each layer as well. So each gets its own file.
"""

import numpy as np
from onnx import ModelProto, NodeProto, helper

from prego_export.onnx.equalize import equalized
from prego_export.onnx.graph import Graph, output_axis, rewired
from prego_export.onnx.measure import measure
from prego_export.onnx.stem import BYTES, with_folded_stem

SMALLEST_SCALE = 1e-8


def to_tensorrt_int8(model: ModelProto, frames: np.ndarray) -> ModelProto:
    """Biases stay float, and a convolution's output is left for TensorRT to fuse with what follows."""
    graph = Graph(equalized(model, frames))
    rewrite = _Rewrite(graph)
    spreads = measure(graph, _heavy_inputs(graph), frames)
    for name, spread in spreads.items():
        rewrite.steps[name] = (max(-spread.low, spread.high, SMALLEST_SCALE) / 127, np.int8(0))
    for node in graph.nodes:
        inputs = rewrite.inputs(node)
        if graph.is_heavy(node):
            values, scales, bias = _rounded(graph, node, spreads[node.input[0]].means)
            inputs[1] = rewrite.dequantized(node, "weight", values, scales, output_axis(node))
            if node.op_type != "MatMul":
                inputs[2:] = [graph.add_constant(f"{node.output[0]}.bias", bias)]
        rewrite.nodes.append(rewired(node, inputs))
    return graph.rebuilt(rewrite.nodes)


def to_cpu_int8(model: ModelProto, frames: np.ndarray) -> ModelProto:
    """Convolutions run in integers throughout. Matrix products find their input's range at each frame."""
    graph = Graph(with_folded_stem(equalized(model, frames)))
    rewrite = _Rewrite(graph)
    tensors = _cpu_tensors(graph)
    spreads = measure(graph, {*tensors.values(), *_heavy_inputs(graph)}, frames)
    for name, measured in tensors.items():
        scale = max(spreads[measured].high - spreads[measured].low, SMALLEST_SCALE) / 255
        rewrite.steps[name] = (scale, np.uint8(round(-spreads[measured].low / scale)))
    for node in graph.nodes:
        if graph.is_heavy(node):
            convert = _integer_convolution if node.op_type == "Conv" else _integer_product
            rewrite.nodes.append(convert(rewrite, node, spreads[node.input[0]].means))
        else:
            rewrite.nodes.append(rewired(node, rewrite.inputs(node)))
    return graph.rebuilt(rewrite.nodes)


class _Rewrite:
    """A new list of nodes, in which every reader of a tensor in `steps` reads it through a Q/DQ pair."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.nodes: list[NodeProto] = []
        self.steps: dict[str, tuple[float, np.integer]] = {}  # scale and zero point
        self._paired: set[str] = set()

    def inputs(self, node: NodeProto) -> list[str]:
        for name in node.input:
            if name in self.steps and name not in self._paired:
                self._add_pair(name)
        return [f"{name}.dq" if name in self.steps else name for name in node.input]

    def dequantized(
        self, node: NodeProto, role: str, values: np.ndarray, scales: np.ndarray, axis: int
    ) -> str:
        name = f"{node.output[0]}.{role}"
        parts = {"q": values, "scale": scales, "zero": np.zeros_like(scales, values.dtype)}
        inputs = [self.graph.add_constant(f"{name}.{part}", value) for part, value in parts.items()]
        self.nodes.append(helper.make_node("DequantizeLinear", inputs, [name], axis=axis))
        return name

    def _add_pair(self, name: str) -> None:
        scale, zero = self.steps[name]
        step = [
            self.graph.add_constant(f"{name}.scale", np.array(scale, np.float32)),
            self.graph.add_constant(f"{name}.zero", np.array(zero)),
        ]
        self.nodes.append(helper.make_node("QuantizeLinear", [name, *step], [f"{name}.q"]))
        self.nodes.append(helper.make_node("DequantizeLinear", [f"{name}.q", *step], [f"{name}.dq"]))
        self._paired.add(name)


def _heavy_inputs(graph: Graph) -> set[str]:
    return {node.input[0] for node in graph.nodes if graph.is_heavy(node)}


def _cpu_tensors(graph: Graph) -> dict[str, str]:
    """The tensors in and between convolutions, each with the tensor whose range it takes."""
    tensors: dict[str, str] = {}
    for node in graph.nodes:
        is_convolution = node.op_type == "Conv" and graph.is_heavy(node)
        if is_convolution and node.input[0] != BYTES:
            tensors.setdefault(node.input[0], node.input[0])
        if node.op_type == "MaxPool" and node.input[0] in tensors:
            tensors[node.output[0]] = tensors[node.input[0]]
        elif is_convolution or (node.op_type == "Add" and tensors.keys() >= set(node.input)):
            # A ReLU costs nothing where it is the rounding to an unsigned number.
            readers = graph.readers[node.output[0]]
            result = readers[0] if [reader.op_type for reader in readers] == ["Relu"] else node
            tensors[result.output[0]] = result.output[0]
    return tensors


def _integer_convolution(rewrite: _Rewrite, node: NodeProto, means: np.ndarray) -> NodeProto:
    input_scale = np.float32(1 if node.input[0] == BYTES else rewrite.steps[node.input[0]][0])
    # The bias of a channel whose weights are nearly zero must still fit its 32 bits.
    least_scales = np.abs(_bias(rewrite.graph, node)) / input_scale / 2**30
    values, scales, bias = _rounded(rewrite.graph, node, means, least_scales)
    whole_bias = np.round(bias / (scales * input_scale)).astype(np.int32)
    inputs = [
        rewrite.inputs(node)[0],
        rewrite.dequantized(node, "weight", values, scales, 0),
        rewrite.dequantized(node, "bias", whole_bias, scales * input_scale, 0),
    ]
    return rewired(node, inputs)


def _integer_product(rewrite: _Rewrite, node: NodeProto, means: np.ndarray) -> NodeProto:
    values, scales, bias = _rounded(rewrite.graph, node, means)
    parts = {
        "weight": values.T if output_axis(node) == 0 else values,
        "scale": scales,
        "zero": np.zeros_like(scales, np.int8),
        "bias": bias,
    }
    constants = [rewrite.graph.add_constant(f"{node.output[0]}.{role}", part) for role, part in parts.items()]
    inputs = [rewrite.inputs(node)[0], *constants]
    return helper.make_node("DynamicQuantizeMatMul", inputs, node.output, domain="com.microsoft")


def _rounded(
    graph: Graph, node: NodeProto, means: np.ndarray, least_scales: np.ndarray | float = 0
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A layer's weights as integers, their scale for each output, and a bias that undoes their mean error."""
    weight = graph.value(node.input[1]).swapaxes(0, output_axis(node))
    rows = weight.reshape(len(weight), -1)
    scales = np.maximum(np.abs(rows).max(axis=1) / 127, least_scales).clip(min=SMALLEST_SCALE)
    values = np.round(rows / scales[:, None])
    groups = len(means) // weight.shape[1]
    errors = (rows - values * scales[:, None]).reshape(groups, len(weight) // groups, weight.shape[1], -1)
    bias = _bias(graph, node) + np.einsum("goik,gi->go", errors, means.reshape(groups, -1)).ravel()
    values = values.astype(np.int8).reshape(weight.shape).swapaxes(0, output_axis(node))
    return values, scales.astype(np.float32), bias.astype(np.float32)


def _bias(graph: Graph, node: NodeProto) -> np.ndarray | float:
    return graph.value(node.input[2]).ravel() if len(node.input) > 2 else 0
