"""TensorRT for machines without it: its calls and failure returns, with a real parser, over ONNX Runtime.

An engine reads and writes the addresses that it is bound to, in order on the stream that it is given, so the
CUDA calls around it must be right. It offers only what TensorRT 10.3, 10.16 and 11.4 all have.
"""

import ctypes
from enum import IntEnum
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnxruntime

from tests.support.cuda_stand_in import host_launcher
from tests.support.tensorrt_rtx import tensorrt_rtx

TYPES = {"tensor(uint8)": np.uint8, "tensor(float)": np.float32}


class ILogger:
    Severity = IntEnum("Severity", "INTERNAL_ERROR ERROR WARNING INFO VERBOSE", start=0)

    def __init__(self):
        pass


class TensorRt:
    """The module. A call named in `failing` fails as the real one does."""

    ILogger = ILogger
    MemoryPoolType = SimpleNamespace(WORKSPACE=0)
    nptype = staticmethod(TYPES.get)

    def __init__(self, cuda, version="10.3.0"):
        self.__version__ = version
        self.cuda = cuda
        self.failing = set()
        self.miscompiled = {}  # part of a model's file name -> what its engine adds to every probability
        self.built = []
        self.timings_reused = 0
        self.while_building = lambda: None

    @property
    def NetworkDefinitionCreationFlag(self):
        if self.__version__.startswith("8"):
            return SimpleNamespace(EXPLICIT_BATCH=0)
        return SimpleNamespace(STRONGLY_TYPED=int(self.__version__.startswith("10")))

    def works(self, call):
        if call in self.failing:
            self._logger.log(ILogger.Severity.WARNING, "a remark")
            self._logger.log(ILogger.Severity.ERROR, f"{call}: Error Code 2:\n out of memory")
        return call not in self.failing

    def Builder(self, logger):
        return self._created(Builder, logger)

    def Runtime(self, logger):
        return self._created(Runtime, logger)

    def OnnxParser(self, network, _):
        return Parser(self, network)

    def _created(self, kind, logger):
        self._logger = logger
        if not self.works(kind.__name__):
            raise TypeError("pybind11::init(): factory function returned nullptr")
        return kind(self)


class Parser:
    def __init__(self, trt, network):
        real = tensorrt_rtx()
        self._builder = real.create("Builder")
        self._parsed = self._builder.create_network(0)
        self._real = real.trt.OnnxParser(self._parsed, real.logger)
        self._trt, self._network = trt, network

    def __getattr__(self, name):
        return getattr(self._real, name)

    def parse_from_file(self, model):
        self._network.path = Path(model)
        return self._real.parse_from_file(model) and self._trt.works("parse_from_file")


class Config:
    def __init__(self, trt):
        self._trt, self.workspace = trt, None

    def set_memory_pool_limit(self, pool, pool_size):
        self.workspace = pool_size

    def create_timing_cache(self, serialized_timing_cache):
        self._trt.timings_reused += bool(serialized_timing_cache)
        return SimpleNamespace(is_new=not serialized_timing_cache, serialize=lambda: memoryview(b"timings"))

    def set_timing_cache(self, cache, ignore_mismatch):
        self._cache = cache
        return cache.is_new or self._trt.works("set_timing_cache")

    def get_timing_cache(self):
        return self._cache


class Builder:
    def __init__(self, trt):
        self._trt = trt

    def create_network(self, flags):
        assert flags == 1 << self._trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED
        return SimpleNamespace() if self._trt.works("create_network") else None

    def create_builder_config(self):
        return Config(self._trt) if self._trt.works("create_builder_config") else None

    def build_serialized_network(self, network, config):
        assert config.workspace, "uncapped, a build may take all of a Jetson's memory"
        self._trt.while_building()
        if not self._trt.works("build_serialized_network"):
            return None
        name = network.path.name
        self._trt.built.append(name)
        error = next((error for part, error in self._trt.miscompiled.items() if part in name), 0)
        return memoryview(f"{self._trt.__version__}\n{error}\n".encode() + network.path.read_bytes())


class Runtime:
    def __init__(self, trt):
        self._trt = trt

    def deserialize_cuda_engine(self, serialized_engine):
        """A damaged engine raises here, where the real one may crash."""
        version, error, model = serialized_engine.split(b"\n", 2)
        if version.decode() != self._trt.__version__ or not self._trt.works("deserialize_cuda_engine"):
            return None
        return Engine(self._trt, model, float(error))


class Engine:
    def __init__(self, trt, model, error):
        self.trt, self.error = trt, error
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.add_session_config_entry("session.disable_quant_qdq", "1")
        self.session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        self.inputs = {tensor.name: tensor for tensor in self.session.get_inputs()}
        self.outputs = {tensor.name: tensor for tensor in self.session.get_outputs()}
        self.tensors = self.inputs | self.outputs
        self.num_io_tensors = len(self.tensors)

    def get_tensor_name(self, index):
        return list(self.tensors)[index]

    def get_tensor_shape(self, name):
        return self.tensors[name].shape

    def get_tensor_dtype(self, name):
        return self.tensors[name].type

    def create_execution_context(self):
        return Context(self) if self.trt.works("create_execution_context") else None


class Context:
    def __init__(self, engine):
        self._engine, self._trt, self._cuda = engine, engine.trt, engine.trt.cuda.runtime
        self._addresses, self._staged, self._runs = {}, {}, 0
        for name, tensor in engine.tensors.items():
            like = np.empty(tensor.shape, TYPES[tensor.type])
            block = (ctypes.c_byte * like.nbytes).from_address(self._cuda.cudaMallocHost(like.nbytes)[1])
            self._staged[name] = np.frombuffer(block, like.dtype).reshape(like.shape)
        self._launch = host_launcher(self._cuda, self._compute)

    def set_tensor_address(self, name, memory):
        assert isinstance(memory, int)
        self._addresses[name] = memory
        return self._trt.works("set_tensor_address")

    def execute_async_v3(self, stream_handle):
        assert isinstance(stream_handle, int) and stream_handle, (
            "the default stream synchronizes with all others"
        )
        self._runs += 1
        if self._runs == 2 and not self._trt.works("capture"):
            self._spoil_capture(stream_handle)
            return False
        if self._addresses.keys() != self._staged.keys() or not self._trt.works("execute_async_v3"):
            return False
        kinds = self._cuda.cudaMemcpyKind
        for name in self._engine.inputs:
            staged = self._staged[name]
            ends = staged.ctypes.data, self._addresses[name]
            self._cuda.cudaMemcpyAsync(*ends, staged.nbytes, kinds.cudaMemcpyDeviceToHost, stream_handle)
        self._launch(stream_handle)
        for name in self._engine.outputs:
            staged = self._staged[name]
            ends = self._addresses[name], staged.ctypes.data
            self._cuda.cudaMemcpyAsync(*ends, staged.nbytes, kinds.cudaMemcpyHostToDevice, stream_handle)
        return True

    def _spoil_capture(self, stream):
        """An engine that cannot be captured synchronizes inside, which invalidates a real capture."""
        if not hasattr(self._cuda, "launch_on_host"):
            self._cuda.cudaStreamSynchronize(stream)

    def _compute(self):
        values = self._engine.session.run(None, {name: self._staged[name] for name in self._engine.inputs})
        for name, value in zip(self._engine.outputs, values, strict=True):
            self._staged[name][:] = value + (self._engine.error if name == "probabilities" else 0)
