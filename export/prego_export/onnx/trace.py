"""From a PyTorch network to a plain FP32 ONNX graph with static shapes, and the state as input and output."""

import logging
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
from onnx import ModelProto
from torch import Tensor, nn

from prego_edge.vision.inference import backend
from prego_edge.vision.inference.backend import Outputs
from prego_export.networks.onnx_backbone import OnnxBackbone
from prego_export.onnx.graph import OPSETS, Graph


class TorchSession(nn.Module):
    """A network as a backend: what is exported, and what each export is compared with."""

    def __init__(self, network: Any, example: np.ndarray) -> None:
        super().__init__()
        self.network = network
        self.eval()
        if network.initial_state().any():
            raise ValueError("a network's initial state must be zeros")
        self.device = "PyTorch"
        self.input_shape = example.shape
        self.notes: list[str] = []
        self.state: Tensor = network.initial_state()
        with torch.no_grad():
            values = network(torch.tensor(example[None]), self.state)[:-1]
        outputs = getattr(network, "outputs", (backend.PROBABILITIES, backend.NOVELTY))
        self.names = [backend.NEXT_STATE, backend.STATE_NORM]
        self.names += [name for name, value in zip(outputs, values, strict=True) if value.numel()]

    def forward(self, frame: Tensor, state: Tensor) -> tuple[Tensor, ...]:
        *values, state = self.network(frame, state)
        norm = state.flatten(1).abs().mean(dim=1, keepdim=True)
        return (state, norm, *values)[: len(self.names)]

    def infer(self, frame: np.ndarray) -> Outputs:
        with torch.no_grad():
            self._next_state, *values = self(torch.tensor(frame[None]), self.state)
        return {name: value[0].numpy() for name, value in zip(self.names[1:], values, strict=True)}

    def advance(self) -> None:
        self.state = self._next_state

    def reset(self) -> None:
        self.state = self.network.initial_state()

    def close(self) -> None:
        pass


def trace(session: TorchSession, example: np.ndarray) -> ModelProto:
    foreign = next((module for module in session.modules() if isinstance(module, OnnxBackbone)), None)
    with _exporter_silenced():
        program = torch.onnx.export(
            session,
            (torch.tensor(example[None]), session.network.initial_state()),
            input_names=[backend.FRAME, backend.STATE],
            output_names=session.names,
            opset_version=foreign.opset if foreign else OPSETS[0],
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    return _simplified(foreign.put_into(program.model_proto) if foreign else program.model_proto)


def _simplified(model: ModelProto) -> ModelProto:
    """Constants computed, batch norms folded away, and the stack traces of the exporter dropped."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.log_severity_level = 3
    with tempfile.TemporaryDirectory() as folder:
        options.optimized_model_filepath = str(Path(folder) / "simplified.onnx")
        onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
        graph = Graph(onnx.load(options.optimized_model_filepath))
    for node in graph.nodes:
        node.ClearField("metadata_props")
    return onnx.shape_inference.infer_shapes(graph.rebuilt(graph.nodes))


@contextmanager
def _exporter_silenced() -> Iterator[None]:
    """The exporter remarks on libraries that it misses and foldings that it skips, to no purpose here."""
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        logging.disable(logging.NOTSET)
