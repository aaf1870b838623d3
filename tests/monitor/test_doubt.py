"""An imperfect recognizer: faint steps, and sightings of steps that are not there."""

from collections import Counter

import pytest

from prego_edge.core.observations import Sign, StepSeen, Tick
from tests.monitor.builds import Shift, only, rules_from, timed
from tests.support import noisy_recognizer

RULES = rules_from(timed("abcd"), timed("abcd"))  # each step takes 4 s
SCREWS = rules_from(timed("asb"), stated="{s: {count: 2}}")


class Doubting(Shift):
    def faintly(self, step, seconds):
        for _ in range(round(seconds * 4)):
            self.tell(Tick(self.at, False, Sign(step, 0.35)), 0.25)
        return self.idle(2)

    def doubtfully(self, step, seconds, confidence=0.5):
        self.tell(StepSeen(step, self.at, self.at, confidence=confidence), 0)
        for _ in range(round(seconds * 4)):
            self.tell(Tick(self.at, working=True, confidence=confidence), 0.25)
        return self.idle(2)

    def outcome(self):
        return (self.command("end") if self.monitor.cycle else self).results, self.kinds


@pytest.fixture
def shift():
    return Doubting(RULES)


def test_a_faint_sign_in_its_turn_that_lasts_like_the_step_is_the_step(shift):
    shift.faintly("a", 4).work("b").faintly("c", 4).faintly("d", 4)
    assert shift.outcome() == (["pass"], [])
    assert [each.confidence for each in only(shift.events, "step")] == [0.35, 1, 0.35, 0.35]


def test_any_other_sign_makes_it_unseen(shift):
    assert shift.work("a").faintly("b", 1.5).work("cd").outcome() == (["unverified"], [])
    out_of_turn = Doubting(RULES).work("a").faintly("d", 4).work("bc")
    assert out_of_turn.outcome() == (["unverified"], [])


def test_a_flicker_is_no_sign_and_a_sign_excuses_no_other_step(shift):
    assert shift.work("a").faintly("b", 0.5).faintly("d", 2).work("cd").outcome() == (["fail"], ["skipped"])


def test_a_brief_doubtful_sighting_is_no_step(shift):
    assert shift.work("a").doubtfully("d", 1).work("bcd").outcome() == (["pass"], [])
    assert Doubting(RULES).work("a").doubtfully("b", 1).work("cd").outcome() == (["unverified"], [])


def test_a_doubtful_sighting_that_lasts_is_one(shift):
    assert shift.work("a").doubtfully("b", 3).work("cd").outcome() == (["pass"], [])
    assert Doubting(RULES).work("a").doubtfully("c", 2.5).kinds == []
    assert Doubting(RULES).work("a").doubtfully("c", 4).kinds == ["skipped"]


def test_a_clear_sighting_out_of_turn_is_a_step_though_it_is_brisker_than_any_taught():
    assert Doubting(RULES).work("a").doubtfully("c", 2.5, confidence=0.65).kinds == ["skipped"]
    assert Doubting(RULES).work("a").doubtfully("c", 1.5, confidence=0.65).kinds == []


def test_a_step_out_of_turn_waits_while_the_last_one_keeps_coming_back(shift):
    shift.work("a").tell(StepSeen("c", shift.at, shift.at, confidence=0.7), 0)
    for quarter in range(40):
        is_back = quarter % 5 == 3
        sign, confidence = (Sign("a", 0.7), 0.2) if is_back else (None, 0.7 if quarter < 3 else 0.8)
        shift.tell(Tick(shift.at, True, sign, confidence), 0.25)
    assert shift.kinds == []
    for _ in range(13):
        shift.tell(Tick(shift.at, working=True, confidence=0.8), 0.25)
    assert shift.kinds == ["skipped"]


def test_a_screw_counts_once_however_it_fades_in_and_out():
    shift = Doubting(SCREWS).work("a")
    for _ in range(16):
        shift.tell(Tick(shift.at, False, Sign("s", 0.4)), 0.25)
    assert shift.work("s").faintly("s", 4).work("b").outcome()[0] != ["pass"]
    assert Doubting(SCREWS).work("a").faintly("s", 4).work("s").idle(2).work("b").outcome() == (["pass"], [])


def test_a_rest_that_the_segmenter_finds_behind_a_glance_parts_two_screws():
    shift = Doubting(SCREWS).work("as").blind(1)
    shift.tell(Tick(shift.at, False, Sign("s", 0.9)), 0.5)
    assert shift.work("sb").outcome() == (["pass"], [])


def test_through_the_segmenter_good_units_pass_and_skips_do_not():
    noise = {"faint_rate": 0.1, "false_rate": 0.1}
    assert Counter(noisy_recognizer.results(20, 1, **noise))["pass"] >= 18
    assert "pass" not in set(noisy_recognizer.results(10, 2, skip=True, faint_rate=0.1, false_rate=0.5))
