"""Judging by parts. A picture has one sign for each place: `#` done, `.` empty, `x` other, `?` hidden."""

import pytest

from prego_edge.core.graph.rules import Rules
from prego_edge.core.observations import PlacesSeen, Tick
from prego_edge.core.places import PartCheck, PartChecks, Place
from tests.monitor.builds import CONTENTS, Shift, alarms, only, rules_from, timed, verdict

GOOD = ".... #... ##.. ###. ####"


def with_parts(rules: Rules, steps="abcd", **special):
    checks = {step: PartCheck(**{"evidence": "part", **special.get(step, {})}) for step in steps}
    return rules.with_checks(PartChecks(procedures={"default": checks}))


PLAIN = rules_from(timed("abcd"), timed("abcd"))  # each step takes 4 s
RULES = with_parts(PLAIN)
COVERED = with_parts(PLAIN, b={"covered_by": ["c"]})


class Bench(Shift):
    def show(self, pictures, seconds=5):
        checks = self.monitor.rules.procedures["default"].parts
        places = [Place(step, number) for step, check in checks.items() for number in range(check.places)]
        for picture in pictures.split():
            contents = {
                place: CONTENTS[sign] for place, sign in zip(places, picture, strict=True) if sign != "?"
            }
            for _ in range(seconds):
                self.events += self.monitor.observe(PlacesSeen(self.at, "default", contents))
                self.tell(Tick(self.at, working=False))
        return self

    @property
    def steps(self):
        return "".join(event.step for event in only(self.events, "step"))

    @property
    def alarms(self):
        return [(each.kind, each.step, "".join(each.expected)) for each in only(self.events, "mistake")]


def film(pictures, rules=RULES):
    return Bench(rules).command("start", "film").show(pictures)


def outcome(pictures, rules=RULES):
    bench = film(pictures, rules).command("end")
    return bench.results[0], bench.alarms


class TestOneUnit:
    def test_each_part_is_a_step_when_it_is_first_seen(self):
        bench = film(".... #... ???? ##.. #?#. ####").command("end")
        assert (bench.results, bench.steps, bench.alarms) == (["pass"], "abcd", [])
        second = only(bench.events, "step")[1]
        assert (second.source, second.start, second.end) == ("part", 5, 15)

    def test_step_lists_are_still_judged_by_their_steps(self):
        assert verdict(RULES, "abcd").result == "pass"
        assert alarms(RULES, "acd") == [("skipped", 1, "b")]

    def test_a_part_over_an_empty_place_is_a_skip_at_once(self):
        assert film("#... #.#.").alarms == [("skipped", "c", "b")]
        assert outcome("#... #.#. #.##")[0] == "fail"

    def test_a_hidden_place_waits_until_it_is_seen(self):
        waiting = film("#... #?#.")
        assert (waiting.alarms, waiting.monitor.progress().look) == ([], ("b",))
        assert waiting.monitor.progress().advice == "Show 'b' to the camera."
        assert outcome("#... ???? #?#. ###. ####") == ("pass", [])
        assert outcome("#... #?#. #?## #.##") == ("fail", [("skipped", "c", "b")])

    def test_a_hidden_part_came_out_of_order_if_there_was_time_for_it_only_afterwards(self):
        def after(seconds_before, seconds_after):
            bench = film("#...").show("????", seconds_before).show("#?#.", seconds_after)
            return bench.show("###. ####").command("end").results[0], bench.alarms

        assert after(3, 6) == ("fail", [("skipped", "c", "b")])
        assert after(7, 6) == after(3, 2) == ("pass", [])

    def test_a_place_that_is_never_seen_again_is_unseen_if_there_was_time_for_it(self):
        end = film("#... ???? ???? #?#. #?##", COVERED).command("end").events[-1]
        assert (end.result, end.unseen, end.advice) == ("unverified", ("b",), "Inspect the unit for 'b'.")

    def test_a_covered_place_that_had_no_time_to_be_filled_was_skipped(self):
        assert film("#... ???? #?#.", COVERED).alarms == [("skipped", "c", "b")]
        assert outcome("#... ???? #?#. #?##") == ("fail", [("skipped", "c", "b")])

    def test_a_look_is_asked_for_before_the_place_is_covered(self):
        assert film("#...", COVERED).monitor.progress().look == ()
        assert film("#... #?.. #?..", COVERED).monitor.progress().look == ("b",)
        assert film("#... #?.. #?.. #?#.", COVERED).monitor.progress().look == ()

    def test_the_last_part_is_missing_only_if_there_was_no_time_for_it(self):
        assert outcome("#... ##.. ###.") == ("fail", [("missing", None, "d")])
        assert film("###.").idle(2).command("end").results == ["fail"]
        assert outcome("#... ##.. ###. ???? ????") == ("unverified", [])

    @pytest.mark.parametrize("pictures", ["???? ????", "#... ##.. ???? ???? ????"])
    def test_a_unit_that_is_never_seen_or_is_lost_blames_nobody(self, pictures):
        assert outcome(pictures) == ("unverified", [])
        mixed = with_parts(rules_from(timed("abcdm")))
        assert outcome(pictures, mixed) == ("unverified", [])

    def test_parts_that_appear_together_count_in_a_valid_order(self):
        rules = with_parts(rules_from(timed("dcba")))
        bench = film(".... ####", rules).command("end")
        assert (bench.results, bench.steps) == (["pass"], "dcba")

    def test_motions_date_and_order_parts_but_raise_no_alarm_alone(self):
        rules = with_parts(PLAIN, **{step: {"evidence": "both"} for step in "abcd"})
        assert film("#...", rules).work("d").alarms == []
        in_order = film("#...", rules).work("bc").show("###.")
        assert (in_order.alarms, only(in_order.events, "step")[1].start) == ([], 5)
        assert film("#...", rules).work("cb").show("###.").alarms == [("skipped", "c", "b")]
        assert film("#... ##.. ###.", rules).work("d").show("###.").command("end").results == ["fail"]

    def test_a_forbidden_order_is_put_right_only_by_taking_the_early_part_off(self):
        assert outcome("#... #.#. ###. ####")[0] == "fail"
        assert outcome("#... #.#. #... #.#. ###. ####")[0] == "fail"
        for rework in ("#... ##.. ###.", "###. ##.. ###."):
            assert outcome(f"#... #.#. {rework} ####") == ("pass", [("skipped", "c", "b")])

    def test_a_wrong_part_is_one_mistake_until_its_place_is_right(self):
        assert outcome("#... #x.. #x#. #x##") == ("fail", [("wrong_part", "b", "b")])
        assert outcome("#... #x.. #... ###. ####")[0] == "pass"
        assert outcome("#... #x.. #x#. #x.. ##.. ###. ####") == ("pass", [("wrong_part", "b", "b")])

    def test_a_misplaced_part_is_named_for_the_step_that_was_due(self):
        assert film("#... #x.x").alarms == [("wrong_part", "b", "b")]
        assert film("#... #..x #x.x").alarms == [("wrong_part", "d", "b")]
        assert outcome("#... #..x ##.. ###. ####") == ("pass", [("wrong_part", "d", "b")])

    def test_a_part_that_comes_off_is_a_mistake_until_it_is_back(self):
        assert outcome(f"{GOOD} #.##") == ("fail", [("came_off", "b", "b")])
        assert outcome(f"{GOOD} #.## ####") == ("pass", [("came_off", "b", "b")])

    def test_a_counted_step_has_a_place_for_each_part(self):
        rules = with_parts(rules_from(timed("asb"), stated="{s: {count: 3}}"), "asb", s={"places": 3})
        assert film("#.... #.#.. ####. #####", rules).steps == "asssb"
        assert outcome("#.... #.#.. ##?## #####", rules) == ("pass", [])
        assert outcome("#.... #.#.. #.###", rules) == ("fail", [("skipped", "b", "s")])

    def test_a_step_without_a_count_needs_all_its_places(self):
        rules = with_parts(rules_from(timed("asb")), "asb", s={"places": 2})
        assert outcome("#... ##.. ###. ####", rules) == ("pass", [])
        assert outcome("#... ##.. ##.#", rules) == ("fail", [("skipped", "b", "s")])

    def test_parts_motions_and_tools_mix(self):
        rules = with_parts(rules_from(timed("ambtc"), stated="{t: {tool: true}}"), "abc")
        good = film("... #..", rules).work("m").show("##.").work("t", tool=True).show("###").command("end")
        assert (good.results, good.steps) == (["pass"], "ambtc")
        assert film("... #.. ##.", rules).alarms == [("skipped", "b", "m")]
        assert film("... #..", rules).blind(5).show("##.").alarms == []
        assert film("...", rules).work("m").alarms == [("skipped", "m", "a")]
        assert film("... ???", rules).work("m").show("#..").alarms == []


class TestUnitAfterUnit:
    def test_a_finished_unit_that_stays_in_view_gets_one_verdict(self):
        bench = Bench(RULES).show(GOOD).show("#### ??#? ####", 100).blind(300, every=10).show("####")
        assert (bench.results, len(only(bench.events, "started"))) == (["pass"], 1)

    @pytest.mark.parametrize("arrival", ["....", "#...", "#??? #.?? #...", "#.?? ##?? ##.?"])
    @pytest.mark.parametrize("away", [0, 3, 60])
    def test_empty_places_are_the_next_unit(self, arrival, away):
        bench = Bench(RULES).show(GOOD, 1).idle(away).show(f"{arrival} ##.. ###. ####", 1).idle(10)
        assert (bench.results, bench.alarms) == (["pass", "pass"], [])

    def test_a_unit_that_lacks_its_last_part_is_pointed_out_and_then_fails_alone(self):
        bench = Bench(RULES).show("#... ##.. ###. ###. ###.")
        assert [each.advice for each in only(bench.events, "reminder")] == ["Still to do: 'd'."]
        assert (bench.show(GOOD).idle(5).results, bench.kinds) == (["fail", "pass"], ["missing"])

    def test_a_part_that_falls_off_after_the_verdict_replaces_it(self):
        bench = Bench(RULES).scan("1").show(GOOD).idle(2).show("##.#").show(GOOD)
        first, second = only(bench.events, "verdict")[:2]
        assert (first.result, second.result, second.serial, second.replaces) == (
            "pass",
            "fail",
            "1",
            first.cycle,
        )

    def test_a_unit_that_is_first_seen_half_built_is_proved_by_its_parts(self):
        assert Bench(RULES).show("###. ####").idle(5).results == ["pass"]
        assert Bench(RULES).show("#.#. #.##").command("end").results == ["fail"]

    def test_parts_vouch_for_a_unit_through_a_gap_and_a_restart(self):
        assert Bench(RULES).show("#... ##..").blind(600, every=60).show("###. ####").idle(5).results == [
            "pass"
        ]
        assert Bench(RULES).show("#... ##..").crash().show("###. ####").idle(5).results == ["pass"]

    def test_a_serial_needs_more_than_parts_after_a_restart(self):
        bench = Bench(RULES).scan("1").show("#... ##..").crash().show("###. ####").idle(5)
        assert (bench.results, bench.scan("1").results) == (["unverified"], ["unverified", "pass"])

    def test_a_unit_exchanged_in_a_gap_does_not_pass_on_the_earlier_ones_places(self):
        bench = Bench(COVERED).show("#... ##.. #?#.").blind(60).show("#?.. #?#. #?##").idle(130)
        assert (bench.results, bench.alarms) == (["unverified", "unverified"], [])

    def test_a_scan_does_not_take_the_finished_unit_that_still_lies_there(self):
        bench = Bench(RULES).scan("1").show(GOOD).scan("2").show("#### #.## ####").idle(30).show("####")
        assert bench.show("#... #.#. #.##").command("end").results == ["pass", "fail"]

    def test_a_unit_may_be_put_down_before_it_is_scanned(self):
        for before in ("#... #...", "#... ##.."):
            bench = Bench(RULES).show(before).idle(10).scan("1").show("##.. ###. ####").idle(5)
            assert [(each.serial, each.result) for each in only(bench.events, "verdict")][-1] == ("1", "pass")

    def test_a_unit_is_repaired_after_others_and_not_by_their_parts(self):
        bench = Bench(RULES).scan("1").show("#... ##.. ###.").scan("2").show(GOOD).scan("1").show("####")
        assert bench.results == ["fail", "pass"]
        assert bench.show("###. ####").idle(5).results == ["fail", "pass", "pass"]

    def test_rework_after_the_last_step_is_vouched_for_by_the_parts(self):
        bench = Bench(RULES).show("#... ##.. ##.#").blind(5).show("##.. ###. ####").idle(5)
        assert (bench.results, bench.kinds) == (["pass"], ["skipped"])

    def test_a_reset_unit_that_still_lies_there_opens_no_cycle(self):
        bench = Bench(RULES).show("#... #.#.").command("reset").show("#.#.")
        assert (bench.monitor.cycle, bench.show(GOOD).idle(5).results) == (None, ["fail", "pass"])
