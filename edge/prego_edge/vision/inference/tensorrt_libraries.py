"""TensorRT and the CUDA runtime. Both report failure in return values, which become errors here."""

import functools
import logging
from collections import deque
from typing import Any, TypeVar

from prego_edge.vision.inference.backend import BackendError

Result = TypeVar("Result")

log = logging.getLogger(__name__)


class TensorRt:
    """The `tensorrt` module and its log: all that a build needs."""

    def __init__(self, trt: Any) -> None:
        if not hasattr(trt.NetworkDefinitionCreationFlag, "STRONGLY_TYPED"):
            raise BackendError(
                f"TensorRT {trt.__version__} is too old: PREGO needs 10.3 or later, which JetPack 6.2 has"
            )
        self.trt = trt
        self.logger = _logger(trt)

    def need(self, result: Result | None, action: str) -> Result:
        """The result of a TensorRT call, which is None or False where it failed."""
        logged = list(self.logger.errors)
        self.logger.errors.clear()
        if result is None or result is False:
            raise BackendError(f"cannot {action}" + (f": {logged[0]}" if logged else ""))
        return result

    def create(self, kind: str) -> Any:
        """A Builder or a Runtime."""
        try:
            return getattr(self.trt, kind)(self.logger)
        except TypeError:  # How the bindings say that the library returned nothing.
            return self.need(None, f"create a TensorRT {kind}")


class Libraries(TensorRt):
    """TensorRT and CUDA, known to import and to see a GPU."""

    def __init__(self) -> None:
        try:
            import tensorrt
        except ImportError as error:
            hint = "on a Jetson, install python3-libnvinfer and nvidia-l4t-dla-compiler"
            raise BackendError(f"tensorrt does not import ({error}); {hint}") from None
        try:
            from cuda.bindings import runtime
        except ImportError as error:
            hint = "install cuda-python 12.6 on JetPack 6.2, or cuda-bindings 13.2 on 7.2"
            raise BackendError(f"the CUDA bindings do not import ({error}); {hint}") from None
        super().__init__(tensorrt)
        self.cuda = runtime
        try:
            properties = self.call("cudaGetDeviceProperties", 0)
        except (BackendError, RuntimeError) as error:
            hint = "check the driver, and that this user is in the video and render groups"
            raise BackendError(f"no usable GPU ({error}); {hint}") from None
        self.gpu = f"{properties.name.decode()} (sm_{properties.major}{properties.minor})"

    def call(self, function: str, *arguments: object) -> Any:
        """The result of a CUDA runtime function."""
        status, *results = getattr(self.cuda, function)(*arguments)
        if status != self.cuda.cudaError_t.cudaSuccess:
            # Left in place, the error would be blamed on TensorRT's next call.
            self.cuda.cudaGetLastError()
            raise BackendError(f"{function} gave {status.name}")
        return results[0] if results else None


@functools.cache
def _logger(trt: Any) -> Any:
    """TensorRT keeps the first logger that it is given for as long as the process lives."""

    class Logger(trt.ILogger):
        def __init__(self) -> None:
            trt.ILogger.__init__(self)
            self.errors: deque[str] = deque(maxlen=8)

        def log(self, severity: Any, message: str) -> None:
            if int(severity) <= int(trt.ILogger.Severity.ERROR):
                self.errors.append(" ".join(message.split()))
            log.debug("TensorRT: %s", message)

    return Logger()
