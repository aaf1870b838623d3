"""The live anticipator beside the real monitor, when the model is slow, stuck, crashing or too large."""

import time

import psutil
import pytest

from prego_edge.anticipate import live
from prego_edge.anticipate.fits import Fits
from prego_edge.anticipate.settings import LlmSettings
from prego_edge.core.anticipation import Situation
from prego_edge.core.graph.rules import learn
from prego_edge.core.judge.monitor import Monitor
from prego_edge.core.observations import StepSeen
from tests.support.broker_fixtures import wait_until
from tests.support.stub_models import RUNS, STEPS, StubModel, make_run

ENOUGH_TO_FIT = [make_run(str(number), STEPS) for number in range(20)]


@pytest.fixture
def start(tmp_path):
    opened = []

    def start(runs=RUNS, timeout=60, **faults):
        model, rules = StubModel(tmp_path / "diary", **faults), learn(runs)
        settings = LlmSettings(model="stub.gguf", timeout=timeout)
        opened.append(live.LiveAnticipator(model, settings, rules, Fits(settings, rules, None, None)))
        monitor = Monitor(rules, opened[-1])
        monitor.start("unit", 0)
        return model, opened[-1], monitor

    yield start
    for anticipator in opened:
        anticipator.close()


def see(monitor, *steps):
    return [event for step in steps for event in monitor.observe(StepSeen(step, at=1))]


def wait_for_state(anticipator, state):
    return wait_until(lambda: (status := anticipator.status()).state == state and status)


def test_steps_carry_the_models_score_before_the_fit_is_done(start):
    _, anticipator, monitor = start(runs=ENOUGH_TO_FIT, seconds=0.1)
    for index, step in enumerate(STEPS[:3]):
        assert anticipator.wait_ready(60)
        assert see(monitor, step)[0].scores["llm"] == index
    assert anticipator.status().fusion is None


def test_the_fit_ends_in_the_background(start):
    _, anticipator, _ = start(runs=ENOUGH_TO_FIT)
    fusion = wait_until(lambda: anticipator.status().fusion)
    assert anticipator.wait_ready(60)
    assert anticipator.forecast(Situation(None, None, ())).fusion == fusion


def test_a_burst_of_steps_never_overlaps_calls_or_mixes_up_answers(start):
    steps = [f"step-{number}" for number in range(20)]
    model, anticipator, monitor = start(runs=[make_run("only", steps)], seconds=0.08)
    assert anticipator.wait_ready(60)
    events = []
    for step in steps:
        events += see(monitor, step)
        time.sleep(0.15 if len(events) % 5 == 0 else 0.025)
    assert [event.type for event in events] == ["step"] * 20
    assert all(event.scores.get("llm", event.index) == event.index for event in events)
    status = anticipator.status()
    assert status.answered + status.late == 20
    assert status.answered and status.late
    assert anticipator.wait_ready(60)
    calls = [call for call, _, _ in model.calls() if call != "load"]
    assert set(calls[::2]) == {"begin"} and set(calls[1::2]) == {"end"}


def test_questions_and_answers_are_bounded(start, monkeypatch):
    monkeypatch.setattr(live, "MAX_ANSWERS", 3)
    model, anticipator, _ = start(runs=RUNS[:1], failing_loads=1)
    wait_for_state(anticipator, "degraded")
    situations = [Situation(None, None, ("frame",) * count) for count in range(1, 100)]
    for situation in situations:
        anticipator.prepare(situation)
    wait_for_state(anticipator, "ready")
    assert anticipator.wait_ready(60)
    assert len(model.times("begin")) <= 1 + live.MAX_QUESTIONS
    assert sum(anticipator.forecast(situation) is not None for situation in situations) == 3


@pytest.mark.parametrize(
    ("faults", "reported"),
    [({"hangs_after": STEPS[:1], "timeout": 2}, "timeout"), ({"crashes_after": STEPS[:1]}, "crashed")],
)
def test_a_stuck_or_crashed_model_raises_no_mistake_and_is_replaced(start, faults, reported):
    _, anticipator, monitor = start(runs=RUNS[:1], **faults)
    assert anticipator.wait_ready(60)
    see(monitor, STEPS[0])
    status = wait_for_state(anticipator, "degraded")
    assert reported in status.fault and "the task graph judges alone" in status.fault

    (event,) = see(monitor, STEPS[1])
    assert list(event.scores) == ["graph"]
    wait_until(lambda: anticipator.wait_ready(0) and anticipator.status().state == "ready")
    assert see(monitor, STEPS[2])[0].scores["llm"] == 2
    assert anticipator.status().fault is None


def test_closing_ends_a_call_that_never_returns(start):
    model, anticipator, _ = start(hangs_after=())
    wait_until(lambda: model.times("begin"))
    anticipator.close()
    wait_until(lambda: not psutil.pid_exists(int(model.calls()[-1][2])))


def test_a_refused_allocation_is_retried_with_growing_gaps_while_the_graph_judges(start):
    model, anticipator, monitor = start(failing_loads=2)
    assert "out of memory" in wait_for_state(anticipator, "degraded").fault
    assert [event.type for event in see(monitor, STEPS[0], STEPS[2])] == ["step", "step", "mistake"]

    status = wait_for_state(anticipator, "ready")
    assert (status.fault, status.failures) == (None, 2)
    first, second, third = model.times("load")
    assert second - first >= 0.5 and third - second >= 1


def test_a_fit_that_keeps_crashing_is_given_up_and_live_steps_are_scored(start, monkeypatch):
    monkeypatch.setattr(live, "FIT_TRIES", 1)
    _, anticipator, monitor = start(runs=ENOUGH_TO_FIT, crashes_in_fit=True)
    wait_until(lambda: (status := anticipator.status()).failures and status.state == "ready")
    for step in STEPS:
        assert anticipator.wait_ready(60)
        assert "llm" in see(monitor, step)[0].scores
    assert (anticipator.status().failures, anticipator.status().fusion) == (1, None)
