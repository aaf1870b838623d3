"""Where cycles begin and end, gaps, and commands."""

import gc
import json

import pytest

from prego_edge.core.judge.monitor import Monitor
from prego_edge.core.observations import StepSeen
from prego_edge.errors import PregoError
from tests.monitor.builds import LOOSE, RIGID, Shift, alarms, only, rules_from

RULES = rules_from(RIGID, RIGID)


@pytest.fixture
def shift():
    return Shift(RULES)


class TestByThemselves:
    def test_back_to_back_builds_each_get_a_verdict(self, shift):
        shift.work(RIGID + "abdef" + RIGID).idle(10)
        assert shift.results == ["pass", "fail", "pass"]
        assert shift.kinds == ["skipped"]
        assert [event.cycle for event in only(shift.events, "started")] == ["cycle-1", "cycle-2", "cycle-3"]

    def test_a_file_is_one_cycle_however_long_it_idles(self, shift):
        shift.command("start", "film").work(RIGID).idle(9000, every=100).work("a").command("end")
        assert (shift.results, shift.kinds) == (["fail"], ["repeated"])
        assert alarms(RULES, RIGID * 2) == [("repeated", 6, "")]

    def test_the_verdict_waits_for_the_last_step_to_finish(self, shift):
        assert shift.work(RIGID).idle(3).results == []
        assert shift.idle(3).results == ["pass"]
        assert shift.work("f").monitor.cycle is None

    def test_a_first_step_in_mid_build_is_a_mistake_and_no_new_cycle(self, shift):
        shift.work("abc").idle(60).work("a")
        assert (shift.results, shift.kinds) == ([], ["repeated"])

    def test_after_the_idle_timeout_a_first_step_opens_the_next(self, shift):
        shift.work("abcde").idle(130).work(RIGID).idle(10)
        assert (shift.results, shift.kinds) == (["fail", "pass"], ["missing"])

    def test_a_break_keeps_the_progress(self, shift):
        shift.work("abc").idle(1800, every=60).work("def").idle(10)
        assert (shift.results, shift.kinds) == (["pass"], [])

    def test_an_abandoned_unit_gets_its_verdict_too(self, shift):
        assert shift.work("abc").blind(7300, every=100).results == ["unverified"]
        assert shift.kinds == []

    def test_there_is_time_for_rework_after_the_last_step(self, shift):
        assert shift.scan("7").work("abcdf").idle(60).work("ef").idle(10).results == ["pass"]
        assert shift.work("abcdf").idle(130).results == ["pass", "fail"]

    def test_there_is_time_for_an_optional_last_step(self):
        shift = Shift(rules_from("abc", "ab")).work("ab").idle(30).work("c").idle(10)
        assert (shift.results, shift.kinds) == (["pass"], [])

    def test_free_first_steps_and_several_procedures_follow_each_other(self):
        shift = Shift(rules_from("abc", "bac", "abc", "bac")).work("abc" + "bac" + "abc").idle(10)
        assert (shift.results, shift.kinds) == (["pass"] * 3, [])

    def test_the_number_of_cycles_adds_no_memory(self):
        monitor = Monitor(RULES)

        def objects_after(cycles):
            for at in range(cycles):
                for step in f"abdef{at}":
                    monitor.observe(StepSeen(step, at))
            gc.collect()
            return len(gc.get_objects()), len(json.dumps(monitor.snapshot()))

        few, many = objects_after(20), objects_after(300)
        assert many[0] - few[0] < 100
        assert many[1] < 2 * few[1]


class TestByCommand:
    def test_a_commanded_cycle_lasts_through_any_break(self, shift):
        shift.scan("7").work("abc").idle(30_000, every=500).blind(30_000, every=500).work("def").idle(10)
        end = shift.events[-1]
        assert (shift.results, end.serial, end.cycle, end.reason) == (["pass"], "7", "scan-0", "complete")

    def test_a_first_step_does_not_end_it(self, shift):
        shift.scan("7").work("abc").blind(600, every=60).work("a")
        assert (shift.results, shift.kinds) == ([], ["repeated"])

    def test_scanning_the_same_unit_again_keeps_its_progress(self, shift):
        assert shift.scan("7").work("abc").scan("7").work("def").command("end").results == ["pass"]

    def test_scanning_the_next_unit_ends_this_one(self, shift):
        shift.scan("7").work("abcde").scan("8").work(RIGID).scan("9")
        assert (shift.results, shift.kinds) == (["fail", "pass"], ["missing"])

    def test_work_begun_before_the_scan_is_neither_blamed_nor_passed(self, shift):
        shift.work("a").idle(6).scan("7").work("bcdef").command("end")
        assert (shift.results, shift.kinds) == (["unverified"] * 2, [])

    def test_a_first_step_that_goes_on_through_a_reset_and_a_scan_is_not_skipped(self, shift):
        shift.scan("6").work("a").command("reset").scan("7").work("bcdef").command("end")
        assert (shift.results, shift.kinds) == (["unverified"] * 2, [])

    @pytest.mark.parametrize(("steps", "rest"), [("a", 3), ("ab", 0)])
    def test_other_work_that_was_reset_excuses_no_skip(self, shift, steps, rest):
        shift.scan("6").work(steps).idle(rest).command("reset").scan("7").work("bcdef").command("end")
        assert (shift.results, shift.kinds) == (["unverified", "fail"], ["skipped"])

    @pytest.mark.parametrize(("command", "reason"), [("reset", "reset"), ("interrupt", "interrupted")])
    def test_a_reset_or_interruption_is_unverified_unless_a_mistake_is_open(self, shift, command, reason):
        assert shift.work("ab").command(command).events[-1].reason == reason
        assert shift.scan("7").work("ac").command(command).results == ["unverified", "fail"]

    def test_a_refused_command_changes_nothing(self, shift):
        for command in ("end", "reset", "resume"):
            with pytest.raises(PregoError):
                shift.command(command)
        before = shift.work("ac").monitor.snapshot()
        with pytest.raises(PregoError, match="no open mistake 'cycle-0/1'; open: 'cycle-1/1'"):
            shift.command("dismiss", "cycle-0/1", "stale")
        with pytest.raises(PregoError, match="unknown step 'z'"):
            shift.work("z", tool=True)
        assert shift.monitor.snapshot() == before

    def test_progress_shows_what_is_done_and_what_is_next(self, shift):
        assert shift.monitor.progress().next == ("a",)
        progress = shift.scan("7").work("ab").monitor.progress()
        assert (progress.serial, progress.done, progress.next) == ("7", ("a", "b"), ("c",))
        assert progress.remaining == tuple("cdef")
        assert shift.work("d").monitor.progress().next == ("c",)
        progress = shift.work("c").monitor.progress()
        assert (progress.next, [each.kind for each in progress.open]) == (("d",), ["skipped"])


class TestGaps:
    @pytest.mark.parametrize("reason", ["away", "dark", "lost"])
    def test_a_step_that_a_gap_may_hide_is_unseen_and_not_skipped(self, shift, reason):
        end = shift.work("ab").blind(10, reason).work("ef").command("end").events[-1]
        assert shift.kinds == []
        assert (end.result, end.reason, end.unseen) == ("unverified", "unseen", ("c", "d"))

    def test_a_cycle_in_which_every_step_was_seen_passes_despite_gaps(self, shift):
        assert shift.work("ab").blind(9).work("cdef").blind(10).results == ["pass"]

    def test_a_glance_hides_nothing(self, shift):
        assert shift.work("ab").blind(1).work("def").kinds == ["skipped"]

    def test_glances_add_up(self, shift):
        shift.work("ab").blind(1).idle(1).blind(1).idle(1).blind(1).work("def").command("end")
        assert (shift.results, shift.kinds) == (["unverified"], [])

    def test_an_earlier_gap_does_not_excuse_a_later_skip(self, shift):
        assert shift.work("a").blind(60).work("bcef").kinds == ["skipped"]
        loose = Shift(rules_from(*LOOSE[::5])).blind(60).work("abcdeg").command("end")
        assert loose.results == ["fail"]

    def test_a_gap_may_hide_the_first_or_the_last_step(self, shift):
        shift.blind(10).work("bcdef").idle(10).work("abcde").blind(10).work(RIGID).idle(10)
        assert (shift.results, shift.kinds) == (["unverified", "unverified", "pass"], [])

    def test_a_gap_may_hide_any_occurrence_of_a_recurring_step(self):
        taught = "abacad"
        for start in range(6):
            for end in range(start + 1, 7):
                shift = Shift(rules_from(taught)).command("start", "film")
                shift.work(taught[:start]).blind(10).work(taught[end:]).command("end")
                assert (shift.results, shift.kinds) == (["unverified"], []), (start, end)

    def test_an_open_mistake_fails_a_cycle_with_a_gap(self, shift):
        assert shift.work("ac").blind(10).work("f").command("end").results == ["fail"]

    def test_a_cycle_in_which_nothing_was_in_sight_is_unverified_however_short(self, shift):
        shift.command("start", "film").blind(1, "covered").command("end")
        assert (shift.results, shift.kinds) == (["unverified"], [])

    def test_nothing_is_judged_during_a_pause(self, shift):
        shift.work("ab").command("pause").work("fx").idle(9000, every=100).command("resume")
        assert [event.type for event in shift.events[-2:]] == ["paused", "resumed"]
        assert (shift.work("def").command("end").results, shift.kinds) == (["unverified"], [])
        assert shift.work("ab").command("pause").command("resume").work("cdef").idle(9).results[1] == "pass"


class TestRestarts:
    @staticmethod
    def restarted(shift, rules=RULES):
        saved = json.loads(json.dumps(shift.monitor.snapshot()))
        return Shift(rules).command("restore", saved)

    def test_a_cycle_resumes_with_its_mistakes_and_rework(self, shift):
        after = self.restarted(shift.scan("7").work("ac")).scan("7").work("bcdef").command("end")
        end = after.events[-1]
        assert (end.result, end.serial, len(end.resolved)) == ("pass", "7", 1)
        assert [event.index for event in only(after.events, "step")] == [2, 3, 4, 5, 6]

    def test_the_downtime_is_a_gap(self, shift):
        after = self.restarted(shift.work("ab")).work("def").command("end")
        assert (after.results, after.kinds) == (["unverified"], [])

    def test_a_pause_outlasts_a_restart(self, shift):
        assert self.restarted(shift.command("pause")).monitor.paused

    def test_under_other_rules_the_cycle_is_interrupted(self, shift):
        after = self.restarted(shift.scan("7").work("ab"), rules_from("abc"))
        assert [(event.result, event.serial) for event in after.events] == [("unverified", "7")]
        assert after.monitor.cycle is None

    def test_a_damaged_snapshot_is_refused(self, shift):
        saved = shift.work("ab").monitor.snapshot()
        saved["unit"]["trackers"][0]["done"]["99"] = 1
        for damaged in ({}, [], saved):
            with pytest.raises(PregoError, match="damaged"):
                Monitor(RULES).restore(damaged, 0)


class TestWhereUnitsMeet:
    TWO_FIRST = rules_from(*["xyz", "yxz"] * 5)

    @pytest.mark.parametrize("pause", [0, 10, 60])
    def test_a_unit_without_its_first_step_fails_and_its_neighbours_pass(self, shift, pause):
        for steps in (RIGID, "bcdef", RIGID, RIGID):
            shift.work(steps).idle(pause)
        assert (shift.idle(10).results, shift.kinds) == (["pass", "fail", "pass", "pass"], ["skipped"])

    def test_a_skipped_first_step_may_be_made_good_only_before_the_last(self, shift):
        assert shift.scan("7").work("bcde" + RIGID).idle(10).verdicts == [("7", "pass")]
        assert shift.scan("8").work("bcdef" + RIGID).idle(10).verdicts[1:] == [("8", "fail"), (None, "pass")]

    def test_a_first_step_that_is_owed_does_not_fail_every_later_unit(self):
        shift = Shift(self.TWO_FIRST).work("xz" + "yxz" * 3).idle(10)
        assert (shift.results, shift.kinds) == (["fail", "pass", "pass", "pass"], ["skipped"])

    def test_a_first_step_after_the_last_is_no_rework(self):
        assert Shift(self.TWO_FIRST).work("xz" + "yz" + "xz").idle(130).results == ["fail"] * 3

    def test_a_unit_may_begin_with_the_step_that_the_last_one_ended_with(self):
        shift = Shift(rules_from("abca", "abca")).work("abca").work("a").work("bca").idle(10)
        assert (shift.results, shift.kinds) == (["pass", "pass"], [])

    def test_a_last_step_that_was_resumed_long_ago_vouches_for_no_other_unit(self):
        shift = Shift(rules_from("abca", "abca")).work("abca").work("a").idle(130)
        assert shift.work("bca").idle(10).results == ["pass", "unverified"]
        assert shift.work("abca").work("a").idle(10).work("abca").idle(10).kinds == []

    def test_a_gap_after_a_complete_unit_may_hide_the_beginning_of_the_next(self, shift):
        shift.work(RIGID).blind(3).work("def" + RIGID).idle(10)
        assert (shift.results, shift.kinds) == (["pass", "unverified", "pass"], [])

    def test_a_unit_that_begins_with_too_few_screws_fails_alone(self):
        shift = Shift(rules_from("sa", stated="{s: {count: 4}}")).work("sssa" + "ssssa" * 2).idle(10)
        assert (shift.results, shift.kinds) == (["fail", "pass", "pass"], ["skipped"])

    def test_a_screw_too_many_alarms_also_after_the_verdict(self):
        rules = rules_from("as", stated="{s: {count: 4}}")
        assert Shift(rules).work("assss").work("s").kinds == ["repeated"]
        assert Shift(rules).work("assss").idle(10).work("s").kinds == ["repeated"]
