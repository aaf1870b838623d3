"""Writing a half-precision GGUF, with one tensor in memory at a time."""

import math
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401 (it gives numpy the bfloat16 that safetensors asks for)
import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from prego_edge.errors import PregoError
from prego_export.llm.architecture import Architecture, Tensor
from prego_export.llm.source import Source
from prego_export.llm.vocabulary import Vocabulary
from prego_export.progress import track


def write_f16(source: Source, architecture: Architecture, vocabulary: Vocabulary, path: Path) -> None:
    tensors = architecture.tensors()
    shard_of = _locate(source, tensors)

    writer = gguf.GGUFWriter(path, "llama")
    writer.add_name(Path(source.name).resolve().name)
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16)
    architecture.describe(writer)
    vocabulary.describe(writer, architecture)
    for tensor in tensors:
        dtype = _dtype(tensor)
        writer.add_tensor_info(tensor.target, tensor.shape, dtype, math.prod(tensor.shape) * dtype.itemsize)
    divisors = None
    if architecture.rope.rope_type == "llama3":
        divisors = architecture.rope.divisors(architecture.head_width)
        writer.add_tensor_info("rope_freqs.weight", divisors.shape, divisors.dtype, divisors.nbytes)
    try:
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        for tensor in track(tensors, "Converting"):
            writer.write_tensor_data(_read(shard_of[tensor.source], tensor))
        if divisors is not None:
            writer.write_tensor_data(divisors)
    finally:
        writer.close()


def _dtype(tensor: Tensor) -> np.dtype[Any]:
    return np.dtype(np.float16 if len(tensor.shape) > 1 else np.float32)


def _locate(source: Source, tensors: list[Tensor]) -> dict[str, Path]:
    """The shard of every tensor, once all are known to be there in the right shape."""
    shard_of, layouts = {}, {}
    for shard in source.weight_files():
        try:
            with safe_open(shard, "numpy") as file:
                for name in file.keys():  # noqa: SIM118 (it is no dict)
                    view = file.get_slice(name)
                    shard_of[name], layouts[name] = shard, (tuple(view.get_shape()), view.get_dtype())
        except SafetensorError as error:
            raise PregoError(f"{shard}: not a safetensors file, or cut short ({error})") from None
    for tensor in tensors:
        if tensor.source not in layouts:
            raise PregoError(f"{source.name}: the weights lack {tensor.source}")
        shape, dtype = layouts[tensor.source]
        where = f"{shard_of[tensor.source]}: {tensor.source}"
        if shape != tensor.shape:
            raise PregoError(f"{where} has the shape {shape}, but config.json implies {tensor.shape}")
        if dtype not in ("F16", "BF16", "F32"):
            raise PregoError(f"{where} is {dtype}; only F16, BF16 and F32 are supported")
    wanted = {tensor.source for tensor in tensors}
    for name in layouts.keys() - wanted:
        if name.startswith("model.layers.") and not name.endswith("inv_freq"):
            raise PregoError(f"{shard_of[name]}: {name} has no place in the model that config.json describes")
    return shard_of


def _read(shard: Path, tensor: Tensor) -> NDArray[Any]:
    # Opened anew each time: the pages of a mapped shard count as memory until it is closed.
    with safe_open(shard, "numpy") as file, np.errstate(over="ignore"):
        values = file.get_tensor(tensor.source).astype(_dtype(tensor), copy=False)
    if not np.isfinite(values).all():
        raise PregoError(f"{shard}: {tensor.source} has values that half precision cannot hold")
    return np.ascontiguousarray(tensor.arrange(values))
