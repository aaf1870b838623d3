"""The remote anticipator: against llama.cpp's own server, and against one that misbehaves on cue."""

import json
import shutil
import subprocess
import threading
import time
import urllib.request
from contextlib import closing, suppress
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from prego_edge.anticipate.model import Unavailable
from prego_edge.anticipate.open import model_for, open_anticipator
from prego_edge.anticipate.settings import LlmSettings
from prego_edge.core.anticipation import Situation
from prego_edge.core.graph.rules import learn
from prego_edge.errors import PregoError
from tests.support.broker_fixtures import free_port, wait_until
from tests.support.stub_models import RUNS, STEPS

KEY = "sk-made-up-0123"
AFTER_TWO = Situation(None, None, STEPS[:2])  # the wheel is due: letter F, number 5


def studied(url, timeout=60, endpoint=(), **settings):
    model = model_for(LlmSettings(endpoint={"url": url, **dict(endpoint)}, timeout=timeout, **settings))
    model.study(RUNS, STEPS)
    return model


def best(forecast):
    return min(forecast.surprise, key=forecast.surprise.get)


@pytest.fixture(scope="module")
def llama_server(gguf, tmp_path_factory):
    """Its URL, and the settings that give its key."""
    if not shutil.which("llama-server"):
        pytest.skip("needs llama.cpp's llama-server on the PATH")
    port, key_file = free_port(), tmp_path_factory.mktemp("server") / "key"
    key_file.write_text(f"{KEY}\n")
    options = f"--host 127.0.0.1 --port {port} --api-key {KEY} -t 1 -c 1024 -np 1 --chat-template chatml"

    def healthy():
        assert server.poll() is None
        with suppress(OSError):
            return urllib.request.urlopen(f"http://127.0.0.1:{port}/health").read()

    with subprocess.Popen(
        ["llama-server", "-m", gguf, *options.split()], stderr=subprocess.DEVNULL
    ) as server:
        try:
            wait_until(healthy, 120)
            yield f"http://127.0.0.1:{port}/v1", {"key_file": key_file}
        finally:
            server.kill()


@pytest.mark.parametrize("symbols", ["letters", "numerical"])
def test_the_real_server_scores_as_the_local_model_does(llama_server, gguf, symbols):
    url, key = llama_server
    forecasts = []
    for source in ({"model": gguf}, {"endpoint": {"url": url, **key}}):
        settings = LlmSettings(**source, symbols=symbols, threads=1)
        with closing(open_anticipator(settings, learn(RUNS), wait=True)) as llm:
            forecasts.append(llm.answer(Situation(None, None, ("frame", "roof", "axle"))).surprise)
    here, there = forecasts
    likely = [step for step in STEPS if here[step] < 4]
    assert len(likely) > 1
    assert [there[step] for step in likely] == pytest.approx([here[step] for step in likely], abs=0.5)


def test_the_real_server_answers_under_the_papers_rule_and_as_a_chat(llama_server):
    url, key = llama_server
    paper = studied(url, endpoint=key, rule="paper", symbols="numerical", temperature=0)
    assert paper.answer(Situation(None, None, STEPS[:-1])).anticipated == {STEPS[-1]}
    assert set(studied(url, endpoint=key | {"chat": True}).answer(AFTER_TWO).surprise) == set(STEPS)


def test_the_real_server_wants_its_key(llama_server):
    with pytest.raises(PregoError, match=r"HTTP 401.*check the key"):
        studied(llama_server[0]).answer(AFTER_TWO)


class Scripted(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append((time.monotonic(), self.headers["Authorization"], request))
        is_python = self.headers["User-Agent"].startswith("Python")  # which Cloudflare turns away
        status, headers, body = (403, {}, {}) if is_python else self.server.reply(request)
        with suppress(OSError):
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())


def completion(text, top=None):
    return 200, {}, {"choices": [{"text": text, "logprobs": top and {"top_logprobs": [top]}}]}


@pytest.fixture
def server():
    """Set its `reply` to a function from a request to (status, headers, body)."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Scripted) as server:
        server.url, server.requests = f"http://127.0.0.1:{server.server_port}/v1", []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_openais_five_alternatives_bound_the_steps_that_are_not_listed(server):
    top = {" F": -0.1, " B": -3.1, "\n": -4.0, " the": -5.0, " x": -6.1}
    server.reply = lambda request: (400, {}, {}) if request["logprobs"] > 5 else completion(" F", top)
    model = studied(server.url)
    for _ in range(2):
        expected = dict.fromkeys(STEPS, 6) | {"wheel": 0, "cabin": 3}
        assert model.answer(AFTER_TWO).surprise == pytest.approx(expected)
    assert [request["logprobs"] for *_, request in server.requests] == [20, 5, 5]


def test_numbers_that_start_alike_are_followed_to_their_end(server):
    following = {",": {" ": 0}, " ": {"1": -0.1, "2": -3}, "1": {",": -2, "2": -0.2}, "2": {",": 0}}
    server.reply = lambda request: completion("", following[request["prompt"][-1]])
    steps = [f"step-{number:02}" for number in range(13)]
    model = model_for(LlmSettings(endpoint={"url": server.url}, symbols="numerical"))
    model.study([], steps)
    surprise = model.answer(Situation(None, None, ("step-00",))).surprise
    assert [surprise[steps[number]] for number in (12, 1, 2)] == pytest.approx([0, 1.8, 2.7])


@pytest.mark.parametrize("refuses", [False, True])
def test_a_server_without_log_probabilities_is_judged_by_its_text(server, refuses):
    server.reply = lambda request: (400, {}, {}) if refuses and "logprobs" in request else completion(" F B")
    model = studied(server.url)
    forecast = model.answer(AFTER_TWO)
    assert (best(forecast), forecast.anticipated) == ("wheel", None)
    assert forecast.surprise["roof"] > 2
    server.requests.clear()
    model.answer(AFTER_TWO)
    assert not any("logprobs" in request for *_, request in server.requests)


def test_a_chat_model_answers_the_papers_prompt(server):
    server.reply = lambda _: (200, {}, {"choices": [{"message": {"content": "5."}}]})
    model = studied(server.url, endpoint={"chat": True}, rule="paper", symbols="numerical", temperature=0)
    assert model.answer(AFTER_TWO).anticipated == {"wheel"}
    ((*_, request),) = server.requests
    assert request["messages"][-1]["content"].endswith(" -1, 3, 0\nNext Symbol:\n")


@pytest.mark.parametrize(
    ("header", "seconds"), [("7", 7), (30, 30), ("86400", 60), ("soon", 0), ("9" * 5000, 0)], ids=range(5)
)
def test_retry_after_is_seconds_or_a_date_with_a_cap(server, header, seconds):
    def reply(_):
        return (
            429,
            {"Retry-After": header if isinstance(header, str) else formatdate(time.time() + header)},
            {},
        )

    server.reply = reply
    with pytest.raises(Unavailable, match="429") as refusal:
        studied(server.url).answer(AFTER_TWO)
    assert refusal.value.retry_after == pytest.approx(seconds, abs=5)


@pytest.mark.parametrize("wait", [True, False])
def test_a_429_is_waited_out(server, wait):
    busy = [(429, {"Retry-After": "1"}, {})]
    server.reply = lambda _: busy.pop() if busy else completion(" F", {" F": -0.1, " B": -2})
    with closing(open_anticipator(LlmSettings(endpoint={"url": server.url}), learn(RUNS), wait=wait)) as llm:
        wait_until(lambda: wait or llm.status().fusion)
        llm.prepare(AFTER_TWO)
        assert wait or llm.wait_ready(60)
        assert best(llm.forecast(AFTER_TWO)) == "wheel"
    (first, *_), (second, *_) = server.requests[:2]
    assert second - first >= 1


def test_a_silent_or_absent_server_is_unavailable(server):
    released = threading.Event()
    server.reply = lambda _: released.wait(60) and completion("")
    with pytest.raises(Unavailable, match="timeout"):
        studied(server.url, timeout=0.2).answer(AFTER_TWO)
    released.set()
    with pytest.raises(Unavailable, match="Connection refused"):
        studied(f"http://127.0.0.1:{free_port()}/v1").answer(AFTER_TWO)


@pytest.mark.parametrize(
    "reply",
    [
        (401, {}, {"error": f"Incorrect key: {KEY}"}),
        (302, {"Location": "/elsewhere"}, {}),
        (200, {}, f"<html>{KEY}"),
        (200, {}, {"choices": [{"text": "", "logprobs": {"content": [7]}}]}),
    ],
)
def test_a_bad_reply_gives_one_line_without_the_key(server, reply, monkeypatch):
    monkeypatch.setenv("LLM_KEY", KEY)
    server.reply = lambda _: reply
    with pytest.raises(PregoError, match=r"HTTP (401|302)|not an OpenAI completion") as refusal:
        studied(server.url, endpoint={"key_env": "LLM_KEY"}).answer(AFTER_TWO)
    assert KEY not in str(refusal.value)
    assert [authorization for _, authorization, _ in server.requests] == [f"Bearer {KEY}"]


def test_a_missing_key_is_refused_at_the_start(server):
    settings = LlmSettings(endpoint={"url": server.url, "key_env": "NOT_SET_ANYWHERE"})
    with pytest.raises(PregoError, match="the variable NOT_SET_ANYWHERE: expected the key"):
        open_anticipator(settings, learn(RUNS), wait=False)


@pytest.mark.parametrize(
    "logprobs",
    [
        {"top_logprobs": [{"F": -9.0, "B": -3.1, "\n": -4.0}]},
        {"tokens": ["F"], "top_logprobs": [{"F": -0.7, "B": -9.0, "\n": -4.0}]},
        {"tokens": ["F"], "token_logprobs": [-0.1], "top_logprobs": [{"B": -3.1, "F": -9.0}]},
    ],
)
def test_tokens_that_overwrite_each_other_do_not_invert_the_forecast(server, logprobs):
    server.reply = lambda _: (200, {}, {"choices": [{"text": " F", "logprobs": logprobs}]})
    assert best(studied(server.url).answer(AFTER_TWO)) == "wheel"
    assert "logprobs" not in server.requests[-1][-1]


def test_tokens_that_are_spelt_alike_add_up(server):
    listed = [{"token": token, "logprob": value} for token, value in [("▁F", -1), ("B", -0.9), ("F", -1.5)]]
    choice = {"message": {"content": "B"}, "logprobs": {"content": [{"top_logprobs": listed * 2}]}}
    server.reply = lambda _: (200, {}, {"choices": [choice]})
    assert best(studied(server.url, endpoint={"chat": True}).answer(AFTER_TWO)) == "wheel"


def test_a_model_that_wants_max_completion_tokens_gets_it_from_then_on(server):
    complaint = {
        "error": {"message": "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."}
    }
    server.reply = lambda request: (
        (400, {}, complaint) if "max_tokens" in request else completion("F", {"F": -0.1})
    )
    model = studied(server.url, endpoint={"chat": True})
    for _ in range(2):
        model.answer(AFTER_TWO)
    assert [request.get("max_completion_tokens") for *_, request in server.requests] == [None, 1, 1]
