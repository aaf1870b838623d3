"""From single frames' readings to what a unit holds, and which of several units is at work."""

from types import SimpleNamespace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from prego_edge.core.places import Place
from prego_edge.vision.unit.identity import Neighbours
from prego_edge.vision.unit.pose import (
    about,
    cell_centres,
    crop,
    fit_pose,
    moved,
    resizing,
    shift,
    similarity,
)
from prego_edge.vision.unit.settle import NAMES, PlaceFilter, is_foreign
from prego_edge.vision.unit.spec import PlaceSpec

RATE = 7.5
GEAR, COVER = Place("gear"), Place("cover")
UNIT = SimpleNamespace(
    places=(PlaceSpec(place=GEAR, outline=[(0, 0)], covered_by=[1]), PlaceSpec(place=COVER, outline=[(0, 0)]))
)


def contents(letters):
    """e for empty, d for done, o for other and h for hidden."""
    return np.array(["edoh".index(letter) for letter in letters])


def reported(frames):
    settling = PlaceFilter(UNIT, RATE)
    return [settling.see(contents(frame), number / RATE) for number, frame in enumerate(frames)]


@given(st.lists(st.tuples(st.text("edoh", min_size=2, max_size=2), st.integers(1, 15)), max_size=12))
def test_only_what_this_frame_and_two_before_it_showed_is_reported(stretches):
    frames = [frame for frame, length in stretches for _ in range(length)]
    for number, report in enumerate(reported(frames)):
        for place, content in report.items():
            shown = [NAMES.get(contents(frame)[(GEAR, COVER).index(place)]) for frame in frames[: number + 1]]
            assert shown[-1] == content and shown.count(content) >= 3


def test_a_flicker_takes_no_part_off_and_a_lasting_change_does():
    assert {report.get(GEAR) for report in reported(["de"] * 4 + (["ee"] * 4 + ["de"] * 2) * 9)} == {
        None,
        "done",
    }
    assert reported(["de"] * 4 + ["ee"] * 9)[-1][GEAR] == "empty"


def test_nothing_is_read_under_a_cover_until_it_is_off_again():
    reports = reported(["ed"] * 6 + ["oh"] * 20 + ["de"] * 12)
    assert not any(GEAR in report for report in reports[:26])
    assert reports[-1] == {GEAR: "done", COVER: "empty"}


def test_a_unit_with_many_wrong_parts_is_another_product():
    assert [is_foreign(contents(each)) for each in ("ddoe", "oohh", "ooodde", "oodddd")] == [
        False,
        True,
        True,
        False,
    ]


def test_of_two_units_the_one_that_fits_the_work_so_far_is_chosen_and_the_other_remembered():
    neighbours, settled = Neighbours(4), contents("ddde")
    assert neighbours.choose([contents("dddd"), contents("ddde")], settled, 0, followed=False) == 1
    assert neighbours.choose([contents("dddd")], settled, 5, followed=False) is None
    assert neighbours.choose([contents("dddd")], settled, 6, followed=True) == 0


def test_more_parts_than_anybody_could_have_fitted_are_another_unit():
    for seconds, chosen in ((2, None), (20, 0)):
        neighbours, settled = Neighbours(5), contents("deeee")
        neighbours.choose([settled], settled, 0, followed=True)
        assert neighbours.choose([contents("ddddd")], settled, seconds, followed=False) == chosen


@given(st.floats(0.5, 2), st.floats(-40, 40), st.floats(-20, 20))
def test_a_pose_is_recovered_from_its_points(scale, degrees, offset):
    pose = shift(offset, 3) @ about(np.array([40, 30]), similarity(scale, degrees))
    points = cell_centres((80, 64), 8).reshape(-1, 2).astype(float)
    assert np.allclose(fit_pose(points, moved(pose, points), np.ones(len(points)), stiffness=0), pose)


def test_a_crop_that_shrinks_averages_a_fine_pattern():
    stripes = np.tile(np.uint8([0, 255, 0, 0]), (64, 16))
    assert np.ptp(crop(stripes, resizing(4), (16, 16))) <= 1
