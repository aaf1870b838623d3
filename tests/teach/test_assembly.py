"""A taught station on synthetic head-camera video, each time on a bench and in a light that it never saw."""

from itertools import accumulate

import numpy as np
import pytest

from prego_edge.vision.known_scenes import KnownScenes, palette
from prego_export.synthetic.script import (
    AWAY,
    COVERED,
    DARK,
    FOREIGN,
    FROZEN,
    IDLE,
    STEPS,
    Shot,
    correct_order,
    paced,
)

ORDER = correct_order(0)
BLUE_WIRE = 1 + 2 * ORDER.index("blue-wire")  # its place among the shots of `build`


def build(order=ORDER):
    return paced(order, seed=0, glances=0)


def start_of(place, shots):
    return [0, *accumulate(shot.seconds for shot in shots)][place]


def assert_passes(seen, order=ORDER):
    assert (seen.steps, seen.mistakes, seen.result) == (order, [], "pass")


@pytest.mark.parametrize("seed", [10, 11, 12])
def test_a_correct_build_passes_with_glances_between_its_steps(watch_assembly, seed):
    order = correct_order(seed)
    assert_passes(watch_assembly(paced(order, seed, glances=0.4), seed), order)


def test_steps_that_differ_only_by_colour_are_told_apart(watch_assembly):
    order = ["place-base", "blue-wire", "red-wire"]
    assert watch_assembly(build(order), seed=13).steps == order


@pytest.mark.parametrize(("done", "left_out"), [("left-wheel", "right-wheel"), ("right-wheel", "left-wheel")])
def test_steps_that_differ_only_by_side_are_told_apart(watch_assembly, done, left_out):
    order = [*ORDER[:3], done, "screw"]
    seen = watch_assembly(build(order), seed=14)
    assert seen.steps == order
    assert left_out in seen.mistakes[0].expected


@pytest.mark.parametrize("fade", [0, 0.5])
def test_an_order_that_was_never_taught_is_reported_as_it_is_and_promptly(watch_assembly, fade):
    # Without idle time between them, and with parts on the cart that were never there at these steps.
    order = [STEPS[place] for place in (6, 2, 4, 1, 5, 0, 3)]
    shots = [Shot(step, 2.5, fade=fade) for step in order]
    seen = watch_assembly(shots, seed=15)
    assert seen.steps == order
    steps = [event for event in seen.events if event.type == "step"]
    assert max(event.at - start_of(event.index, shots) for event in steps) <= 2.0


def test_cuts_inside_a_step_make_no_new_step(watch_assembly):
    shots = [Shot(shot.action, shot.seconds / 2, cut=True) for shot in build() for _ in range(2)]
    assert_passes(watch_assembly(shots, seed=16))


def test_neither_a_long_rest_nor_fetching_parts_is_a_step_or_a_mistake(watch_assembly):
    shots = build()
    shots[BLUE_WIRE:BLUE_WIRE] = [Shot(IDLE, 8), Shot(AWAY, 8), Shot(IDLE, 1)]
    seen = watch_assembly(shots, seed=17)
    assert_passes(seen)
    assert seen.faults == {"away"}


def test_a_scene_stays_familiar_as_the_head_turns_and_another_is_not():
    bench, wall = np.random.default_rng(0).integers(90, 150, (112, 200, 3)), np.full((112, 160, 3), 220)
    scenes = KnownScenes([palette(bench[:, :160])])
    assert scenes.is_familiar(palette(bench[::-1, 40:]))
    assert not scenes.is_familiar(palette(wall))
    scenes.learn(palette(wall))
    assert scenes.is_familiar(palette(wall + 5))


def test_waiting_at_a_new_bench_is_neither_a_step_nor_a_mistake(watch_assembly):
    assert_passes(watch_assembly([Shot(IDLE, 8), *build()], seed=24))


def test_a_glance_in_the_middle_of_a_screw_does_not_count_it_twice(watch_assembly):
    shots, screw = build(), 1 + 2 * ORDER.index("screw")
    shots[screw:screw] = [Shot("screw", 1.5), Shot(AWAY, 0.8)]
    assert_passes(watch_assembly(shots, seed=18))


def test_a_lasting_strange_action_at_the_work_is_one_unknown_action(watch_assembly):
    shots = build()
    shots[BLUE_WIRE:BLUE_WIRE] = [Shot(FOREIGN, 6), Shot(IDLE, 1)]
    seen = watch_assembly(shots, seed=19)
    assert (seen.steps, [mistake.kind for mistake in seen.mistakes]) == (ORDER, ["unknown_action"])
    assert seen.result == "fail"


@pytest.mark.parametrize("fault", [AWAY, DARK, COVERED, FROZEN])
def test_a_gap_that_may_hide_a_step_leaves_the_build_unverified(watch_assembly, fault):
    shots = build()
    shots[BLUE_WIRE] = Shot(fault, 4)
    seen = watch_assembly(shots, seed=20)
    assert seen.steps == [step for step in ORDER if step != "blue-wire"]
    assert (seen.mistakes, seen.result) == ([], "unverified")
    assert fault in seen.faults


def test_frames_that_never_came_are_such_a_gap(watch_assembly):
    shots = build()
    seen = watch_assembly(shots, seed=21, lost=(start_of(BLUE_WIRE, shots), start_of(BLUE_WIRE + 1, shots)))
    assert (seen.mistakes, seen.result) == ([], "unverified")


def test_a_glance_hides_no_step(watch_assembly):
    shots = build()
    shots[BLUE_WIRE] = Shot(AWAY, 0.6)
    seen = watch_assembly(shots, seed=22)
    assert [(mistake.kind, "blue-wire" in mistake.expected) for mistake in seen.mistakes] == [
        ("skipped", True)
    ]


@pytest.mark.parametrize(("screws", "kind"), [(3, "skipped"), (5, "repeated")])
def test_a_stated_count_of_four_screws_is_enforced(watch_assembly, screws, kind):
    seen = watch_assembly(build(correct_order(0, screws)), seed=23)
    assert ([mistake.kind for mistake in seen.mistakes], seen.result) == ([kind], "fail")
