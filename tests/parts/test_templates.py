"""Golden templates from drawn views of a plate with three nuts, against a reader that is easily fooled."""

from collections import namedtuple
from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from prego_edge.core.places import Place
from prego_edge.vision.unit.settle import sure_contents
from prego_edge.vision.unit.spec import DONE, EMPTY, HIDDEN, OTHER, NetworkSpec, PlaceSpec, UnitSpec
from prego_edge.vision.unit.templates import Templates
from prego_export.parts.compare import grown
from prego_export.parts.examples import Example, Examples
from prego_export.parts.places import FoundPlace
from prego_export.parts.templates import with_templates
from prego_export.parts.views import PADDING, Canvas

CANVAS = Canvas((200, 120), np.array([[32, 32], [168, 32], [168, 88], [32, 88]], float), 1.0)
Run = namedtuple("Run", "number steps", defaults=[("nut",) * 3])
SEATS = [(60, 60), (100, 60), (140, 60)]
NUT = {"radius": 9, "bore": 4, "colour": (60, 165, 200)}
LOOK_ALIKES = {
    "smaller": {"radius": 6, "bore": 2},
    "without a bore": {"bore": 0},
    "steel": {"colour": (215, 212, 208)},
}


def view(nuts, seed):
    """Each seed has another light, and a pose that is off by up to two pixels."""
    random, image = np.random.default_rng(seed), np.full((120, 200, 3), 140, np.uint8)
    for seat, nut in zip(np.add(SEATS, random.integers(-2, 3, 2)).tolist(), nuts, strict=False):
        cv2.circle(image, seat, nut["radius"], nut["colour"], -1, cv2.LINE_AA)
        cv2.circle(image, seat, nut["bore"], (30, 30, 30) if nut["bore"] else nut["colour"], -1, cv2.LINE_AA)
    lit = image * random.uniform(0.6, 1.1) * random.uniform(0.9, 1.1, 3) + random.normal(0, 3, image.shape)
    return lit.clip(0, 255).astype(np.uint8)


def teach(runs):
    masks = [cv2.circle(np.zeros((120, 200), np.uint8), seat, 9, 1, -1).astype(bool) for seat in SEATS]
    places = [
        FoundPlace(
            Place("nut", number), mask, grown(mask, 3), dict.fromkeys(range(runs), (number, number + 1))
        )
        for number, mask in enumerate(masks)
    ]
    plain = Example(None, None, np.zeros((120, 200), bool), True, np.ones(3))
    views = [
        replace(
            plain,
            view=SimpleNamespace(run=Run(run), image=view([NUT] * stage, [run, stage])),
            contents=(np.arange(3) < stage).astype(int),
        )
        for run in range(runs)
        for stage in range(4)
    ]
    network, outline = NetworkSpec(size=CANVAS.crop_size, reference=""), CANVAS.outline.tolist()
    sizes = dict.fromkeys(["side", "share", "zoom", "first_sight", "longest_absence"], 1)
    specs = [PlaceSpec(place=each.place, outline=outline) for each in places]
    unit = UnitSpec(procedure="plate", outline=outline, places=specs, finder=network, reader=network, **sizes)
    stored = with_templates(unit, Examples(CANVAS, places, views, [])).model_dump_json()
    return Templates(UnitSpec.model_validate_json(stored).places)


@pytest.fixture(scope="module")
def templates():
    return teach(4)


def checked(templates, image, readings, is_untouched=True):
    crop, contents = image[PADDING:-PADDING, PADDING:-PADDING], np.eye(4)[readings]
    return sure_contents(
        templates.check(crop, contents, np.ones(3, bool), is_untouched=is_untouched)
    ).tolist()


@pytest.mark.parametrize("seed", range(10))
def test_right_parts_stand_in_any_light(templates, seed):
    assert checked(templates, view([NUT] * 3, seed), [DONE] * 3) == [DONE] * 3


@pytest.mark.parametrize("change", LOOK_ALIKES.values(), ids=LOOK_ALIKES)
def test_a_look_alike_that_fools_the_reader_is_wrong(templates, change):
    for seed in range(5):
        assert checked(templates, view([NUT, NUT, NUT | change], seed), [DONE] * 3) == [DONE, DONE, OTHER]


def test_while_a_hand_or_the_view_may_be_the_cause_it_is_only_not_accepted(templates):
    odd = NUT | LOOK_ALIKES["without a bore"]
    assert checked(templates, view([NUT, odd], 0), [DONE, DONE, EMPTY], is_untouched=False)[1] == HIDDEN
    assert checked(templates, view([odd], 0), [DONE, EMPTY, EMPTY])[0] == HIDDEN


def test_a_camera_that_changes_every_part_blames_none(templates):
    pale = NUT | {"colour": (130, 175, 190)}
    assert checked(templates, view([pale], 0), [DONE, EMPTY, EMPTY])[0] == HIDDEN
    assert checked(templates, view([pale] * 3, 0), [DONE] * 3) == [DONE] * 3


def test_a_place_that_looks_as_taught_is_no_wrong_part_whatever_the_reader_says(templates):
    assert checked(templates, view([NUT], 0), [OTHER] * 3) == [HIDDEN] * 3
    assert checked(templates, view([NUT | LOOK_ALIKES["steel"]], 0), [OTHER, EMPTY, EMPTY])[0] == OTHER


def test_in_a_light_that_was_never_taught_no_part_is_called_wrong(templates):
    steel = view([NUT | LOOK_ALIKES["steel"]], 0)
    assert checked(templates, (steel * (0.3, 0.7, 1)).astype(np.uint8), [OTHER, EMPTY, EMPTY])[0] == HIDDEN


def test_a_close_match_settles_a_part_that_the_reader_half_takes_for_a_hand(templates):
    unsure = np.tile([0, 0.6, 0, 0.4], (3, 1))
    crop = view([NUT, NUT | LOOK_ALIKES["steel"]], 0)[PADDING:-PADDING, PADDING:-PADDING]
    settled = sure_contents(templates.check(crop, unsure, np.ones(3, bool), is_untouched=True))
    assert settled.tolist() == [DONE, HIDDEN, HIDDEN]


def test_two_runs_do_not_show_how_a_part_varies_so_the_reader_decides():
    assert checked(teach(2), view([NUT, NUT, NUT | LOOK_ALIKES["smaller"]], 0), [DONE] * 3) == [DONE] * 3
