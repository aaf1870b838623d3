"""Every unit gets its own verdict: which unit a step belongs to, repair, and tools."""

import pytest

from prego_edge.core.judge import archive
from prego_edge.errors import PregoError
from tests.monitor.builds import Shift, only, rules_from, run, timed, verdict

RULES = rules_from("abcd", "abcd")
SCREWS = rules_from("asb", stated="{s: {count: 4}}")
LAST_SCREWS = rules_from("abs", stated="{s: {count: 4}}")
TOOL = rules_from("asb", stated="{s: {count: 4, tool: true}}")
VARIANTS = rules_from(*[run("abcd", None, "standard")] * 4, *[run("abd", None, "lite")] * 3)


@pytest.fixture
def shift():
    return Shift(RULES)


def screws(shift, count):
    for _ in range(count):
        shift.work("s").idle(2)
    return shift


class TestTheNextUnitsStepsAreNoRework:
    def test_after_a_gap(self, shift):
        shift.scan("1").work("acd").blind(3, "dark").work("bcd").idle(130)
        assert shift.verdicts == [("1", "fail"), (None, "unverified")]

    def test_without_a_scanner(self, shift):
        assert shift.work("acd").idle(8).work("bcd").idle(130).results == ["fail", "fail"]

    def test_rework_that_no_next_unit_would_begin_with_is_not_blamed_and_not_passed(self, shift):
        end = shift.work("abd").idle(8).work("cd").idle(10).events[-1]
        assert (shift.results, end.reason) == (["unverified"], "unit_unconfirmed")

    def test_when_the_last_step_may_have_been_done_in_a_gap(self, shift):
        assert shift.work("bc").blind(5).work("abcd").idle(10).results == ["fail", "pass"]
        assert shift.work("ac").blind(10).work("bcd").idle(10).results[2:] == ["unverified"]

    def test_even_if_the_alarm_for_the_first_is_dismissed(self, shift):
        alarm = shift.scan("1").work("abca").events[-1]
        shift.command("dismiss", alarm.mistake, "it is not").work("bcd").idle(10)
        assert shift.verdicts == [("1", "fail"), (None, "pass")]

    @pytest.mark.parametrize("faulty", ["acd", "bcd", "abc"])
    def test_after_a_scan_at_the_reject_bin(self, shift, faulty):
        shift.scan("1").work(faulty).command("end").scan("1").work("abcd").idle(10)
        assert set(shift.verdicts[:-1]) == {("1", "fail")} and shift.verdicts[-1] == (None, "pass")

    def test_a_unit_without_its_last_step_fails_alone(self, shift):
        first, second = only(shift.work("abc" + "abcd").idle(10).events, "verdict")
        assert ([each.kind for each in first.open], second.result) == (["missing"], "pass")
        assert [each.by for each in only(shift.events, "resolved")] == ["next_unit"]
        assert ["".join(each.step for each in end.steps) for end in (first, second)] == ["abc", "abcd"]

    def test_also_before_a_unit_without_its_first(self):
        shift = Shift(rules_from("abcdefg")).work("abcdef" + "bcdefg").idle(130)
        assert [[each.kind for each in end.open] for end in only(shift.events, "verdict")] == [
            ["missing"],
            ["skipped"],
        ]

    def test_a_procedure_of_one_step_has_a_unit_for_each_time(self):
        assert Shift(rules_from("a")).work("a").idle(6).work("a").idle(6).results == ["pass", "pass"]

    def test_unless_the_taught_runs_go_back_like_that(self):
        assert Shift(rules_from("abcabd")).work("abcabd").idle(10).results == ["pass"]

    def test_a_last_step_that_turns_out_to_be_the_next_units_first_takes_the_pass_back(self):
        shift = Shift(rules_from("abca")).scan("1").work("abca").idle(6).work("bca").idle(10)
        assert shift.verdicts == [("1", "pass"), ("1", "fail"), (None, "pass")]


class TestALongGap:
    def test_leaves_a_nameless_unit_unverified(self, shift):
        assert shift.work("ab").blind(10).work("cd").idle(10).events[-1].reason == "unit_unconfirmed"

    def test_is_as_long_as_a_taught_run_took_to_get_that_far(self):
        results = [
            Shift(rules_from(timed("abcde"))).work("abcd").blind(gap).work("e").idle(9).results
            for gap in (18, 19)
        ]
        assert results == [["pass"], ["unverified"]]

    def test_does_no_harm_while_scans_are_heard(self, shift):
        assert shift.scan("1").work("ab").blind(600, every=60).work("cd").idle(10).results == ["pass"]
        shift.scan("2").work("ab").monitor.lose_commands()
        assert shift.blind(60).work("cd").idle(10).results[1:] == ["unverified"]

    def test_a_crash_needs_another_scan(self, shift):
        end = shift.scan("1").work("ab").crash().work("cd").idle(10).events[-1]
        assert (shift.verdicts, end.advice) == (
            [("1", "unverified")],
            "Scan the unit again before the next one.",
        )
        assert shift.scan("1").verdicts[1:] == [("1", "pass")]
        assert shift.scan("2").work("ab").crash().work("c").scan("2").work("d").idle(10).verdicts[2:] == [
            ("2", "pass")
        ]

    def test_steps_in_doubt_are_not_kept_for_a_unit_that_comes_back_later(self, shift):
        shift.scan("1").work("ab").crash().work("cd").scan("2").work("abcd").scan("1").idle(10)
        assert (shift.monitor.progress().done, shift.results) == (("a", "b"), ["unverified", "pass"])

    def test_a_mistake_after_it_is_not_put_on_the_serial(self):
        shift = Shift(rules_from("abcde")).scan("1").work("a").crash().work("bde").command("end")
        assert shift.verdicts == [("1", "unverified"), (None, "fail")]

    def test_between_units_is_not_forgotten_by_an_update(self, shift):
        shift.work("abcd").blind(10).crash(rules_from("abcd"), downtime=0.1).work("bcd").idle(10)
        assert (shift.results, shift.kinds) == (["pass", "unverified"], [])


class TestScans:
    @pytest.mark.parametrize("before", ["", "abcd", "abc"])
    def test_a_late_one_takes_the_first_step(self, shift, before):
        if before:
            shift.scan("1").work(before)
        shift.work("a").idle(3).scan("2").work("bcd").idle(10)
        assert shift.verdicts == [
            *{"": [], "abcd": [("1", "pass")], "abc": [("1", "fail")]}[before],
            ("2", "pass"),
        ]

    def test_but_not_from_a_scanned_unit(self, shift):
        shift.scan("1").work("a").scan("2").work("bcd").idle(10)
        assert shift.verdicts == [("1", "fail"), ("2", "unverified")]

    def test_a_late_one_names_the_variant_of_the_step_that_it_takes(self):
        rules = rules_from(*[run("Rab", None, "red"), run("Bab", None, "blue")] * 2)
        assert Shift(rules).work("R").scan("1", variant="red").work("ab").command("end").results == ["pass"]
        assert Shift(rules).work("B").scan("1", variant="red").work("ab").command("end").results == ["fail"]

    @pytest.mark.parametrize("steps", ["abcd", "acd"])
    def test_one_on_the_way_out_changes_nothing(self, shift, steps):
        events = [*shift.scan("1").work(steps).command("end").events]
        assert shift.scan("1").idle(9000, every=100).command("end").events == events
        assert shift.scan("1").scan("2").events[len(events) :] == only(shift.events, "started")[1:]

    def test_nor_does_it_disturb_the_unit_under_way(self, shift):
        shift.scan("1").work("abcd").scan("2").work("ab").scan("1").work("cd").idle(10)
        assert shift.verdicts == [("1", "pass"), ("2", "pass")]


class TestRepair:
    def test_a_scan_takes_a_failed_unit_up_where_it_stood(self, shift):
        shift.scan("1").work("abc").scan("2").work("abcd").idle(10).crash().scan("1")
        progress = shift.monitor.progress()
        assert (progress.next, progress.advice) == (("d",), "Do 'd' before the unit moves on.")
        first, _, last = only(shift.work("d").idle(10).events, "verdict")
        assert (last.result, last.serial, last.replaces, last.cycle) == (
            "pass",
            "1",
            first.cycle,
            progress.cycle,
        )
        assert [each.kind for each in last.resolved] == ["missing"]

    def test_a_skip_needs_all_its_rework(self, shift):
        shift.scan("1").work("acd").command("end").scan("1").blind(20).work("bc").command("end")
        assert shift.scan("1").work("d").idle(10).results == ["fail", "fail", "pass"]

    def test_an_unseen_step_is_done_again_with_those_after_it(self, shift):
        end = shift.scan("1").work("a").blind(5).work("cd").idle(10).events[-1]
        assert end.advice == "Scan the unit again, and redo it in view from 'b' on."
        assert shift.scan("1").work("b").idle(20).work("c").idle(20).work("d").idle(10).results == [
            "unverified",
            "pass",
        ]
        assert shift.kinds == []

    def test_a_stopped_unit_goes_on_after_the_restart(self, shift):
        shift.scan("1").work("ab").command("interrupt").crash().scan("1").work("cd").idle(10)
        assert shift.verdicts == [("1", "unverified"), ("1", "pass")]

    def test_under_a_new_bundle_too(self, shift):
        shift.scan("1").work("abc").scan("2").work("abcd").idle(10).crash(
            rules_from("zabcd", stated="{z: {optional: true}}")
        )
        assert shift.scan("1").work("d").idle(10).verdicts[-1] == ("1", "pass")

    def test_a_reset_forgets_the_steps(self, shift):
        shift.scan("1").work("abc").command("end").scan("1").command("reset")
        assert shift.scan("1").work("d").command("end").results == ["fail", "fail"]
        assert shift.scan("1").command("reset").scan("1").work("abcd").idle(10).results[-1] == "pass"

    def test_only_so_many_units_are_remembered(self, shift, monkeypatch):
        monkeypatch.setattr(archive, "MOST_UNITS", 2)
        for serial in "1234":
            shift.scan(serial).work("abc")
        assert shift.scan("2").monitor.progress().done == ("a", "b", "c")
        assert shift.scan("1").monitor.progress().done == ()

    def test_a_unit_cannot_come_back_as_another_variant(self):
        shift = Shift(VARIANTS).scan("1", variant="standard").work("abd").command("end")
        with pytest.raises(PregoError, match="reset it first"):
            shift.scan("1", variant="lite")


class TestCounting:
    @pytest.mark.parametrize("trouble", ["pause", "crash", "update"])
    @pytest.mark.parametrize(("more", "result"), [(1, "unverified"), (2, "pass")])
    def test_a_screw_that_goes_on_through_a_gap_counts_once(self, trouble, more, result):
        shift = screws(Shift(SCREWS).scan("1").work("a"), 1).work("s")
        if trouble == "pause":
            shift.command("pause").command("resume")
        else:
            shift.crash(downtime=None if trouble == "crash" else 1).scan("1")
        screws(shift.idle(1), 1 + more).work("b").command("end")  # a fresh recognizer first says idle
        assert (shift.results, shift.kinds) == ([result], [])

    def test_a_screw_too_many_replaces_the_verdict(self):
        shift = screws(Shift(LAST_SCREWS).scan("1").work("ab"), 4).idle(5).work("s").idle(6)
        first, second = only(shift.events, "verdict")
        assert (shift.verdicts, second.replaces) == ([("1", "pass"), ("1", "fail")], first.cycle)

    def test_even_if_the_next_unit_has_been_scanned(self):
        shift = screws(Shift(LAST_SCREWS).scan("1").work("ab"), 4).scan("2").work("s")
        assert screws(shift.work("ab"), 4).idle(5).verdicts == [("1", "pass"), ("1", "fail"), ("2", "pass")]


class TestTools:
    @pytest.mark.parametrize(("signals", "result"), [(0, "fail"), (3, "fail"), (4, "pass")])
    def test_a_tools_step_is_done_by_its_ok_alone(self, signals, result):
        shift = (
            screws(Shift(TOOL).work("a"), 4).blind(3).work("s" * signals, tool=True).work("b").command("end")
        )
        assert shift.results == [result]

    def test_in_a_video_a_tools_step_is_unseen_and_not_skipped(self):
        shift = screws(Shift(TOOL).command("start", "film").work("a"), 4).work("b").command("end")
        assert (shift.results, shift.kinds) == (["unverified"], [])

    def test_a_signal_that_may_have_been_lost_is_unseen(self):
        shift = Shift(TOOL).work("a").work("sss", tool=True)
        shift.monitor.lose_commands()
        assert (shift.work("b").command("end").results, shift.kinds) == (["unverified"], [])

    @pytest.mark.parametrize("then", ["", "scan", "scan and step"])
    def test_a_late_ok_for_the_last_step_changes_nothing(self, shift, then):
        shift.scan("1").work("abcd").idle(6)
        if then:
            shift.scan("2").work("a" * (then == "scan and step"))
        before = [*shift.events], shift.monitor.cycle
        assert (shift.work("d", tool=True).events, shift.monitor.cycle) == before

    def test_not_ok_is_a_mistake_until_the_next_ok(self):
        shift = Shift(TOOL).scan("1").work("a").work("s", tool=True)
        alarm, reading = shift.command("signal", "s", ok=False, values={"torque": 1.2}).events[-2:]
        assert (alarm.kind, alarm.advice) == ("not_ok", "Do 's' again.")
        assert (reading.serial, reading.ok, reading.values) == ("1", False, {"torque": 1.2})
        shift.command("signal", "s", ok=False).work("sss", tool=True).work("b").command("end")
        assert (shift.results, shift.kinds) == (["pass"], ["not_ok"])

    def test_not_ok_outweighs_the_camera_even_after_the_verdict(self, shift):
        shift.scan("1").work("abcd").idle(6).command("signal", "d", ok=False).idle(6)
        assert shift.work("d", tool=True).idle(6).verdicts == [("1", "pass"), ("1", "fail"), ("1", "pass")]

    def test_values_reach_the_events_where_the_camera_saw_the_step_first(self, shift):
        shift.work("ab").command("signal", "b", values={"torque": 2.5})
        assert [event.type for event in shift.events] == ["started", "step", "step", "tool"]


class TestWhatEventsTell:
    def test_a_step_has_its_unit_times_and_source(self, shift):
        shift.scan("1").idle(3).work("a").work("b", tool=True).command("end")
        told = [(each.serial, each.source, each.start, each.end) for each in only(shift.events, "step")]
        assert told == [("1", "motion", 3, None), ("1", "tool", 5, 5)]
        assert [(each.step, each.end) for each in shift.events[-1].steps] == [("a", 4), ("b", 5)]

    def test_a_pass_that_rests_on_a_dismissal_says_so(self, shift):
        end = shift.work("ac").command("dismiss", "cycle-1/1", "it is on").work("d").idle(10).events[-1]
        assert (end.result, end.reason) == ("pass", "dismissed")

    def test_an_overdue_last_step_is_pointed_out_once_and_is_no_mistake(self, shift):
        assert only(shift.scan("1").work("ab").idle(60).events, "reminder") == []
        (reminder,) = only(shift.work("c").idle(60).events, "reminder")
        assert (reminder.step, shift.monitor.progress().advice) == ("d", reminder.advice)
        assert (shift.work("d").idle(10).results, shift.kinds) == (["pass"], [])

    def test_a_stop_just_after_the_last_step_is_a_pass(self, shift):
        assert shift.work("abcd").command("interrupt").results == ["pass"]

    def test_a_variants_part_that_comes_too_soon_is_a_skip_in_that_variant(self):
        rules = rules_from(*[run("abRc", None, "red"), run("abBc", None, "blue")] * 3)
        for part, variant in (("R", "red"), ("B", "blue")):
            end = verdict(rules, f"a{part}b{part}c")
            assert (end.result, end.variant, end.resolved[0].kind) == ("pass", variant, "skipped")

    def test_a_smaller_variant_has_to_be_named(self):
        assert [verdict(VARIANTS, steps).reason for steps in ("abcd", "abd")] == [
            "complete",
            "variant_unknown",
        ]
        for variant, result in (("lite", "pass"), ("standard", "fail")):
            shift = Shift(VARIANTS).scan("1").work("abd").idle(10).scan("1", variant=variant)
            assert shift.results == ["unverified", result]
