"""What is known against a unit stays with it: through the next unit's work, a late name and an update."""

import pytest

from prego_edge.core.observations import PlacesSeen, StepSeen, UnknownAction
from prego_edge.core.places import PartCheck, PartChecks, Place
from tests.monitor.builds import Shift, only, rules_from, run

RULES = rules_from("abcd", "abcd")
SCREWS = rules_from("asb", stated="{s: {count: 4}}")


@pytest.fixture
def shift():
    return Shift(RULES)


def not_ok(shift, step):
    return shift.command("signal", step, ok=False)


def ok(shift, step):
    return shift.work(step, tool=True)


class TestANotOkIsNotPutRight:
    @pytest.mark.parametrize("serial", ["1", None])
    def test_by_the_next_units_ok(self, shift, serial):
        not_ok((shift.scan(serial) if serial else shift).work("a"), "a").work("bcd")
        assert ok(shift, "a").work("bcd").idle(130).verdicts == [(serial, "fail"), (None, "pass")]

    def test_by_an_ok_after_the_unit_may_have_left(self, shift):
        not_ok(shift.scan("1").work("abcd"), "d").blind(200, every=10)
        assert ok(shift, "d").idle(130).verdicts == [("1", "fail"), (None, "unverified")]

    def test_by_an_ok_after_a_crash(self, shift):
        not_ok(shift.scan("1").work("abcd"), "d").crash()
        assert "pass" not in ok(shift, "d").idle(130).results

    def test_after_the_last_step_of_an_unscanned_unit(self, shift):
        not_ok(shift.work("abc"), "c").work("d")
        assert ok(shift, "c").idle(130).results == ["unverified"]

    @pytest.mark.parametrize("tool_is_first", [False, True])
    @pytest.mark.parametrize(("answers", "result"), [("+-++", "fail"), ("+-+++", "pass"), ("+++-+", "pass")])
    def test_by_the_ok_of_the_next_screw(self, answers, result, tool_is_first):
        shift = Shift(SCREWS).scan("1").work("a")
        for answer in answers:
            shift.work("s" * (not tool_is_first)).command("signal", "s", ok=answer == "+")
            shift.work("s" * tool_is_first).idle(2)
        assert shift.work("b").command("end").results == [result]

    @pytest.mark.parametrize(("answers", "result"), [("-+", "fail"), ("-++", "pass")])
    def test_nor_where_the_screws_are_judged_by_their_places(self, answers, result):
        checks = PartChecks(procedures={"default": {"s": PartCheck(evidence="part", places=2)}})
        shift = Shift(rules_from("asb", stated="{s: {count: 2}}").with_checks(checks)).scan("1").work("a")
        for answer in answers:
            shift.command("signal", "s", ok=answer == "+")
        shift.tell(PlacesSeen(shift.at, "default", {Place("s", 0): "done", Place("s", 1): "done"}))
        assert shift.work("b").command("end").results == [result]


class TestANotOkIsPutRight:
    @pytest.mark.parametrize("in_view", ["", "d"])
    def test_by_another_go_at_the_last_step_even_without_a_scan(self, shift, in_view):
        not_ok(shift.work("abcd"), "d").idle(2).work(in_view)
        assert ok(shift, "d").idle(10).results == ["pass"]

    def test_by_going_back_to_the_step_which_is_no_repeat(self, shift):
        not_ok(shift.scan("1").work("abc"), "b").work("b")
        assert (ok(shift, "b").work("d").idle(10).results, shift.kinds) == (["pass"], ["not_ok"])

    def test_after_a_new_scan(self, shift):
        not_ok(shift.scan("1").work("abc"), "c").work("d").scan("2").work("abcd").scan("1").blind(20)
        assert ok(shift, "c").idle(10).verdicts == [("1", "fail"), ("2", "pass"), ("1", "pass")]


class TestALateNotOk:
    @pytest.mark.parametrize("step", "bc")
    def test_belongs_to_the_unit_just_finished(self, shift, step):
        assert not_ok(shift.work("abcd").idle(6), step).idle(130).results == ["pass", "fail"]
        assert shift.events[-1].replaces == "cycle-1"

    def test_even_if_the_next_has_been_scanned(self, shift):
        not_ok(shift.scan("1").work("abcd").scan("2"), "c").work("abcd").idle(10)
        assert shift.verdicts == [("1", "pass"), ("1", "fail"), ("2", "pass")]

    def test_but_not_to_one_that_may_be_long_gone(self, shift):
        not_ok(shift.scan("1").work("abcd").idle(6).crash(), "d").command("end")
        assert shift.verdicts == [("1", "pass"), (None, "fail")]


class TestTheStepsThatBeganTheNextUnitTakeWithThem:
    def test_a_not_ok(self, shift):
        assert not_ok(shift.work("abc" + "a"), "a").work("bcd").idle(130).results == ["fail", "fail"]

    def test_an_unknown_action(self, shift):
        shift.scan("1").work("abc" + "a").tell(UnknownAction(shift.at, shift.at - 1))
        assert shift.scan("2").work("bcd").idle(130).verdicts == [("1", "fail"), ("2", "fail")]

    def test_a_dismissal(self, shift):
        alarm = not_ok(shift.work("abc" + "a"), "a").events[-2]
        shift.command("dismiss", alarm.mistake, "it holds").work("bcd").idle(10)
        assert shift.events[-1].reason == "dismissed"


class TestAVariantThatIsNamedLate:
    @pytest.mark.parametrize(("named", "result"), [("A", "fail"), ("B", "pass")])
    def test_holds_the_steps_so_far_to_its_order(self, named, result):
        rules = rules_from(*[run("abcd", None, "A"), run("acbd", None, "B")] * 6)
        assert Shift(rules).scan("1").work("acb").scan("1", variant=named).work("d").command(
            "end"
        ).results == [result]
        assert Shift(rules).scan("1", variant=named).work("acbd").command("end").results == [result]

    @pytest.mark.parametrize(("named", "result"), [("A", "fail"), ("B", "pass")])
    def test_and_to_its_count(self, named, result):
        shift = Shift(rules_from(*[run("assb", None, "A"), run("assssb", None, "B")] * 6)).scan("1").work("a")
        for _ in range(4):
            shift.work("s").idle(2)
        assert shift.scan("1", variant=named).work("b").command("end").results == [result]


class TestAUnitThatComesBack:
    @pytest.fixture
    def spoilt_in_repair(self, shift):
        return shift.scan("1").work("abc").scan("2").work("abcd").scan("1").work("b").command("end")

    def test_keeps_its_mistakes_while_the_station_builds_something_else(self, spoilt_in_repair):
        shift = spoilt_in_repair.crash(rules_from(run("xyz", "pump")), downtime=1).crash(RULES, downtime=1)
        end = shift.scan("1").work("d").command("end").events[-1]
        assert (end.result, [each.kind for each in end.open]) == ("fail", ["repeated"])

    def test_is_not_taken_up_from_an_older_record_when_the_newest_is_lost(self, spoilt_in_repair):
        shift = spoilt_in_repair.command("restore", None)
        assert shift.scan("1").work("d").command("end").results[-1] == "fail"


class TestTheNextUnitsStepsAreNoRework:
    def test_when_a_step_that_may_come_at_any_time_follows_the_gap(self):
        stated = "{a: {}, b: {after: [a]}, c: {after: [b]}, d: {after: [c]}, w: {optional: true, after: [a]}}"
        shift = Shift(rules_from(stated=stated)).scan("1").work("acd").blind(3).work("wbcd").idle(130)
        assert shift.verdicts == [("1", "fail"), (None, "unverified")]

    @pytest.mark.parametrize("work", ["", "b"])
    def test_once_a_repair_has_been_ended(self, shift, work):
        shift.scan("1").work("acd").command("end").scan("1").work(work).command("end")
        assert ("1", "pass") not in shift.blind(3).work("bcd".removeprefix(work)).idle(130).verdicts

    @pytest.mark.parametrize("steps", ["acd", "ac"])
    @pytest.mark.parametrize("scanned_again", [False, True])
    def test_after_a_doubtful_first_step(self, shift, steps, scanned_again):
        shift.scan("1").work(steps)
        if scanned_again:
            shift.command("end").scan("1")
        shift.tell(StepSeen("a", shift.at, shift.at, confidence=0.5))
        assert "pass" not in shift.idle(1).work("bcd").idle(130).results

    def test_after_a_first_step_that_its_tool_did_not_report(self):
        shift = Shift(rules_from("abcd", stated="{a: {tool: true}}")).scan("1")
        assert ok(shift, "a").work("cd" + "abcd").idle(130).verdicts == [("1", "fail"), (None, "fail")]

    def test_when_its_first_step_took_two_goes(self, shift):
        not_ok(shift.work("abc" + "a"), "a").idle(2).work("a")
        assert ok(shift, "a").work("bcd").idle(10).results == ["fail", "pass"]


def test_a_last_step_that_its_tool_has_not_reported_is_pointed_out():
    shift = Shift(rules_from("abc", stated="{c: {tool: true}}")).work("abc").idle(30)
    assert [each.step for each in only(shift.events, "reminder")] == ["c"]
