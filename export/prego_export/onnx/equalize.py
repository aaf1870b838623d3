"""Cross-layer equalization: evening out channels before they are rounded to INT8. The function stays.

All channels of a tensor share one INT8 step, and so do all weights of an output. Pretrained networks have
faint channels that are read with huge weights: the channel rounds to nothing, and so do the other weights.
Scaling the channel up and those weights down cures both (Nagel et al. 2019; Xiao et al. 2023).
"""

import numpy as np
from onnx import ModelProto, NodeProto, helper

from prego_export.onnx.graph import Graph, attribute, output_axis, rewired
from prego_export.onnx.measure import measure

# A positive scale on a channel passes through these unchanged.
TRANSPARENT = ("Relu", "MaxPool", "Add")
# A channel that was silent on the samples may speak on another day, so it is not scaled without bound.
FAINTEST = 0.03


def equalized(model: ModelProto, frames: np.ndarray) -> ModelProto:
    graph = Graph(model)
    spreads = measure(graph, {node.input[0] for node in graph.nodes if graph.is_heavy(node)}, frames)
    for writers, readers in _streams(graph):
        peaks = np.max([spreads[node.input[0]].peaks for node in readers], axis=0)
        gains = _gains(peaks, [graph.value(node.input[1]).swapaxes(0, 1) for node in readers])
        for node in writers:
            for name in node.input[1:]:
                _scale(graph, name, gains, axis=0)
        for node in readers:
            _scale(graph, node.input[1], 1 / gains, axis=1)
    nodes = []
    for node in graph.nodes:
        if node.op_type != "Conv" and graph.is_heavy(node) and _owns_weights(graph, node):
            source, weight, *bias = node.input
            axis = 1 - output_axis(node)
            gains = _gains(spreads[source].peaks, [graph.value(weight).swapaxes(0, axis)])
            _scale(graph, weight, 1 / gains, axis)
            even = f"{node.output[0]}.even"
            nodes.append(
                helper.make_node("Mul", [source, graph.add_constant(f"{even}.gains", gains)], [even])
            )
            node = rewired(node, [even, weight, *bias])
        nodes.append(node)
    return graph.rebuilt(nodes)


def _streams(graph: Graph) -> list[tuple[list[NodeProto], list[NodeProto]]]:
    """The convolutions that write, and those that read, each set of channels that nothing else touches."""
    stream_of: dict[str, set[str]] = {}
    for node in graph.nodes:
        if _is_plain_convolution(graph, node):
            stream_of[node.output[0]] = {node.output[0]}
        elif node.op_type in TRANSPARENT and stream_of.keys() >= set(node.input):
            joined = {node.output[0]}.union(*(stream_of[name] for name in node.input))
            stream_of.update(dict.fromkeys(joined, joined))
    streams = []
    for tensors in {min(stream): stream for stream in stream_of.values()}.values():
        writers = [node for node in graph.nodes if node.op_type == "Conv" and node.output[0] in tensors]
        readers = [
            node
            for node in graph.nodes
            if tensors.intersection(node.input) and (node.op_type == "Conv" or node.output[0] not in tensors)
        ]
        if readers and all(_is_plain_convolution(graph, node) for node in readers):
            streams.append((writers, readers))
    return streams


def _is_plain_convolution(graph: Graph, node: NodeProto) -> bool:
    is_dense = node.op_type == "Conv" and attribute(node, "group", 1) == 1
    return is_dense and graph.is_heavy(node) and _owns_weights(graph, node)


def _owns_weights(graph: Graph, node: NodeProto) -> bool:
    return all(len(graph.readers[name]) == 1 for name in node.input[1:])


def _gains(peaks: np.ndarray, weights: list[np.ndarray]) -> np.ndarray:
    """For each channel, the gain that splits its imbalance between it and the weights that read it."""
    reading = np.max([_relative(np.abs(each).reshape(len(each), -1).max(axis=1)) for each in weights], axis=0)
    return np.sqrt(reading / _relative(peaks)).astype(np.float32)


def _relative(sizes: np.ndarray) -> np.ndarray:
    return (sizes / (sizes.max() or 1)).clip(min=FAINTEST)


def _scale(graph: Graph, name: str, gains: np.ndarray, axis: int) -> None:
    graph.add_constant(name, (graph.value(name).swapaxes(axis, -1) * gains).swapaxes(axis, -1))
