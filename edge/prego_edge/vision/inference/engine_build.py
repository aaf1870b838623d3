"""Building a TensorRT engine from ONNX, by the calls that TensorRT 10.3 to 11 share."""

import threading
import time
from concurrent.futures import Future, wait
from pathlib import Path
from typing import NamedTuple

from prego_edge.system.files import MIB
from prego_edge.vision.inference.backend import BackendError, Progress
from prego_edge.vision.inference.tensorrt_libraries import TensorRt

# The default is all of the GPU's memory, which on a Jetson is all of the system's.
WORKSPACE = 1024 * MIB
PROGRESS_SECONDS = 2.0


class Built(NamedTuple):
    engine: bytes
    timings: bytes  # of the kernels that were tried; they shorten the next build


def build_engine(library: TensorRt, model: Path, timings: bytes, on_progress: Progress) -> Built:
    """A build takes minutes and cannot be cancelled, so it gets a thread that an exit does not wait for."""
    outcome: Future[Built] = Future()

    def work() -> None:
        try:
            outcome.set_result(_build(library, model, timings))
        except Exception as error:
            outcome.set_exception(error)

    started = time.monotonic()
    threading.Thread(target=work, name="engine-build", daemon=True).start()
    while True:
        on_progress(f"Building the TensorRT engine for {model.name}: {time.monotonic() - started:.0f} s")
        if wait([outcome], PROGRESS_SECONDS).done:
            return outcome.result()


def _build(library: TensorRt, model: Path, timings: bytes) -> Built:
    trt, need = library.trt, library.need
    builder = library.create("Builder")
    # The ONNX file decides each layer's precision. TensorRT 11 has no other way, so no flag is set in 10.
    strongly_typed = 1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED)
    network = need(builder.create_network(strongly_typed), "create a network")
    parser = trt.OnnxParser(network, library.logger)
    if not parser.parse_from_file(str(model)):
        library.logger.errors.clear()
        cause = parser.get_error(0).desc() if parser.num_errors else "not an ONNX file"
        raise BackendError(f"TensorRT cannot parse it: {cause}")

    config = need(builder.create_builder_config(), "configure the build")
    config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, WORKSPACE)
    cache = config.create_timing_cache(timings)
    if cache is None or not config.set_timing_cache(cache, ignore_mismatch=False):
        cache = need(config.create_timing_cache(b""), "create a timing cache")
        need(config.set_timing_cache(cache, ignore_mismatch=False), "use a timing cache")
    engine = need(builder.build_serialized_network(network, config), "build an engine")
    return Built(bytes(engine), bytes(config.get_timing_cache().serialize()))
