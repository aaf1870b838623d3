import json
import re
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from prego_edge.anticipate.llama import Llama
from prego_edge.errors import PregoError
from prego_export.llm.convert import PROBES, convert
from tests.support.generated_llama import SMALL, generate_llama
from tests.support.llm_fixtures import SMOLLM
from tests.support.programs import export, refusal

TEXTS = [
    "Sequence type: a08\nInput Sequence:\n -1, 39, 7, 120\nNext Symbol:\n 37\n---\n",
    "The operator's attach-wheel step,  twice;\tthen Schraube lösen, 拧紧螺丝 and 🔩.",
]
LLAMA_3_SPLIT = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)
LLAMA_3_ROPE = {
    "rope_type": "llama3",
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 32,
}


@pytest.fixture(scope="module")
def pristine(tmp_path_factory):
    return generate_llama(tmp_path_factory.mktemp("llama"), **SMALL)


@pytest.fixture
def folder(pristine, tmp_path):
    return shutil.copytree(pristine, tmp_path / "llama")


@pytest.fixture(scope="module")
def half(pristine, tmp_path_factory):
    path = tmp_path_factory.mktemp("half") / "half.gguf"
    convert(str(pristine), path, "F16")
    return path


def assert_same_as_hugging_face(model, gguf, tokenizer=None):
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    tokenizer = tokenizer or AutoTokenizer.from_pretrained(model)
    network = AutoModelForCausalLM.from_pretrained(model, dtype=torch.float32)
    llama = Llama(gguf)
    llama.load(context=256, threads=1)
    for text in TEXTS:
        tokens = tokenizer(text).input_ids
        assert llama.tokenize(text) == tokens
        with torch.no_grad():
            expected = network(torch.tensor([tokens])).logits[0].numpy()
        for length in (1, 9, len(tokens)):
            difference = np.abs(llama.read(tokens[:length]) - expected[length - 1])
            assert difference.max() < 0.03 * expected[length - 1].std()


def edit_config(folder, **changes):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_smollm_keeps_its_token_ids_and_logits(tmp_path):
    from transformers import PreTrainedTokenizerFast

    convert(SMOLLM, tmp_path / "half.gguf", "F16")
    # AutoTokenizer of transformers 5 leaves out the digit splitting that SmolLM2's tokenizer.json states.
    as_published = PreTrainedTokenizerFast.from_pretrained(SMOLLM)
    assert_same_as_hugging_face(SMOLLM, tmp_path / "half.gguf", as_published)


def test_llama_2_layout_keeps_its_token_ids_and_logits(pristine, half):
    assert_same_as_hugging_face(pristine, half)


@pytest.mark.parametrize(
    "changes",
    [
        {"num_key_value_heads": 2, "tie_word_embeddings": True, "rope_scaling": LLAMA_3_ROPE},
        {"attention_bias": True, "vocab_size": 832, "rope_scaling": {"type": "linear", "factor": 4.0}},
    ],
)
def test_relatives_of_llama_2_keep_their_logits(tmp_path, changes):
    folder = generate_llama(tmp_path / "llama", **SMALL | changes)
    convert(str(folder), tmp_path / "half.gguf", "F16")
    assert_same_as_hugging_face(folder, tmp_path / "half.gguf")


def test_a_model_saved_again_by_transformers_converts(pristine, tmp_path):
    from transformers import AutoModelForCausalLM, AutoTokenizer

    for kind in (AutoModelForCausalLM, AutoTokenizer):
        kind.from_pretrained(pristine).save_pretrained(tmp_path / "saved")
    (tmp_path / "saved" / "tokenizer.model").unlink(missing_ok=True)
    convert(str(tmp_path / "saved"), tmp_path / "half.gguf", "F16")
    assert_same_as_hugging_face(tmp_path / "saved", tmp_path / "half.gguf")


def give_bpe(folder, pattern):
    from tokenizers import ByteLevelBPETokenizer, Regex, pre_tokenizers, processors

    tokenizer = ByteLevelBPETokenizer()
    split = pre_tokenizers.Split(Regex(pattern), "isolated")
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [split, pre_tokenizers.ByteLevel(False, use_regex=False)]
    )
    tokenizer.train_from_iterator([*TEXTS, *PROBES] * 2, 800, special_tokens=["<unk>", "<s>", "</s>"])
    tokenizer.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 1)])
    tokenizer.save(str(folder / "tokenizer.json"))
    return tokenizer


def test_llama_3s_way_of_splitting_text_is_kept_and_an_unknown_way_refused(folder, tmp_path):
    tokenizer = give_bpe(folder, LLAMA_3_SPLIT)
    convert(str(folder), tmp_path / "half.gguf", "F16")
    assert Llama(tmp_path / "half.gguf").tokenize(TEXTS[1]) == tokenizer.encode(TEXTS[1]).ids
    give_bpe(folder, r"\S+")
    with pytest.raises(PregoError, match="tokenizer is not supported"):
        convert(str(folder), tmp_path / "half.gguf", "F16")


def test_a_gguf_quantizes_to_each_type_and_reports_its_agreement(half, tmp_path, capsys):
    sizes = [half.stat().st_size]
    for quant in ("Q8_0", "q5_k_m", "Q4_K_M"):
        convert(str(half), tmp_path / "small.gguf", quant)
        sizes.append((tmp_path / "small.gguf").stat().st_size)
        report = capsys.readouterr().err
        assert 80 < float(re.search(r"([\d.]+)% of the probability", report)[1]) <= 100
        assert "of free memory" in report
    assert sizes == sorted(set(sizes), reverse=True)


def test_a_gguf_of_the_wanted_type_is_taken_as_it_is(half, tmp_path):
    convert(str(half), tmp_path / "copy.gguf", "F16")
    assert (tmp_path / "copy.gguf").read_bytes() == half.read_bytes()


def cut(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def poison(folder):
    shard = folder / "model-00002-of-00002.safetensors"
    tensors = load_file(shard)
    tensors["lm_head.weight"][3, 3] = np.inf
    save_file(tensors, shard)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda f: edit_config(f, model_type="gpt2", architectures=["GPT2LMHeadModel"]), "'GPT2LMHeadModel'"),
        (lambda f: edit_config(f, rope_scaling={"type": "yarn"}), "config.json: rope.rope_type"),
        (lambda f: edit_config(f, quantization_config={"bits": 4}), "already quantized"),
        (lambda f: edit_config(f, intermediate_size=768), "but config.json implies"),
        (lambda f: edit_config(f, num_hidden_layers=3), "lack model.layers.2"),
        (lambda f: edit_config(f, num_hidden_layers=1), "has no place"),
        (lambda f: cut(f / "config.json"), "config.json:1: not valid JSON"),
        (lambda f: cut(f / "tokenizer.model"), "tokenizer.model: not a SentencePiece model"),
        (lambda f: (f / "tokenizer.model").unlink(), "neither tokenizer.model nor"),
        (lambda f: cut(f / "model-00001-of-00002.safetensors"), "00001-of-00002.safetensors: .* cut short"),
        (lambda f: (f / "model-00002-of-00002.safetensors").unlink(), "00002-of-00002.safetensors: missing"),
        (poison, "lm_head.weight has values"),
    ],
)
def test_a_bad_model_is_refused_and_the_old_output_stays(folder, half, tmp_path, damage, message):
    output = tmp_path / "out" / "model.gguf"
    output.parent.mkdir()
    shutil.copy(half, output)
    damage(folder)
    with pytest.raises(PregoError, match=message):
        convert(str(folder), output, "Q4_K_M")
    assert list(output.parent.iterdir()) == [output] and output.read_bytes() == half.read_bytes()


def test_a_full_disk_is_found_before_any_work(pristine, tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=2 << 20))
    with pytest.raises(PregoError, match=r"needs \d+ MiB of disk, and 2 MiB are free"):
        convert(str(pristine), tmp_path / "model.gguf", "Q4_K_M")


def test_a_cut_gguf_gets_one_line(half, tmp_path):
    cut(shutil.copyfile(half, tmp_path / "cut.gguf"))
    assert "cut.gguf: not a usable" in refusal(
        export, "llm", tmp_path / "cut.gguf", "-o", tmp_path / "o.gguf"
    )


def test_a_gated_model_says_how_to_get_access(tmp_path, monkeypatch):
    class GatedHub(BaseHTTPRequestHandler):
        """Like the real one, it lists a gated model's files, and refuses to hand them out."""

        def do_GET(self):
            files = [{"type": "file", "path": "config.json", "size": 9, "oid": "0" * 40}]
            info = {"id": "meta/llama", "sha": "0" * 40, "siblings": [{"rfilename": "config.json"}]}
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(files if "/tree/" in self.path else info).encode())

        def do_HEAD(self):
            self.send_response(401)
            self.send_header("X-Error-Code", "GatedRepo")
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), GatedHub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{hub.server_port}")
        monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
        message = refusal(export, "llm", "meta/llama", "-o", tmp_path / "model.gguf")
        hub.shutdown()
    assert "meta/llama: access is gated; accept its licence" in message


def test_the_original_is_never_replaced_by_its_quantized_copy(half, tmp_path):
    original = shutil.copy(half, tmp_path / "model.gguf")
    with pytest.raises(PregoError, match=r"model\.gguf: this is the model being converted"):
        convert(str(original), original, "Q4_K_M")
    assert original.read_bytes() == half.read_bytes()


def test_a_file_of_another_kind_is_never_replaced(folder):
    before = {file: file.read_bytes() for file in folder.iterdir()}
    for file in before:
        with pytest.raises(PregoError, match="exists and is not a GGUF file"):
            convert(str(folder), file, "F16")
    assert {file: file.read_bytes() for file in folder.iterdir()} == before
