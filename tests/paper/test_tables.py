"""The tables, through the real monitor, language model and BERT."""

import pytest

from prego_edge.anticipate.settings import LlmSettings
from prego_edge.anticipate.waiting import WaitingAnticipator
from prego_edge.core.runs import Run, RunStep
from prego_edge.errors import PregoError
from prego_export.llm.convert import convert
from prego_export.paper.benchmark import (
    ASSEMBLY,
    EPIC_TENT,
    MINIROAD,
    TRUE,
    Benchmark,
    ending_in_mistake,
    write_benchmarks,
)
from prego_export.paper.tables import LLAMA_2_CONTEXT, Options, write_tables
from tests.support.generated_llama import SMALL, generate_llama
from tests.support.programs import export, refusal

STEPS = ("base", "cabin", "roof")


def small_benchmark(folder, correct_runs=2):
    train = [Run(f"run-{number}", tuple(map(RunStep, STEPS))) for number in range(correct_runs)]
    faulty = [Run("skipped", ending_in_mistake(["base", "roof"], "wrong_order"))]
    write_benchmarks(folder, [Benchmark(ASSEMBLY, train, {TRUE: faulty, MINIROAD: faulty})])
    return folder


def rows(path, benchmark, table="Table 2"):
    """The cells of one table, by steps and system."""
    sections = (section.splitlines() for section in path.read_text().split("\n## "))
    (lines,) = (lines for lines in sections if lines[0].startswith(table) and lines[0].endswith(benchmark))
    cells = [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines[4:]]
    return {(steps, system): figures for steps, system, *figures in cells}


def f1_and_macro(figures):
    return figures[2].split()[0], figures[3]


def test_the_trivial_rules_score_as_counting_by_hand_does(tmp_path, data):
    export("tables", data, "-o", tmp_path, "--bert", "none", "--alarm-budget", "0.2")
    assembly, tent = (rows(tmp_path / "tables.md", name) for name in (ASSEMBLY, EPIC_TENT))
    assert f1_and_macro(assembly[TRUE, "Flag every step"]) == ("43.0", "21.5")
    assert f1_and_macro(tent[TRUE, "Flag every step"]) == ("16.4", "8.2")
    assert f1_and_macro(assembly[MINIROAD, "Flag every step"]) == ("44.1", "22.1")
    assert f1_and_macro(assembly[TRUE, "Flag steps not in training"]) == ("61.4", "75.9")
    assert assembly[TRUE, "PREGO, any of 25 samples"] == ["", "", "", "", "", "30.7", "94.0", "46.3"]
    assert assembly[TRUE, "Monitor, alarm budget 20%"] != assembly[TRUE, "Monitor, alarm budget 5% (default)"]


def test_one_step_memory_and_bert_flag_the_pair_that_no_correct_run_has(tmp_path, monkeypatch):
    import torch
    from transformers import BertConfig, BertForNextSentencePrediction, BertTokenizer

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "start", *STEPS]
    model = tmp_path / "bert"
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
    torch.manual_seed(0)
    config = BertConfig(vocab_size=len(words), initializer_range=0.2, **sizes)
    BertForNextSentencePrediction(config).save_pretrained(model)
    (model / "vocab.txt").write_text("\n".join(words))
    BertTokenizer.from_pretrained(model).save_pretrained(model)
    monkeypatch.setattr("prego_export.paper.bert.LEARNING_RATE", 3e-3)  # it starts from nothing

    data = small_benchmark(tmp_path / "data", correct_runs=400)
    table = rows(write_tables(data, tmp_path, Options(None, str(model), None)), ASSEMBLY)
    for system in ("One-step memory", "BERT"):
        assert f1_and_macro(table[TRUE, system]) == ("100.0", "100.0")


def test_an_interrupted_command_resumes_and_asks_nothing_twice(tmp_path, monkeypatch):
    gguf, shape = tmp_path / "small.gguf", SMALL | {"max_position_embeddings": LLAMA_2_CONTEXT}
    convert(str(generate_llama(tmp_path / "llama", **shape)), gguf, "F16")
    asked, forecast = [], WaitingAnticipator.forecast

    def interrupted_once(anticipator, situation):
        asked.append(situation.steps)
        if len(asked) == 4:
            raise KeyboardInterrupt
        return forecast(anticipator, situation)

    monkeypatch.setattr(WaitingAnticipator, "forecast", interrupted_once)
    data, tables = small_benchmark(tmp_path / "data"), tmp_path / "tables.md"
    options = Options(LlmSettings(model=gguf, threads=1), None, None)
    tables.write_text("as before")
    with pytest.raises(KeyboardInterrupt):
        write_tables(data, tmp_path, options)
    assert tables.read_text() == "as before"

    write_tables(data, tmp_path, options)
    # Two questions for each of six ways to ask, and the interrupted one again.
    assert len(asked) == 2 * 6 + 1
    systems, symbols, prompts = (rows(tables, ASSEMBLY, f"Table {number}") for number in (2, 3, 4))
    assert systems[TRUE, "PREGO, any of 25 samples"] == symbols[TRUE, "Random"] == prompts[TRUE, "Referenced"]
    assert all(
        figures[0] for table in (symbols, prompts) for (steps, _), figures in table.items() if steps == TRUE
    )

    # Other training runs make other prompts, so the stored answers no longer serve.
    asked[:] = [()] * 3
    with pytest.raises(KeyboardInterrupt):
        write_tables(small_benchmark(data, correct_runs=3), tmp_path, options)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--llm", "absent.gguf"], "absent.gguf: No such file"),
        (["--alarm-budget", "5"], "between 0 and 1"),
        (["--bert", "data"], "data: cannot load it as BERT"),
    ],
)
def test_bad_options_get_one_line(tmp_path, arguments, message):
    data = small_benchmark(tmp_path / "data")
    assert message in refusal(export, "tables", data, "-o", "out", *arguments, cwd=tmp_path)


def test_a_folder_of_bert_that_is_not_there_is_named(tmp_path):
    with pytest.raises(PregoError, match="absent: no such folder"):
        write_tables(small_benchmark(tmp_path / "data"), tmp_path, Options(None, "./absent", None))


def test_a_wrong_folder_or_a_damaged_store_gets_one_line(tmp_path):
    assert "import-benchmark" in refusal(export, "tables", tmp_path, "-o", tmp_path)
    (tmp_path / "answers.sqlite").write_text("not a database, " * 20)
    assert "answers.sqlite: file is not a database" in refusal(
        export, "tables", small_benchmark(tmp_path), "-o", tmp_path
    )
