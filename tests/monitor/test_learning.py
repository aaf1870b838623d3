"""What is learned from correct runs alone."""

import math
import random
from dataclasses import replace

import pytest

from prego_edge.core.graph import budget
from prego_edge.core.graph.rules import learn
from prego_edge.errors import PregoError
from prego_export.evaluation import judge, judge_left_out, score
from tests.monitor.builds import LOOSE, RIGID, Shift, alarms, events_of, only, rules_from, run, verdict


def test_any_valid_next_step_is_correct():
    steps, shuffler = list("abcdefghij"), random.Random(1)
    orders = ["".join(shuffler.sample(steps, 10)) for _ in range(58)]
    rules = rules_from(*orders[:8])
    assert [order for order in orders if alarms(rules, order)] == []
    assert alarms(rules, "abcdefghi") == [("missing", None, "j")]


@pytest.mark.parametrize("swapped", [1, 2])
def test_two_wheels_in_either_order_leave_the_rest_rigid(swapped):
    rules = rules_from(*["abcdefg"] * (4 - swapped), *["abcedfg"] * swapped)
    assert not alarms(rules, "abcedfg")
    assert [alarm[:2] for alarm in alarms(rules, "acbdefg")] == [("skipped", 1)]
    assert [alarm[:2] for alarm in alarms(rules, "abdefg")] == [("skipped", 2)]


def test_one_swap_is_a_mistake_only_where_the_runs_keep_one_order():
    assert alarms(rules_from(*[RIGID] * 4), "abcdfe")
    varying = rules_from("abcdef", "bacdef", "acbdef", "abdcef")
    assert not alarms(varying, "abcdfe")
    assert alarms(varying, "fabcde")


def test_more_runs_turn_an_agreeing_order_from_chance_into_a_rule():
    few, many = rules_from(*LOOSE[::6]), rules_from(*LOOSE)
    assert not alarms(few, "abcdegf")
    assert alarms(many, "abcdegf") == [("skipped", 5, "f")]


def test_a_skip_in_a_loose_procedure_is_reported_once_the_evidence_suffices():
    rules = rules_from("abcdefgh", "bacdefgh", "acbdefgh", "abdcefgh")
    ((kind, index, expected),) = alarms(rules, "abcdfgh")
    assert (kind, expected[0]) == ("skipped", "e")
    assert index is not None


def test_optional_steps_leave_the_others_required():
    rules = rules_from("abcdef", "abcef", "abcdef", "acdef", "abcdef")
    assert not alarms(rules, "acef")
    assert alarms(rules, "abdef") == [("skipped", 2, "c")]


def test_an_optional_step_can_need_another():
    rules = rules_from(*["abcd", "ad"] * 12)
    assert not alarms(rules, "ad")
    assert alarms(rules, "acd") == [("skipped", 1, "bd")]


def test_repeat_counts_are_learned():
    fixed = rules_from(*["ababc"] * 3)
    assert not alarms(fixed, "ababc")
    assert alarms(fixed, "abc") == [("skipped", 2, "ab")]
    assert [kind for kind, *_ in alarms(fixed, "abababc")] == ["repeated"]
    assert not alarms(rules_from("abc", "ababc", "abababc"), "ababababc")


def test_true_labels_are_not_read():
    labelled = replace(
        run(RIGID), steps=tuple(replace(s, mistake="x") for s in run(RIGID).steps), missing=("z",)
    )
    assert events_of(learn([labelled]), "abdef") == events_of(learn([run(RIGID)]), "abdef")


def test_the_budget_sets_the_threshold():
    runs = ("abcdef", "bacdef", "acbdef", "abdcef", "abcdef")
    orders = ["abcdfe", "abcfde", "abfcde", "fabcde"]
    caught = [
        sum(bool(alarms(rules_from(*runs, budget=each), order)) for order in orders)
        for each in (1e-4, 0.05, 0.6)
    ]
    assert caught[0] < caught[1] < caught[2]


@pytest.mark.parametrize("alarm_budget", [0.01, 0.05, 0.35, 0.9])
def test_rules_and_habit_together_spend_the_budget(alarm_budget):
    enough = budget.enough_evidence(alarm_budget, share=1)
    assert budget.rule_score(enough, share=1) == pytest.approx(budget.threshold(alarm_budget))
    left = alarm_budget - math.exp(-enough)
    assert budget.habit_score(left) == pytest.approx(budget.threshold(alarm_budget), rel=1e-4)


def test_correct_cycles_of_random_procedures_stay_within_the_budget():
    chance, results = random.Random(0), []
    for taught in [3, 5, 10, 40] * 40:
        spread = [chance.choice([0, 0, 2, 6]) for _ in range(14)]
        orders = [sorted(range(14), key=lambda i: i + chance.gauss(0, spread[i])) for _ in range(taught + 6)]
        runs = [run("".join(chr(97 + i) for i in order)) for order in orders]
        results += judge(learn(runs[:taught]), runs[taught:])
    assert 0 < score(results).correct_alarmed.share <= 0.05


def test_habit_alarms_only_under_a_generous_budget():
    runs = ["abcde"] * 20 + ["aedcb"]
    assert not alarms(rules_from(*runs), "adbce")
    assert len(alarms(rules_from(*runs, budget=0.35), "adbce")) == 1
    assert not alarms(rules_from(*runs, budget=0.35), "abcde")


def test_a_run_that_is_left_out_is_judged_by_the_others():
    results = judge_left_out(rules_from(RIGID, RIGID, RIGID, "abcdfe"))
    assert [bool(each.alarms) for each in results] == [False, False, False, True]


class TestProceduresAndVariants:
    @pytest.fixture
    def rules(self):
        cars = [run("abRcd", "car", "red")] * 4 + [run("abBcd", "car", "blue")]
        return rules_from(*cars, *[run("pqar", "crane")] * 3)

    def test_procedure_and_variant_are_inferred(self, rules):
        blue, crane = verdict(rules, "abBcd"), verdict(rules, "pqar")
        assert (blue.result, blue.procedure, blue.variant, blue.variant_source) == (
            "pass",
            "car",
            "blue",
            "inferred",
        )
        assert (crane.result, crane.procedure, crane.variant) == ("pass", "crane", None)

    def test_a_build_needs_the_part_of_exactly_one_variant(self, rules):
        ((kind, index, expected),) = alarms(rules, "abcd")
        assert (kind, index, sorted(expected)) == ("skipped", 2, ["B", "R"])
        assert [kind for kind, *_ in alarms(rules, "abRBcd")] == ["unexpected"]
        assert verdict(rules, "abcBcd").variant == "blue"

    def test_another_procedures_step_is_unexpected(self, rules):
        assert alarms(rules, "pqbar", procedure="crane") == [("unexpected", 2, "a")]

    def test_an_unseen_variant_falls_back_on_its_procedure(self, rules):
        assert not alarms(rules, "abBcd", procedure="car", variant="green")
        assert alarms(rules, "abRd", procedure="car", variant="green") == [("skipped", 3, "c")]

    def test_a_command_that_names_an_undeclared_variant_changes_nothing(self, rules):
        shift = Shift(rules).scan("1", variant="red").work("ab")
        before = shift.monitor.snapshot()
        with pytest.raises(PregoError, match="unknown variant 'green'; the bundle has: red, blue"):
            shift.scan("2", procedure="car", variant="green")
        with pytest.raises(PregoError, match="unknown procedure 'bus'"):
            shift.scan("2", procedure="bus")
        assert shift.monitor.snapshot() == before

    def test_a_commanded_variant_fails_on_anothers_part_whatever_the_budget(self, rules):
        lenient = rules_from(*rules.runs, budget=1e-9)
        shift = Shift(lenient).scan("1", variant="red").work("abBcd").command("end")
        (mistake,), end = only(shift.events, "mistake"), shift.events[-1]
        assert (mistake.kind, mistake.step, mistake.expected) == ("unexpected", "B", ("R",))
        assert (end.result, end.variant, end.variant_source) == ("fail", "red", "commanded")

    def test_a_variant_borrows_what_the_others_show(self):
        red = [run(order + "R", "car", "red") for order in LOOSE]
        rules = rules_from(*red, run("abcdefgB", "car", "blue"))
        assert not alarms(rules, "aedcbfgB", variant="blue")
        assert alarms(rules, "abcdegfB", variant="blue") == [("skipped", 5, "f")]

    def test_a_step_that_is_optional_in_one_variant_is_not_required_by_one_run_of_another(self):
        rules = rules_from(
            *[run("aoRz", None, "red"), run("aRz", None, "red")] * 2, run("aoBz", None, "blue")
        )
        assert not alarms(rules, "aBz", variant="blue")
        assert alarms(rules, "aoz", variant="blue") == [("skipped", 2, "B")]

    def test_one_run_of_each_variant_is_enough_to_miss_any_step(self):
        rules = rules_from(run("aRz", None, "red"), run("aBz", None, "blue"))
        assert [len(alarms(rules, steps, variant="red")) for steps in ("aRz", "Rz", "az", "aR", "aBz")] == [
            0,
            1,
            1,
            1,
            1,
        ]

    def test_variants_may_keep_orders_of_their_own(self):
        rules = rules_from(*[run("abcd", None, "left"), run("acbd", None, "right")] * 3)
        assert not alarms(rules, "acbd", variant="right")
        assert alarms(rules, "acbd", variant="left") == [("skipped", 1, "b")]

    def test_a_step_that_its_procedures_runs_lack_is_only_evidence(self):
        chance = random.Random(0)
        kits = [run("".join(sorted(chance.sample("abcdefghijkl", 4))), "kit") for _ in range(6)]
        rules = rules_from(*kits, run("xy", "other"))
        assert not alarms(rules, kits[0].run + "x", procedure="kit")
        assert alarms(rules, kits[0].run + "?", procedure="kit")


@pytest.mark.parametrize("taught", [7, 10])
def test_an_evenly_shuffled_middle_leaves_the_head_and_the_tail_firm(taught):
    chance, middle = random.Random(taught), "cdefgh"
    orders = ["ab" + "".join(chance.sample(middle, len(middle))) + "yz" for _ in range(taught + 20)]
    rules = rules_from(*orders[:taught])
    assert [order for order in orders if alarms(rules, order)] == []
    for place in (0, 1, len(middle) + 1, len(middle) + 2):
        steps = list(orders[-1])
        steps.insert(place, steps.pop(place + 1))
        assert [alarm[:2] for alarm in alarms(rules, "".join(steps))] == [("skipped", place)]
