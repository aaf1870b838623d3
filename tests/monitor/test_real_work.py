"""Counts, going back and forth, steps without a place, and runs that would loosen a rule."""

import random
from dataclasses import replace

import pytest
from pydantic import TypeAdapter

from prego_edge.core.graph.rules import Rules
from prego_edge.core.graph.stated import StatedRules
from prego_edge.core.places import PartCheck, PartChecks
from prego_edge.core.runs import RunStep
from prego_edge.errors import PregoError
from prego_export.procedure.odd_runs import odd_runs, refuse_partial_runs
from prego_export.procedure.uncounted import uncounted_steps
from tests.monitor.builds import RIGID, Shift, alarms, rules_from, run, timed, verdict


def passing(rules, *builds, **names):
    return [steps for steps in builds if verdict(rules, steps, **names).result == "pass"]


class TestCounts:
    @pytest.mark.parametrize("runs", [1, 2, 10])
    def test_a_count_that_the_runs_agree_on_is_learned(self, runs):
        rules = rules_from(*["assssz"] * runs)
        assert passing(rules, "asz", "asssz", "assssz", "asssssz") == ["assssz"]

    def test_a_count_that_varies_keeps_its_least(self):
        rules = rules_from(*["assssz"] * 3, "asssssz", "asssz")
        assert passing(rules, "asz", "assz", "asssz", "asssssz") == ["asssz", "asssssz"]

    def test_each_variant_has_its_own(self):
        rules = rules_from(*[run("assssz", None, "big"), run("assz", None, "small")] * 3)
        assert passing(rules, "asz", "assz", "assssz", variant="big") == ["assssz"]
        assert passing(rules, "asz", "assz", "assssz", variant="small") == ["assz"]
        assert verdict(rules, "assz").result == "unverified"

    def test_screws_that_alternate_with_another_step_keep_their_count(self):
        rules = rules_from(*["apspspsz"] * 9, "apspspspsz")
        assert passing(rules, "apsz", "apspsz", "apspspsz") == ["apspspsz"]

    def test_an_optional_step_that_is_begun_has_to_be_finished(self):
        assert passing(rules_from(*["assz", "az"] * 4), "az", "asz", "assz") == ["az", "assz"]

    def test_a_pause_in_some_runs_is_no_count(self):
        assert passing(rules_from("abbc", "abc", "abbc"), "abc", "abbbc") == ["abc", "abbbc"]

    def test_a_camera_counts_only_what_it_can_tell_apart_and_teaching_names_the_rest(self):
        resting = timed("assssz")
        touching = replace(resting, steps=tuple(replace(each, end=each.start + 5) for each in resting.steps))

        def counts(taught, places=None):
            checks = {"default": {"s": PartCheck(evidence="part", places=places)}} if places else {}
            rules = Rules([taught] * 3, StatedRules(), PartChecks(procedures=checks))
            counted = rules.procedures["default"].graph().counted
            assert ["'s' several times" in line for line in uncounted_steps(rules)] == [True] * (not counted)
            return counted

        assert counts(resting) == counts(touching, places=4) == {"s": 4}
        assert counts(touching) == counts(resting, places=1) == {}

    def test_a_live_unit_fails_for_a_learned_count(self):
        shift = Shift(rules_from(*["assssz"] * 5))
        for screws in 4, 3:
            for step in "a" + "s" * screws + "z":
                shift.work(step).idle(2)
            shift.idle(130)
        assert shift.results == ["pass", "fail"]


class TestBackAndForth:
    RUNS = ("abcdefg", "abcbcdefg", "abcbcbcdefg", "abcbcdefg", "abcbcbcbcdefg") * 2

    def test_it_is_free_where_the_runs_show_it_and_only_there(self):
        rules = rules_from(*self.RUNS)
        assert passing(rules, "abcdefg", "a" + "bc" * 9 + "defg", "abcdefbg", "abcdefefg", "abbdefg") == [
            "abcdefg",
            "a" + "bc" * 9 + "defg",
        ]

    def test_where_it_turns_up_in_ever_new_places_any_neighbours_may(self):
        rules = rules_from("ababcdefg", "abcdcdefg", *["abcdefg"] * 8)
        assert passing(rules, "abcdefefg", "abcdefbg") == ["abcdefefg"]

    def test_it_can_be_stated(self):
        rules = rules_from(*[RIGID] * 5, stated="{b: {alternates_with: c}}")
        assert passing(rules, "abcbcbdef", "abcdbef", "acbdef", "abcdedef") == ["abcbcbdef"]


class TestAnyTime:
    RUNS = ("atbcdefg", "abctdefg", "abcdetfg", "abtcdefg", "abcdeftg")

    def test_it_is_learned_and_leaves_the_other_steps_rigid(self):
        builds = ("abcdtefg", "abcdefgt", "abcdefg", "atcbdefg", "atbcdegf")
        assert passing(rules_from(*self.RUNS), *builds) == ["abcdtefg", "abcdefgt"]

    def test_many_runs_make_its_bounds_a_rule(self):
        assert passing(rules_from(*self.RUNS * 8), "abcdtefg", "abcdefgt") == ["abcdtefg"]

    def test_it_can_be_stated(self):
        rules = rules_from(*["abtcd"] * 5, stated="{t: {anytime: true}}")
        assert passing(rules, "tabcd", "atbtcdt", "abcd", "actbd") == ["tabcd", "atbtcdt"]

    def test_after_the_last_step_it_opens_no_unit(self):
        rules = rules_from(*["abtcd"] * 5, stated="{t: {anytime: true}}")
        assert Shift(rules).work("abtcdt").idle(9000, every=100).results == ["pass"]
        assert Shift(rules).work("abtcd" + "tabcd").idle(200).results == ["pass", "pass"]


@pytest.mark.parametrize("budget", [0.05, 0.001, 1e-9])
def test_a_missing_required_step_is_never_a_matter_of_budget(budget):
    rules = rules_from(*[RIGID] * 3, budget=budget)
    assert passing(rules, RIGID, *(RIGID.replace(step, "") for step in RIGID)) == [RIGID]


def test_a_retired_step_is_no_longer_required_and_is_a_mistake():
    rules = rules_from(*[RIGID] * 5, stated="{c: {retired: true}}")
    assert passing(rules, "abdef", "adbef") == ["abdef"]
    assert alarms(rules, RIGID) == [("unexpected", 2, "d")]


def test_the_revision_tells_products_and_variants_apart_but_not_orders_of_the_file():
    runs = [run("abc"), run("acb")]
    others = (rules_from("abc"), rules_from("xyz"), rules_from("acb"), rules_from("abc", variants=["v"]))
    assert len({each.revision for each in (*others, rules_from(*runs))}) == 5
    assert rules_from(*runs).revision == rules_from(*runs[::-1]).revision


class TestOddRuns:
    WHOLE = "abcdefgh"

    @pytest.mark.parametrize(("whole", "parts"), [(10, ["abcd", "efgh"]), (2, ["abcd", "efgh"]), (3, ["gh"])])
    def test_part_of_a_build_is_refused_by_name(self, whole, parts):
        with pytest.raises(PregoError, match=f"run '{parts[0]}' is only part of a build"):
            refuse_partial_runs(rules_from(*[self.WHOLE] * whole, *parts))

    def test_short_runs_that_are_a_way_of_working_are_not(self):
        chance = random.Random(0)
        kits = ["".join(sorted(chance.sample("abcdefghijkl", 5))) for _ in range(8)]
        for rules in (
            rules_from(*[self.WHOLE, "abcd"] * 4),
            rules_from(*[self.WHOLE] * 4, run("abcd", None, "lite")),
            rules_from(*[self.WHOLE] * 4, "abcd", stated=str({step: {"optional": True} for step in "efgh"})),
            rules_from(*kits),
        ):
            refuse_partial_runs(rules)

    @pytest.mark.parametrize("odd", ["abdssef", "abcdsef", "acbdssef", "abcdssebf"])
    def test_a_run_that_alone_loosens_a_rule_is_named(self, odd):
        (line,) = odd_runs(rules_from(*["abcdssef"] * 300, odd))
        assert f"'{odd}' alone" in line

    def test_a_run_that_alone_lacks_a_step_is_named_among_many_that_vary(self):
        chance = random.Random(0)
        varied = ["ab" + "".join(chance.sample("cdefghij", 8)) + "kl" for _ in range(8)]
        odd = varied[0].replace("k", "")
        assert any(f"'{odd}' alone" in line for line in odd_runs(rules_from(*varied, odd)))

    def test_runs_that_agree_are_not(self):
        assert not list(odd_runs(rules_from(*[RIGID, "abdcef"] * 2)))


def test_names_that_differ_only_in_their_spaces_are_one():
    names = ("red  wire", "red\twire", "red\u00a0 wire\u200b")
    assert {TypeAdapter(RunStep).validate_python({"step": name}).step for name in names} == {"red wire"}
