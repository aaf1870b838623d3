"""llama.cpp's quantizer. It runs as a process of its own, since it cannot be interrupted."""

import ctypes
import subprocess
import sys
import tempfile
from pathlib import Path

from prego_edge.anticipate.worker import FRUGAL
from prego_edge.errors import PregoError
from prego_edge.system.subprocesses import python_child
from prego_export.progress import track


def quantize(source: Path, target: Path, quant: str, name: str) -> None:
    with source.open("rb") as file:
        tensors = int.from_bytes(file.read(16)[8:], "little")  # after the magic and the version
    child = python_child(__name__, str(source.absolute()), str(target.absolute()), quant, **FRUGAL)
    with (
        tempfile.TemporaryFile("w+") as errors,
        subprocess.Popen(stdout=subprocess.PIPE, stderr=errors, **child) as process,
    ):
        try:
            assert process.stdout
            for _ in track(process.stdout, f"Quantizing to {quant}", tensors):
                pass
            if process.wait():
                errors.seek(0)
                cause = errors.readline().strip() or f"llama.cpp ended with status {process.returncode}"
                raise PregoError(f"{name}: quantizing failed: {cause}")
        finally:
            process.kill()


def _quantize_here(source: str, target: str, quant: str) -> int:
    """Prints a line for each tensor, and errors on standard error."""
    import llama_cpp

    from prego_edge.anticipate.llama import LOG_ERROR

    @llama_cpp.llama_log_callback
    def report(level: int, text: bytes, _: ctypes.c_void_p) -> None:
        if level == LOG_ERROR:
            sys.stderr.buffer.write(text.rpartition(b"failed to quantize: ")[2])
        elif text.startswith(b"["):
            print(flush=True)

    llama_cpp.llama_log_set(report, ctypes.c_void_p(0))
    params = llama_cpp.llama_model_quantize_default_params()
    params.ftype = getattr(llama_cpp, f"LLAMA_FTYPE_MOSTLY_{quant}")
    params.allow_requantize = True
    return llama_cpp.llama_model_quantize(bytes(Path(source)), bytes(Path(target)), ctypes.byref(params))


if __name__ == "__main__":
    sys.exit(_quantize_here(*sys.argv[1:]))
