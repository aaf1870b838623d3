"""From a Hugging Face model or a GGUF to a quantized GGUF that has been seen to work."""

import math
import shutil
from collections import Counter
from pathlib import Path

import llama_cpp

from prego_edge.anticipate.llama import Llama
from prego_edge.anticipate.local import free_memory
from prego_edge.anticipate.settings import LlmSettings
from prego_edge.errors import PregoError
from prego_edge.system.files import MIB, replacing
from prego_export.llm import agreement
from prego_export.llm.architecture import Architecture
from prego_export.llm.quantize import quantize
from prego_export.llm.source import Source
from prego_export.llm.vocabulary import Vocabulary, read_vocabulary
from prego_export.llm.write_f16 import write_f16
from prego_export.progress import console

QUANTS = ("F16", "Q8_0", "Q5_K_M", "Q4_K_M")
GIB = 1024 * MIB
# A larger original is compared only on request, since that takes its whole size in memory.
COMPARED_UP_TO = 4 * GIB
PROBES = (
    "Steps: A B c AQ\nSequence type: a08\nInput Sequence:\n -1, 7, 12, 1305\nNext Symbol:\n 37\n---\n",
    "attach-wheel, Schraube lösen, 拧紧螺丝, ☀ ✂ 🔩",
)


def convert(model: str, output: Path, quant: str, *, compare: bool = False) -> None:
    quant = quant.upper()
    if quant not in QUANTS:
        raise PregoError(f"--quant {quant}: expected one of {', '.join(QUANTS)}")
    if output.exists() and Path(model).exists() and output.samefile(model):
        raise PregoError(f"{output}: this is the model being converted; name another file to write")
    if output.is_file() and output.stat().st_size and not _is_gguf(output):
        raise PregoError(f"{output}: exists and is not a GGUF file; name another file to write")
    with replacing(output) as draft:
        if Path(model).is_file():
            original = Path(model)
            _from_gguf(original, draft, output, quant)
        else:
            original = _from_hugging_face(Source.find(model), draft, output, quant)
        context = LlmSettings(model=draft).context
        llama = Llama(draft)
        needed = llama.memory(context := min(context, llama.max_context))
        try:
            console.print(_try_out(draft, original, llama.memory(agreement.CONTEXT), compare))
        except PregoError as error:
            raise PregoError(str(error).replace(str(draft.absolute()), model)) from None
    console.print(
        f"Wrote {output}: {quant}, {_size(output.stat().st_size)}. "
        f"A station needs {_size(needed)} of free memory for it, with a context of {context} tokens."
    )


def _is_gguf(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"GGUF"


def _from_hugging_face(source: Source, draft: Path, output: Path, quant: str) -> Path:
    """Write `draft`, and return the half-precision file that it was made from."""
    architecture, vocabulary = Architecture.read(source), read_vocabulary(source)
    weights = sum(math.prod(tensor.shape) for tensor in architecture.tensors())
    half = draft if quant == "F16" else draft.with_name(f"half-{draft.name}")
    needs = {output.parent: _most_bytes(weights, quant) + (0 if half == draft else 2 * weights)}
    if source.on_hub and not source.has_weights():
        needs[source.folder] = 2 * weights
    _check_disk(needs)

    write_f16(source, architecture, vocabulary, half)
    _check_tokens(source, vocabulary, half)
    if half != draft:
        quantize(half, draft, quant, source.name)
    return half


def _from_gguf(original: Path, draft: Path, output: Path, quant: str) -> None:
    agreement.start_worker(original).close()  # a foreign file may abort llama.cpp, so not here first
    llama = Llama(original)
    _check_disk({output.parent: _most_bytes(llama.weights, quant)})
    if llama.metadata("general.file_type") == str(getattr(llama_cpp, f"LLAMA_FTYPE_MOSTLY_{quant}")):
        shutil.copyfile(original, draft)
        return
    if original.stat().st_size < 2 * llama.weights:
        console.print(f"{original} is quantized already; its original would give a better {quant}.")
    quantize(original, draft, quant, str(original))


def _most_bytes(weights: int, quant: str) -> int:
    """Rows too narrow for a K-quant take a wider type, up to Q8_0's 8.5 bits."""
    return (2 * weights if quant == "F16" else weights * 17 // 16) + 16 * MIB


def _check_disk(needs: dict[Path, int]) -> None:
    by_disk: Counter[int] = Counter()
    for folder, size in needs.items():
        by_disk[folder.stat().st_dev] += size
    for folder in needs:
        needed, free = by_disk[folder.stat().st_dev], shutil.disk_usage(folder).free
        if needed > free:
            raise PregoError(
                f"{folder}: converting needs {_size(needed)} of disk, and {_size(free)} are free"
            )


def _check_tokens(source: Source, vocabulary: Vocabulary, half: Path) -> None:
    llama = Llama(half)
    if any(llama.tokenize(text) != vocabulary.encode(text) for text in PROBES):
        raise PregoError(f"{source.name}: its tokenizer is not supported: llama.cpp splits text differently")


def _try_out(result: Path, original: Path, needed: int, compare: bool) -> str:
    if needed > free_memory():
        return "The model was not tried out: this machine has too little free memory."
    answers = agreement.ask(result)
    report = (
        f"On {len(agreement.QUESTIONS)} next-step prompts it names the true step {answers.right()} times."
    )
    if original == result:
        return report
    if original.stat().st_size > COMPARED_UP_TO and not compare:
        return (
            f"{report} --compare gives its agreement with the original, in {_size(original.stat().st_size)}."
        )
    reference = agreement.ask(original)
    return (
        f"{report} Agreement with the original: the same best step {answers.same_best(reference)} times, "
        f"and {1 - answers.distance(reference):.1%} of the probability."
    )


def _size(count: int) -> str:
    return f"{count / GIB:.1f} GiB" if count >= GIB else f"{count / MIB:.0f} MiB"
