"""A rule that the engineer states always holds."""

import pytest

from tests.monitor.builds import LOOSE, RIGID, Shift, alarms, rules_from, run, verdict

SCREWS = "{s: {count: 4}}"


@pytest.mark.parametrize("budget", [1e-30, 0.05, 0.99])
def test_stated_rules_hold_whatever_the_budget_and_the_runs(budget):
    rules = rules_from(*LOOSE, stated="{c: {after: [b]}}", budget=budget)
    assert alarms(rules, "acbdefg")[0][:2] == ("skipped", 1)
    assert alarms(rules, "abcde?fg")[-1][:2] == ("unexpected", 5)


def test_stated_prerequisites_replace_the_learned_ones():
    rules = rules_from(RIGID, stated="{c: {after: [a]}}")
    assert not alarms(rules, "acbdef")
    assert alarms(rules, "acdef") == [("skipped", 2, "b")]


def test_learned_orders_give_way_to_a_stated_one_that_reverses_them():
    rules = rules_from(RIGID, stated="{b: {after: [a, d]}}")
    assert not alarms(rules, "acdbef")
    assert alarms(rules, RIGID)[0][:2] == ("skipped", 1)


def test_a_step_can_be_made_optional_or_required():
    assert not alarms(rules_from(RIGID, stated="{c: {optional: true}}"), "abdef")
    assert alarms(rules_from(RIGID, "abcde", stated="{f: {optional: false}}"), "abcde") == [
        ("missing", None, "f")
    ]


def test_an_added_step_is_required():
    rules = rules_from(RIGID, stated="{z: }")
    assert alarms(rules, RIGID) == [("missing", None, "z")]
    assert not alarms(rules, "abczdef")


def test_without_learning_only_stated_rules_count():
    rules = rules_from(RIGID, stated="{a: , b: , c: {after: [a]}}", learn=False)
    assert not alarms(rules, "bac")
    assert alarms(rules, "abcd") == [("unexpected", 3, "")]


@pytest.mark.parametrize("taught", ["asb", "assssb"])
def test_a_stated_count_counts_each_one(taught):
    rules = rules_from(taught, taught, stated=SCREWS)
    assert not alarms(rules, "assssb")
    assert alarms(rules, "asssb") == [("skipped", 4, "s")]
    assert alarms(rules, "assssssb") == [("repeated", 5, "b")]
    assert verdict(rules, "asssbsb").result == "pass"


def test_a_count_can_be_a_range_or_a_minimum_or_all_or_nothing():
    def allowed(rule):
        rules = rules_from(stated=f"{{a: , s: {rule}}}")
        return [times for times in range(7) if not alarms(rules, "a" + "s" * times)]

    assert allowed("{count: 2-4}") == [2, 3, 4]
    assert allowed("{count: 3+}") == [3, 4, 5, 6]
    assert allowed("{count: 2, optional: true}") == [0, 2]


def test_on_video_each_stretch_between_idle_gaps_is_one_screw():
    def result(screws, stated=SCREWS):
        shift = Shift(rules_from("asb", stated=stated)).work("as")
        for _ in range(screws - 1):
            shift.idle(1).work("s")
        return shift.work("b").command("end").results

    assert [result(screws) for screws in (3, 4, 5)] == [["fail"], ["pass"], ["fail"]]
    assert result(3, stated="{}") == ["pass"]


def test_a_screw_that_goes_on_after_a_gap_is_neither_counted_nor_missed():
    def shift(more):
        started = Shift(rules_from("asb", stated=SCREWS)).work("as").blind(1).work("s")
        for _ in range(more):
            started.idle(1).work("s")
        return started.work("b").command("end")

    assert (shift(3).results, shift(3).kinds) == (["pass"], [])
    assert (shift(2).results, shift(2).kinds) == (["unverified"], [])


def test_each_signal_of_a_tool_counts_and_the_camera_does_not_double_it():
    shift = Shift(rules_from("asb", stated=SCREWS)).work("as").work("s", tool=True)
    for _ in range(3):
        shift.idle(1).work("s").work("s", tool=True)
    assert shift.work("b").command("end").results == ["pass"]
    short = Shift(rules_from("asb", stated=SCREWS)).work("as").work("sss", tool=True).work("b")
    assert short.kinds == ["skipped"]


def test_a_tools_signals_do_not_excuse_a_return():
    shift = Shift(rules_from("asbc")).work("as").work("ssss", tool=True).work("bs")
    assert shift.kinds == ["repeated"]


def test_steps_can_be_given_to_variants():
    steps = "{a: , R: {variants: [red], after: a}, B: {variants: [blue], after: a}, z: {after: [R, B]}}"
    rules = rules_from(stated=steps, variants=["red", "blue"])
    assert verdict(rules, "aBz").variant == "blue"
    assert alarms(rules, "aBz", variant="red") == [("unexpected", 1, "R")]
    assert alarms(rules, "az", variant="red") == [("skipped", 1, "R")]


def test_a_stated_variant_needs_no_runs_of_its_own():
    rules = rules_from(
        run("aRz", None, "red"), stated="{R: {variants: red}, G: {variants: green}}", variants=["green"]
    )
    assert Shift(rules).scan("1", variant="green").work("aGz").command("end").results == ["pass"]
    assert Shift(rules).scan("1", variant="green").work("aRz").command("end").results == ["fail"]
