"""The anticipator on real GGUF files."""

from collections import Counter
from contextlib import closing

import gguf as gguf_format
import numpy as np
import pytest
from scipy.special import log_softmax, softmax

from prego_edge.anticipate import local, tree
from prego_edge.anticipate.llama import Llama
from prego_edge.anticipate.model import Sampling
from prego_edge.anticipate.open import open_anticipator
from prego_edge.anticipate.settings import LlmSettings
from prego_edge.anticipate.waiting import WaitingAnticipator
from prego_edge.bundle import PROCEDURE, Bundle
from prego_edge.bundle.rules import load_rules
from prego_edge.bundle.runfile import write_runs
from prego_edge.core.anticipation import Situation
from prego_edge.core.graph.rules import learn
from prego_edge.errors import PregoError
from prego_export.evaluation.judging import judge
from prego_export.llm.convert import convert
from prego_export.llm.fitting import fit_into_bundle
from tests.support.generated_llama import SMALL, generate_llama
from tests.support.programs import edge, export, of_type, refusal, replay
from tests.support.stub_models import RUNS, STEPS, make_run


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    """Llama 2's layout and tokenizer, with random weights and a context of 512 tokens."""
    folder = tmp_path_factory.mktemp("tiny")
    convert(str(generate_llama(folder, **SMALL)), folder / "tiny.gguf", "F16")
    return folder / "tiny.gguf"


@pytest.fixture(scope="module")
def llama(tiny):
    llama = Llama(tiny)
    llama.load(context=512, threads=1)
    return llama


@pytest.fixture
def bundle(tmp_path):
    write_runs(tmp_path / "runs.jsonl", RUNS)
    export("procedure", tmp_path / "runs.jsonl", "-o", tmp_path / "bundle")
    return tmp_path / "bundle"


def waiting(model, runs=RUNS, **settings):
    return closing(open_anticipator(LlmSettings(model=model, threads=1, **settings), learn(runs), wait=True))


def studied(model, runs, **settings):
    """The model itself, in this process."""
    instance = local.LocalModel(model, LlmSettings(model=model, threads=1, **settings))
    instance.study(runs, learn(runs).steps)
    return instance


def one_by_one(llama, tokens, start):
    return sum(log_softmax(llama.read(tokens[:place]))[tokens[place]] for place in range(start, len(tokens)))


def test_the_tree_scores_as_separate_passes_do(llama):
    chance = np.random.default_rng(0)
    answers = [tuple(chance.integers(300, 304, chance.integers(1, 12)).tolist()) for _ in range(90)]
    prompt = llama.tokenize("Steps: A B C")
    expected = [one_by_one(llama, [*prompt, *answer], len(prompt)) for answer in answers]
    assert tree.score(llama, prompt, answers) == pytest.approx(expected, abs=0.05)


def test_numbers_that_start_alike_are_scored_whole(tiny, llama):
    steps = [f"step-{number:02}" for number in range(13)]
    model = studied(tiny, [make_run("r", steps)], symbols="numerical", prompt="unreferenced")
    model.load()
    surprise = model.answer(Situation(None, None, ())).surprise
    prompt = "Input:\n -1, " + ", ".join(map(str, range(12))) + "\nOutput:\n 12\n---\nInput:\n -1\nOutput:\n"
    start = len(llama.tokenize(prompt))
    one, twelve = (one_by_one(llama, llama.tokenize(f"{prompt} {number}\n"), start) for number in (1, 12))
    assert surprise["step-12"] - surprise["step-01"] == pytest.approx(one - twelve, abs=0.05)


def test_samples_follow_the_nucleus_of_the_distribution(llama):
    prompt = llama.tokenize("Steps: A B C")
    chances = softmax(llama.read(prompt) / 0.2)
    ranked = np.argsort(-chances)
    nucleus = ranked[: np.searchsorted(chances[ranked].cumsum(), 0.9) + 1]
    drawn = Counter()
    for seed in range(80):
        drawn.update(tree.sample(llama, prompt, Sampling(25, 1, 0.2, seed), lambda _: True))
    assert set(drawn) <= {llama.spell(token) for token in nucleus}
    best = chances[ranked[0]] / chances[nucleus].sum()
    assert drawn[llama.spell(ranked[0])] / 2000 == pytest.approx(best, abs=0.04)


def test_samples_continue_their_own_branch(llama):
    prompt = llama.tokenize("Steps: A B C")
    tokens = list(prompt)
    for _ in range(5):
        tokens.append(int(llama.read(tokens).argmax()))
    greedy = b"".join(map(llama.spell, tokens[len(prompt) :]))
    assert tree.sample(llama, prompt, Sampling(25, 5, 0, 0), lambda _: True) == [greedy] * 25


@pytest.mark.parametrize("symbols", ["letters", "numerical", "semantic", "random"])
def test_smollm_expects_the_next_step_of_a_rigid_procedure(gguf, symbols):
    with waiting(gguf, symbols=symbols) as llm:
        for place in (1, 4, 2):
            surprise = llm.answer(Situation(None, None, STEPS[:place])).surprise
            assert set(surprise) == set(STEPS)
            assert surprise[STEPS[place]] == 0 < surprise[STEPS[place + 1]]


def test_200_steps_are_scored_in_one_pass_of_one_token(gguf, monkeypatch):
    steps = tuple(f"step-{number}" for number in range(200))
    model = studied(gguf, [make_run("r", steps)])
    model.load()
    model.answer(Situation(None, None, steps[:20]))
    passes, decode = [], Llama._decode
    monkeypatch.setattr(Llama, "_decode", lambda *a, **k: passes.append(len(a[1])) or decode(*a, **k))
    best = [model.answer(Situation(None, None, steps[:n])).surprise[steps[n]] == 0 for n in range(21, 31)]
    assert passes == [1] * 10
    assert all(best)


@pytest.mark.parametrize("rule", ["paper", "paper-code"])
def test_the_papers_rule_flags_what_was_not_anticipated_the_same_every_time(gguf, rule):
    situation = Situation(None, None, STEPS[:-1])
    with waiting(gguf, RUNS[:3], rule=rule, symbols="numerical") as llm:
        first = llm.forecast(situation)
        llm.use(learn(RUNS[:3]))
        right, wrong = judge(learn(RUNS), [RUNS[0], make_run("w", [*STEPS[:-1], STEPS[0]])], llm)
        assert llm.forecast(situation) == first
    assert first.anticipated == {STEPS[-1]}
    assert 5 in wrong.flagged - right.flagged


@pytest.mark.parametrize("settings", [{}, {"rule": "paper-code"}])
def test_500_steps_fit_a_context_of_512_tokens(tiny, settings):
    history = tuple(STEPS[place % 5] for place in range(500))
    with waiting(tiny, **settings) as llm:
        for count in range(0, 501, 1 if not settings else 10):
            assert set(llm.answer(Situation(None, None, history[:count])).surprise) == set(STEPS)
        if not settings:
            changed = llm.answer(Situation(None, None, (*history[:-1], STEPS[5])))
            assert changed != llm.answer(Situation(None, None, history))


@pytest.mark.parametrize("wait", [True, False])
def test_a_prompt_that_cannot_fit_is_refused_at_the_start(tiny, wait):
    with pytest.raises(PregoError, match="no correct run fits a context of 512 tokens"):
        open_anticipator(LlmSettings(model=tiny), learn([make_run("long", STEPS * 100)]), wait=wait)


def test_a_model_larger_than_the_free_memory_is_not_loaded(tiny, monkeypatch):
    monkeypatch.setattr(local, "free_memory", lambda: 100 << 20)
    with pytest.raises(PregoError, match=r"does not fit: it needs 15\d MiB, and 100 MiB are free"):
        studied(tiny, RUNS).load()


def test_a_refused_allocation_is_reported_with_the_memory_needed_and_free(tiny, monkeypatch):
    monkeypatch.setattr("llama_cpp.llama_init_from_model", lambda *_: None)
    with pytest.raises(PregoError, match=r"no room for a context .* needs 15\d MiB, and \d+ MiB are free"):
        studied(tiny, RUNS).load()


def foreign(path, _):
    writer = gguf_format.GGUFWriter(path, "whisper")
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda path, data: None, "No such file"),
        (lambda path, data: path.write_bytes(b""), "not a GGUF file"),
        (lambda path, data: path.write_bytes(data[:2000]), "not a usable GGUF"),
        (lambda path, data: path.write_bytes(data[:-2000]), "not within the file bounds"),
        (lambda path, data: path.write_bytes(data[:8] + b"\xff" * 64 + data[72:]), "not a usable GGUF"),
        (foreign, "whisper"),
    ],
)
def test_a_bad_file_is_refused_at_the_start(tiny, tmp_path, make, message):
    make(tmp_path / "bad.gguf", tiny.read_bytes())
    with pytest.raises(PregoError, match=f"bad.gguf: .*{message}"):
        open_anticipator(LlmSettings(model=tmp_path / "bad.gguf"), learn(RUNS), wait=False)


def test_damaged_weights_give_an_error_and_no_score(tiny, bundle, tmp_path):
    (tmp_path / "bad.gguf").write_bytes(tiny.read_bytes()[:-2000] + b"\xff" * 2000)
    message = refusal(edge, "replay", bundle, tmp_path / "runs.jsonl", "--llm", tmp_path / "bad.gguf")
    assert "bad.gguf: the model is damaged" in message


def test_replay_carries_the_models_score_on_every_step(gguf, bundle, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    write_runs(tmp_path / "in.jsonl", [RUNS[0], make_run("skips", STEPS[:2] + STEPS[3:])])
    events = replay(bundle, tmp_path / "in.jsonl", "--llm", gguf)
    scores = [event["scores"]["llm"] for event in of_type(events, "step")]
    assert scores[:8] == [0] * 8 and scores[8] > 1
    assert [event["result"] for event in of_type(events, "verdict")] == ["pass", "fail"]


def test_a_fit_is_kept_for_its_own_model_rules_and_prompt_only(tiny, bundle, tmp_path):
    def fit_with(path, **settings):
        opened = Bundle.open(path)
        settings = LlmSettings(model=tiny, **settings)
        with closing(
            open_anticipator(settings, load_rules(opened), opened, wait=True, cache_dir=cache)
        ) as llm:
            llm.fit()
        return sorted(cache.rglob("*.json"))

    cache = tmp_path / "cache"
    export("fit-llm", bundle, "--llm", tiny)
    assert fit_with(bundle) == []
    (cached,) = fit_with(bundle, symbols="numerical")
    whole = cached.read_text()
    cached.write_bytes(bytes(40))
    assert fit_with(bundle, symbols="numerical")[0].read_text() == whole
    export("procedure", tmp_path / "runs.jsonl", "-o", bundle, "--alarm-budget", 0.2)
    assert len(fit_with(bundle, symbols="numerical")) == 2


def test_rules_edited_during_a_fit_are_not_sealed_by_it(tiny, bundle, monkeypatch):
    fit = WaitingAnticipator.fit

    def edit_meanwhile(llm):
        (bundle / PROCEDURE).write_text("half typed: [")
        return fit(llm)

    monkeypatch.setattr(WaitingAnticipator, "fit", edit_meanwhile)
    with pytest.raises(PregoError, match="edited but not yet sealed"):
        fit_into_bundle(bundle, LlmSettings(model=tiny))
