"""llama.cpp through its C interface: a cached prompt, and branches that share it."""

import ctypes
import re
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import llama_cpp
import numpy as np
from numpy.typing import NDArray

from prego_edge.errors import PregoError
from prego_edge.system.files import MIB

MAX_BRANCHES = 31
BRANCH_TOKENS = 256  # cache kept for branches, beside the context
BATCH = 256
MAX_OUTPUTS = 32  # each is a float for every token of the vocabulary
RUNTIME_MEMORY = 150 * MIB

Tokens = tuple[int, ...]
Logits = NDArray[np.float32]

LOG_ERROR = 4
_errors: deque[str] = deque(maxlen=16)


@llama_cpp.llama_log_callback
def _keep_errors(level: int, text: bytes, _: ctypes.c_void_p) -> None:
    if level == LOG_ERROR:
        _errors.append(text.decode(errors="replace").strip())


llama_cpp.llama_log_set(_keep_errors, ctypes.c_void_p(0))


def last_failure() -> str:
    """The root cause of the failure that llama.cpp has just logged, without its function names."""
    cause = re.sub(r"^(\w+_\w+: |error loading model: )+", "", _errors[0]) if _errors else "no reason given"
    _errors.clear()
    return cause


class Llama:
    """A GGUF file. Opening it checks its structure and reads the vocabulary; `load` reads the weights."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with path.open("rb") as file:
            if file.read(4) != b"GGUF":
                raise PregoError(f"{path}: not a GGUF file; make one with: prego-export llm")
        llama_cpp.llama_backend_init()
        self._open(vocab_only=True)
        if (architecture := self.metadata("general.architecture")) != "llama":
            raise PregoError(f"{path}: the architecture '{architecture}' is not supported, only 'llama'")
        if int(self.metadata("split.count") or 1) > 1:
            raise PregoError(f"{path}: one part of a split GGUF; join them with: llama-gguf-split --merge")
        self.max_context = int(self.metadata("llama.context_length") or 0)
        if not self.max_context:
            raise PregoError(f"{path}: not a usable GGUF model: it states no context length")
        self.weights = llama_cpp.llama_model_n_params(self._model)
        self.on_gpu = llama_cpp.llama_supports_gpu_offload()
        self._cached: list[int] = []
        self._forks = 0

    def metadata(self, key: str) -> str:
        text = ctypes.create_string_buffer(128)
        llama_cpp.llama_model_meta_val_str(self._model, key.encode(), text, len(text))
        return text.value.decode(errors="replace")

    def memory(self, context: int) -> int:
        """Bytes needed to run: weights, a half-precision cache of keys and values, and the runtime."""
        layers, width, heads = (
            int(self.metadata(f"llama.{key}") or 1)
            for key in ("block_count", "embedding_length", "attention.head_count")
        )
        shared_heads = int(self.metadata("llama.attention.head_count_kv") or heads)
        head_width = int(self.metadata("llama.attention.key_length") or width // heads)
        cache = 2 * 2 * layers * shared_heads * head_width * (context + BRANCH_TOKENS)
        return self.path.stat().st_size + cache + RUNTIME_MEMORY

    def load(self, context: int, threads: int) -> None:
        llama_cpp.llama_model_free(self._model)
        self._open(vocab_only=False)
        params = llama_cpp.llama_context_default_params()
        params.n_ctx = context + BRANCH_TOKENS
        params.n_batch = params.n_ubatch = BATCH
        params.n_outputs_max = MAX_OUTPUTS
        params.n_seq_max = 1 + MAX_BRANCHES
        params.kv_unified = True  # so that a branch refers to the prompt's cache, and copies nothing
        params.n_threads = params.n_threads_batch = threads
        handle = llama_cpp.llama_init_from_model(self._model, params)
        if not handle:
            raise PregoError(f"{self.path}: no room for a context of {context} tokens: {last_failure()}")
        self._context = handle
        self._cache = llama_cpp.llama_get_memory(handle)
        self._batch = llama_cpp.llama_batch_init(BATCH, 0, params.n_seq_max)

    def tokenize(self, text: str) -> list[int]:
        data = text.encode()
        tokens = (llama_cpp.llama_token * (len(data) + 8))()
        count = llama_cpp.llama_tokenize(self._vocab, data, len(data), tokens, len(tokens), True, False)
        return tokens[:count]

    def spell(self, token: int) -> bytes:
        """A token's bytes. The end of the text reads as the end of a line."""
        if llama_cpp.llama_vocab_is_eog(self._vocab, token):
            return b"\n."
        text = ctypes.create_string_buffer(256)
        length = llama_cpp.llama_token_to_piece(self._vocab, token, text, len(text), 0, False)
        return text.raw[: max(length, 0)]

    def read(self, prompt: list[int]) -> Logits:
        """The logits that follow `prompt`. Only what differs from the last prompt is evaluated."""
        self.fork(0)
        kept = min(shared_length(self._cached, prompt), len(prompt) - 1)
        llama_cpp.llama_memory_seq_rm(self._cache, 0, kept, -1)
        self._cached = prompt[:kept]
        for start in range(kept, len(prompt), BATCH):
            part = prompt[start : start + BATCH]
            self._decode([(token, start + offset, [0]) for offset, token in enumerate(part)], outputs=1)
            self._cached += part
        return self._logits(-1)

    def fork(self, count: int) -> None:
        """Replace the branches by `count` empty ones, numbered from 0, that continue the prompt."""
        for branch in range(self._forks):
            llama_cpp.llama_memory_seq_rm(self._cache, 1 + branch, -1, -1)
        for branch in range(count):
            llama_cpp.llama_memory_seq_cp(self._cache, 0, 1 + branch, -1, -1)
        self._forks = count

    def grow(self, nodes: Mapping[Tokens, Sequence[int]]) -> Iterator[tuple[Tokens, Logits]]:
        """Add each path's last token to the branches that share the path, and yield the logits after it."""
        paths = sorted(nodes, key=len)
        for start in range(0, len(paths), MAX_OUTPUTS):
            part = paths[start : start + MAX_OUTPUTS]
            entries = [
                (path[-1], len(self._cached) + len(path) - 1, [1 + branch for branch in nodes[path]])
                for path in part
            ]
            self._decode(entries, outputs=len(part))
            yield from ((path, self._logits(index)) for index, path in enumerate(part))

    def _open(self, *, vocab_only: bool) -> None:
        params = llama_cpp.llama_model_default_params()
        params.vocab_only = vocab_only
        params.n_gpu_layers = -1
        # Mapped, the file would stay in memory beside the weights' repacked or GPU copy.
        params.load_mode = llama_cpp.LLAMA_LOAD_MODE_NONE
        _errors.clear()
        model = llama_cpp.llama_model_load_from_file(bytes(self.path), params)
        if not model:
            verdict = "not a usable GGUF model" if vocab_only else "cannot load"
            raise PregoError(f"{self.path}: {verdict}: {last_failure()}")
        self._model = model
        self._vocab = llama_cpp.llama_model_get_vocab(model)

    def _decode(self, entries: Sequence[tuple[int, int, list[int]]], *, outputs: int) -> None:
        """Evaluate (token, position, sequences) entries, with logits for the last `outputs` of them."""
        batch = self._batch
        batch.n_tokens = len(entries)
        for index, (token, position, sequences) in enumerate(entries):
            batch.token[index], batch.pos[index], batch.n_seq_id[index] = token, position, len(sequences)
            batch.logits[index] = index >= len(entries) - outputs
            for place, sequence in enumerate(sequences):
                batch.seq_id[index][place] = sequence
        if status := llama_cpp.llama_decode(self._context, batch):
            raise PregoError(f"{self.path}: llama.cpp failed with status {status}: {last_failure()}")

    def _logits(self, index: int) -> Logits:
        pointer = llama_cpp.llama_get_logits_ith(self._context, index)
        logits = np.ctypeslib.as_array(pointer, (llama_cpp.llama_vocab_n_tokens(self._vocab),)).copy()
        if not np.isfinite(logits).all():
            raise PregoError(f"{self.path}: the model is damaged: its output is not finite")
        return logits


def shared_length(first: Sequence[int], second: Sequence[int]) -> int:
    differences = (index for index, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differences, min(len(first), len(second)))
