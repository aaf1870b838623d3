from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st

from prego_edge.anticipate.prompts import Prompts
from prego_edge.anticipate.settings import LlmSettings, PromptKind, SymbolKind
from prego_edge.anticipate.symbols import Symbols
from prego_edge.core.anticipation import Situation
from prego_edge.errors import PregoError
from prego_edge.system.yamlfile import YamlFile
from tests.support.stub_models import make_run

TRICKS = [",", "\n", "---", "Next Symbol:", "Steps:", " ", "-1", "</s>", "<|endoftext|>", "a", "\u2028", "."]
tricky_names = st.lists(st.sampled_from(TRICKS) | st.text(max_size=4), min_size=1, max_size=5).map("".join)


def prompts_for(runs, **settings):
    steps = [step for run in runs for step in run.names]
    return Prompts(LlmSettings(model="m.gguf", **settings), runs, steps, len)


@pytest.mark.parametrize(
    ("prompt", "headings"),
    [
        ("referenced", ("Sequence type:", "Input Sequence:", "Next Symbol:")),
        ("unreferenced", ("Context:", "Input:", "Output:")),
    ],
)
def test_the_papers_prompts(prompt, headings):
    prompts = prompts_for([make_run("r", "bca", "crane", "a08")], prompt=prompt, symbols="numerical")
    expected = "{0} a08\n{1}\n -1, 1, 2\n{2}\n 0\n---\n{0} a09\n{1}\n -1, 1\n{2}\n".format(*headings)
    assert prompts.write(Situation("crane", "a09", ("b",))) == expected


def test_the_default_prompt_grows_by_one_answer_a_step():
    prompts = prompts_for([make_run("r", "bca")])
    assert prompts.write(Situation(None, None, ("b",))) == "Steps: B C A\nSteps: B"
    assert prompts.write(Situation(None, None, ("b", "new"))) == "Steps: B C A\nSteps: B D"


@pytest.mark.parametrize("prompt", get_args(PromptKind))
@given(names=st.lists(tricky_names, min_size=4, max_size=4, unique=True))
def test_no_name_changes_the_structure_of_a_prompt(prompt, names):
    def structure(first, second, third, variant):
        run = make_run("r", [first, second, third], "p", variant)
        prompts = prompts_for([run], prompt=prompt, symbols="semantic")
        assert len(set(prompts.answers.values())) == 3
        text = prompts.write(Situation("p", variant, (first, second, variant)))
        punctuation = [character for character in text if not character.isalnum() and character != "-"]
        return punctuation, text.count("---"), text.count(" -1")

    assert structure(*names) == structure("one", "two", "three", "four")


@pytest.mark.parametrize("kind", get_args(SymbolKind))
@pytest.mark.parametrize("count", [1, 51, 52, 700])
def test_every_symbol_reads_back_as_its_own_step(kind, count):
    steps = [f"Step {number // 2}{'!' * (number % 2)}" for number in range(count)]
    symbols = Symbols(steps, kind, seed=0, tokens=len)
    assert [symbols.named(f" {symbols[step]}\n---".encode()) for step in steps] == steps
    assert symbols.named(f" {symbols['a stranger']}\n".encode()) is None


def test_a_cut_answer_names_a_step_only_if_no_other_fits():
    symbols = Symbols(["attach wheel", "attach window"], "semantic", seed=0, tokens=len)
    assert symbols.named(b" attach-wh") == "attach wheel"
    assert symbols.named(b" attach-w") is symbols.named(b" attach-wh,") is symbols.named(b"") is None


def test_examples_are_the_procedures_with_the_variants_first_and_never_the_left_out_run():
    runs = [make_run(f"r{number}", "abcdefgh", "crane", f"v{number}") for number in range(9)]
    prompts = prompts_for([make_run("t", "xyz", "truck"), *runs], context=100)

    def labels(situation):
        return [line.partition(":")[0] for line in prompts.write(situation).splitlines()[:-1]]

    assert labels(Situation("crane", "v7", ())) == ["v0", "v1", "v7"]
    assert labels(Situation("crane", "v7", (), without="r7")) == ["v0", "v1", "v2"]
    assert labels(Situation("truck", None, ())) == ["truck"]


@given(count=st.integers(0, 600), context=st.integers(64, 400))
def test_a_prompt_always_fits_and_keeps_the_newest_steps(count, context):
    prompts = prompts_for([make_run(f"r{number}", "abc") for number in range(40)], context=context)
    text = prompts.write(Situation(None, None, ("a",) * count + ("c", "b")))
    assert len(text) <= context - 8
    assert text.endswith(" C B")


@pytest.mark.parametrize(
    ("block", "message"),
    [
        ("{}", "give either model"),
        ("{model: m.gguf, endpoint: {url: 'http://127.0.0.1/v1'}}", "give either model"),
        ("{endpoint: {url: 'http://me:hunter2@127.0.0.1/v1'}}", "keep secrets out"),
        ("{endpoint: {url: '127.0.0.1:8080'}}", "expected a URL"),
        ("{model: m.gguf, rules: paper}", "rules: unknown key"),
    ],
)
def test_bad_settings_are_refused_by_name(tmp_path, block, message):
    (tmp_path / "c.yaml").write_text(block)
    with pytest.raises(PregoError, match=f"c.yaml:1: .*{message}") as refusal:
        YamlFile(tmp_path / "c.yaml").parse(LlmSettings)
    assert "hunter2" not in str(refusal.value)
