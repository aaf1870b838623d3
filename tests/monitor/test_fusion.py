"""How a language model and the graph are combined. The model's answers are scripted."""

import random

import pytest

from prego_edge.core.anticipation import Forecast, Fusion
from prego_edge.core.judge.fusion import fit_fusion
from tests.monitor.builds import LOOSE, RIGID, Shift, alarms, events_of, only, rules_from


class Scripted:
    def __init__(self, answer):
        self.answer = answer
        self.calls = []

    def prepare(self, situation):
        self.calls.append(("prepare", "".join(situation.steps)))

    def forecast(self, situation):
        self.calls.append(("forecast", "".join(situation.steps)))
        return self.answer(situation)


def doubting(step, fusion):
    return Scripted(lambda _: Forecast({name: 30.0 * (name == step) for name in "abcdefg"}, fusion))


def test_the_next_question_is_asked_as_soon_as_a_step_is_committed():
    model = Scripted(lambda _: None)
    Shift(rules_from(RIGID), anticipator=model).work("ab")
    assert model.calls[-4:] == [("forecast", ""), ("prepare", "a"), ("forecast", "a"), ("prepare", "ab")]


def test_the_graph_decides_alone_when_the_model_is_late_or_not_yet_fitted():
    rules = rules_from(RIGID)
    for model, names in ((Scripted(lambda _: None), {"graph"}), (doubting("b", None), {"graph", "llm"})):
        assert all(set(event.scores) == names for event in only(events_of(rules, RIGID, model), "step"))
        assert not alarms(rules, RIGID, model)
        assert alarms(rules, "abdef", model) == [("skipped", 2, "c")]


def test_a_fitted_model_adds_its_weighted_score():
    events = events_of(rules_from(*LOOSE), "abcdefg", doubting("c", Fusion(0.5, 6)))
    step, (mistake,) = events[2], only(events, "mistake")
    assert step.score == pytest.approx(step.scores["graph"] + 0.5 * 30)
    assert (mistake.step, mistake.expected) == ("c", ("d", "e"))


def test_a_model_cannot_overrule_the_graph_or_the_engineer():
    trusting = doubting(None, Fusion(1, 1000))
    assert alarms(rules_from(RIGID), "abdef", trusting) == [("skipped", 2, "c")]
    assert alarms(rules_from(RIGID), "abc?def", trusting) == [("unexpected", 3, "d")]
    assert not alarms(rules_from(*LOOSE, stated="{c: {after: a}}"), "abcdefg", doubting("c", Fusion(1, 6)))


def test_a_model_that_a_mistake_has_led_astray_raises_no_second_alarm():
    assert alarms(rules_from(RIGID), "abdef", doubting("e", Fusion(1, 6))) == [("skipped", 2, "c")]


def rotations(count):
    """Each run starts anywhere, and then goes round: no order is fixed, but the next step is."""
    steps = "abcdefg"
    return [(steps * 2)[start % 7 : start % 7 + 7] for start in range(count)]


def knows_the_round(situation):
    due = chr(97 + (ord(situation.steps[-1]) - 96) % 7) if situation.steps else None
    return Forecast({step: 0.0 if due in (step, None) else 8.0 for step in "abcdefg"})


def test_a_model_that_predicts_left_out_runs_gets_weight_and_catches_more():
    rules, asked = rules_from(*rotations(21)), []
    fusion = fit_fusion(rules, lambda situation: asked.append(situation) or knows_the_round(situation))
    assert {situation.without for situation in asked} == set(rotations(7))
    assert all(situation.without.startswith("".join(situation.steps)) for situation in asked)
    model = Scripted(lambda situation: Forecast(knows_the_round(situation).surprise, fusion))
    assert not any(alarms(rules, order, model) for order in rotations(7))
    assert not alarms(rules, "abdcefg")
    assert [index for _, index, _ in alarms(rules, "abdcefg", model)] == [2]


@pytest.mark.parametrize("runs", [1, 2])
def test_under_three_runs_cannot_give_a_model_weight(runs):
    assert fit_fusion(rules_from(*rotations(runs)), knows_the_round).weight == 0


def test_too_few_runs_to_back_the_budget_give_even_a_good_model_no_weight():
    assert fit_fusion(rules_from(*rotations(14)), knows_the_round).weight == 0
    assert fit_fusion(rules_from(*rotations(14), budget=0.1), knows_the_round).weight > 0


def test_a_model_that_guesses_gets_no_weight():
    chance = random.Random(0)
    guess = lambda _: Forecast({step: chance.expovariate(0.3) for step in "abcdefg"})  # noqa: E731
    assert fit_fusion(rules_from(*rotations(21)), guess).weight == 0


def test_a_model_that_predicts_well_but_would_catch_nothing_gets_no_weight():
    def faintly(situation):
        return Forecast({step: value / 800 for step, value in knows_the_round(situation).surprise.items()})

    assert fit_fusion(rules_from(*rotations(21)), faintly).weight == 0


class TestThePapersRule:
    @staticmethod
    def anticipating(answers):
        return Scripted(lambda situation: Forecast({}, anticipated=frozenset(answers[len(situation.steps)])))

    def test_a_mistake_is_exactly_a_step_that_differs(self):
        model = self.anticipating(["a", "b", "b", "de", "?"])
        found = alarms(rules_from(RIGID), "acce?", model)
        assert found == [("unexpected", 1, "b"), ("unexpected", 2, "b")]

    def test_stated_rules_still_hold(self):
        rules = rules_from(RIGID, stated="{c: {after: b}}")
        assert alarms(rules, "ac", self.anticipating("ac")) == [("skipped", 1, "b")]
