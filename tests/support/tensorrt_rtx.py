"""NVIDIA's TensorRT for RTX: a sibling of the Jetson's TensorRT that parses and builds with no GPU."""

import functools
import warnings
from pathlib import Path

import pytest

from prego_edge.vision.inference.engine_build import build_engine
from prego_edge.vision.inference.tensorrt_libraries import TensorRt


def build_with_tensorrt(model):
    """The engine that the product's own code builds from an ONNX file. It raises what a station would."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # timing caches do nothing in this TensorRT
        return build_engine(tensorrt_rtx(), Path(model), b"", lambda _: None).engine


@functools.cache
def tensorrt_rtx():
    pytest.importorskip("tensorrt_rtx_libs", reason="TensorRT for RTX is for x86 Linux")
    import tensorrt_rtx_bindings as trt

    class Builder(trt.Builder):
        def create_builder_config(self):
            """With no GPU to ask, the target must be named. SM86 is the nearest to Orin's SM87."""
            config = super().create_builder_config()
            config.num_compute_capabilities = 1
            assert config.set_compute_capability(trt.ComputeCapability.SM86, 0)
            return config

    trt.Builder = Builder
    return TensorRt(trt)
