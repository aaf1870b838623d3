import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from prego_edge.core.observations import StepSeen, Tick, UnknownAction, Unseen
from prego_edge.core.segmenter import Early, Segmenter, even_holds
from prego_export.training.holds import (
    SHORT,
    Recognized,
    fit_early_holds,
    fit_holds,
    fit_unknown_hold,
    lengths_at,
)

STEPS = ("a", "b", "c")
SHARES = {
    **dict(zip(".abc", 0.9 * np.eye(4) + 0.025, strict=True)),
    "?": np.zeros(4),  # like no class
    "~": np.array([0, 0.2, 0.45, 0.35]),  # probably b
    "-": np.array([0.15, 0.4, 0.25, 0.2]),  # a little like everything, and most like a
    "=": np.array([0, 0.5, 0.48, 0.02]),  # a or b
    "/": np.full(4, 0.25),  # looking away
    "%": np.full(4, 0.25),  # the camera is turned
}
AWAY = {"/": "unfamiliar", "%": "turned"}


def watch(frames, rate=10, holds=None, unknown_hold=2.0, early=None, unclear_hold=None):
    """The observations on frames written one letter each."""
    holds = even_holds(3, 0.5) if holds is None else holds
    segmenter = Segmenter(STEPS, rate, holds, unknown_hold, early, unclear_hold)
    return [
        observation
        for index, letter in enumerate(frames)
        for observation in segmenter.see(SHARES[letter], index / rate, away=AWAY.get(letter))
    ]


def only(kind, observations):
    return [each for each in observations if isinstance(each, kind)]


def steps(frames, **options):
    return "".join(each.step for each in only(StepSeen, watch(frames, **options)))


@pytest.mark.parametrize("rate", [5, 7.5, 30])
def test_a_clear_step_is_reported_after_the_hold_time_and_dated_back(rate):
    second = round(2 * rate)
    _, seen = only(StepSeen, watch("a" * second + "b" * second, rate))
    assert seen.began == pytest.approx(2)
    assert seen.at == pytest.approx(2.5, abs=1.01 / rate)


@pytest.mark.parametrize(("before", "glance"), [("", 3), ("a" * 10, 10)])
@pytest.mark.parametrize("letter", AWAY)
def test_a_gap_gets_its_reason_once_it_is_too_long_for_a_glance(before, glance, letter):
    gaps = only(Unseen, watch(before + letter * 120))
    assert {gap.reason for gap in gaps if gap.at - gap.began < glance} == {"away"}
    assert {gap.reason for gap in gaps if gap.at - gap.began >= glance} == {AWAY[letter]}


def test_flicker_is_no_step():
    assert steps("a" * 10 + "bbbbaaaacccca" * 10) == "a"


def test_a_doubtful_step_takes_longer_than_a_clear_one():
    clear, doubtful = (only(StepSeen, watch("c" * 10 + "." * 10 + b * 90, unknown_hold=None)) for b in "b~")
    assert clear[1].step == doubtful[1].step == "b"
    assert doubtful[1].at > clear[1].at + 1


def test_only_a_rest_makes_the_same_step_a_new_one():
    seen = only(StepSeen, watch("a" * 10 + "." * 10 + "a" * 10 + "/" * 30 + "a" * 10 + "?" * 30 + "a" * 20))
    assert [(each.step, each.began) for each in seen] == [("a", 0), ("a", 2)]


def test_a_sighting_says_how_sure_it_is_and_a_frame_which_step_it_faintly_shows():
    clear, doubtful = (only(StepSeen, watch("." * 10 + b * 90, unknown_hold=None))[0] for b in "b~")
    assert (clear.confidence, doubtful.confidence) == pytest.approx((0.925, 0.45))
    assert [tick.sign for tick in watch("..~")] == [None, None, ("b", 0.45)]
    assert watch("b" * 10)[-1].sign is None


def test_a_glance_completes_a_rest_that_is_too_brief_by_itself():
    assert steps("a" * 10 + ".." + "a" * 10) == steps("a" * 10 + "/" * 8 + "." + "a" * 10) == "a"
    assert steps("a" * 10 + "/" * 8 + ".." + "a" * 10) == "aa"


def test_a_false_start_of_the_usual_next_step_is_let_pass_and_other_steps_are_not_delayed():
    early = Early(fit_early_holds(even_holds(3, 0.5), [(1, 2)], short=np.full(4, 10)), usual_lengths=[10] * 4)
    assert steps("a" * 50 + "b" * 12 + "a" * 50 + "b" * 6, early=early) == "ab"
    assert steps("a" * 50 + "c" * 6, early=early) == "ac"
    assert not only(UnknownAction, watch("a" * 20 + "?" * 10 + "b" * 30, early=early))


def test_a_lasting_strange_action_is_reported_once_and_a_brief_one_never():
    [unknown] = only(UnknownAction, watch("a" * 10 + "?" * 15 + "a" * 20 + "?" * 100 + "b" * 20))
    assert (unknown.began, unknown.at) == pytest.approx((4.5, 6.5), abs=0.11)


def test_lasting_frames_that_are_a_little_like_everything_are_one_unknown_action():
    [unknown] = only(UnknownAction, watch("a" * 10 + "-" * 100 + "a" * 20, unclear_hold=3))
    assert (unknown.began, unknown.at) == pytest.approx((1, 4), abs=0.11)
    assert not only(UnknownAction, watch("a" * 10 + "-" * 25 + "b" * 30, unclear_hold=3))
    assert not only(UnknownAction, watch("a" * 10 + "=" * 100, unclear_hold=3))


def test_an_unknown_action_that_passes_for_a_step_for_a_moment_is_still_one():
    frames = "c" * 10 + "?" * 25 + "a" * 8 + "?" * 15
    assert not only(UnknownAction, watch(frames, unknown_hold=3))
    assert only(UnknownAction, watch(frames, unknown_hold=3, unclear_hold=3))


def test_wavering_between_two_steps_is_an_unknown_action():
    seen = watch("a" * 10 + "bbcc" * 20)
    assert (len(only(StepSeen, seen)), len(only(UnknownAction, seen))) == (1, 1)


def test_looking_away_is_one_gap_of_its_true_length_and_nothing_else():
    seen = watch("a" * 10 + "/////////?" * 9 + "/" * 10 + "a" * 10)
    gaps = only(Unseen, seen)
    assert {gap.began for gap in gaps} == {1.0}
    assert gaps[-1].at == pytest.approx(10.9)
    assert not only(UnknownAction, seen)
    assert seen[-1] == Tick(11.9, working=True, confidence=0.925)


def test_one_frame_after_a_hole_does_not_speak_for_all_of_it():
    segmenter = Segmenter(STEPS, 10, even_holds(3, 0.5))
    segmenter.see(SHARES["."], 0)
    assert not only(StepSeen, segmenter.see(SHARES["a"], 60))


stretches = st.lists(st.tuples(st.sampled_from(list(SHARES)), st.integers(1, 30)), max_size=12)


@given(stretches)
def test_times_never_run_backwards_and_nothing_begins_in_the_future(parts):
    seen = watch("".join(letter * count for letter, count in parts))
    assert [each.at for each in seen] == sorted(each.at for each in seen)
    assert all(each.began <= each.at for each in seen if not isinstance(each, Tick))


@given(st.lists(st.tuples(st.sampled_from(STEPS), st.integers(6, 30)), max_size=12))
def test_every_order_of_clear_steps_is_reported_as_it_is(parts):
    frames = "".join(letter * count + "." * 6 for letter, count in parts)
    assert steps(frames) == "".join(letter for letter, _ in parts)


def fitted(labelled, rate=10):
    """Holds for stretches given as (true class, frames)."""
    recognized = [
        Recognized(".abc".index(true), np.array([SHARES[x] for x in frames])) for true, frames in labelled
    ]
    short = lengths_at(
        SHORT, [each.label for each in recognized], [len(each.shares) / rate for each in recognized], 4
    )
    return fit_holds(recognized, short, rate), fit_unknown_hold(recognized, short, rate)


def test_hold_times_let_a_short_step_through_and_keep_a_slow_steps_wavering_out():
    labelled = [("a", "a" * 100 + "b" * 7 + "a" * 100), ("c", "cccc"), ("b", "b" * 200)]
    frames = "".join(frames for _, frames in labelled)
    assert steps(frames) == "abab"
    assert steps(frames, holds=fitted(labelled)[0]) == "acb"


def test_the_hold_for_an_unknown_action_outlasts_the_doubt_in_correct_work():
    labelled = [("a", "a" * 50 + "?" * 40 + "a" * 50), ("b", "b" * 50)]
    unknown_hold = fitted(labelled)[1]
    assert not only(UnknownAction, watch(labelled[0][1], unknown_hold=unknown_hold))
    assert only(UnknownAction, watch("a" * 50 + "?" * 60, unknown_hold=unknown_hold))


def test_on_real_flicker_it_beats_a_200_frame_vote_on_edit_score_and_delay(data):
    from benchmarks.flicker import compare

    scores = compare(data / "epic-tent-o" / "frames_miniroad.jsonl")
    ours, vote = scores["segmenter"], scores["200-frame vote"]
    assert ours.edit > vote.edit
    assert ours.median_delay < vote.median_delay
    assert ours.mean_delay < vote.mean_delay
