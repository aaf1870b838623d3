"""A station that checks parts, on synthetic video of benches that it never saw. No fault was ever taught."""

import json
import re
import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest

from prego_edge.bundle import Bundle, seal
from prego_edge.doctor.checkup import checkup
from prego_edge.player import Player
from prego_edge.vision.frames import Preview
from prego_edge.vision.inference.backend import BackendError
from prego_edge.vision.inference.recognizer import InferenceSettings, cpu_opener, load_recognizer
from prego_edge.vision.inference.selftest import try_variants
from prego_edge.vision.unit.outlines import COLOURS
from prego_edge.vision.unit.spec import DONE
from prego_edge.vision.video import read_frames
from prego_export.synthetic.bench import WORK
from prego_export.synthetic.film import film
from prego_export.synthetic.scene import CartScene
from prego_export.synthetic.script import AWAY, IDLE, WIPE, Shot, paced
from tests.support.assembly_fixtures import cart_order, filtered
from tests.support.programs import replay
from tests.support.tensorrt_rtx import build_with_tensorrt

pytestmark = pytest.mark.timeout(1800)

ORDER = cart_order(0)
BUILD = paced(ORDER, seed=0, glances=0)
REST = Shot(IDLE, 2.5)


def at(step):
    return 1 + 2 * ORDER.index(step)


def with_fault(step, fault):
    return [replace(shot, fault=fault) if number == at(step) else shot for number, shot in enumerate(BUILD)]


def named(mistake):
    return {mistake.step, *mistake.expected}


def test_each_step_gets_the_evidence_that_it_leaves(cart_bundle):
    checks = json.loads((cart_bundle / "checks.json").read_text())["procedures"]["default"]
    assert set(checks) == set(ORDER) - {WIPE}
    assert checks["screw"]["places"] == 4
    covered = {step: check["covered_by"] for step, check in checks.items() if check["covered_by"]}
    assert covered == {"red-wire": ["close-lid"], "blue-wire": ["close-lid"]}


@pytest.mark.parametrize("seed", [10, 11])
def test_a_correct_build_passes_with_its_screws_in_any_order(watch_cart, seed):
    seen = watch_cart(paced(cart_order(seed), seed, glances=0.3), seed)
    assert (seen.steps, seen.mistakes, seen.result) == (cart_order(seed), [], "pass")
    assert {event.step for event in seen.events if getattr(event, "source", None) == "motion"} == {WIPE}


@pytest.mark.parametrize(
    ("step", "fault", "kinds"),
    [
        ("blue-wire", "mimed", {"skipped"}),
        ("screw", "mimed", {"skipped"}),
        ("close-lid", "mimed", {"missing"}),
        ("red-wire", "wrong", {"wrong_part"}),
        ("right-wheel", "wrong", {"wrong_part"}),
        ("blue-wire", "misplaced", {"skipped", "wrong_part"}),
        ("left-wheel", "misplaced", {"skipped", "wrong_part"}),
    ],
)
def test_a_fault_that_the_motion_does_not_show_fails_and_is_named(watch_cart, step, fault, kinds):
    seen = watch_cart(with_fault(step, fault), seed=12)
    assert seen.result == "fail"
    assert seen.mistakes[0].kind in kinds and step in named(seen.mistakes[0])


def test_a_skipped_step_without_a_part_fails_too(watch_cart):
    seen = watch_cart([shot for shot in BUILD if shot.action != WIPE], seed=13)
    assert seen.result == "fail" and WIPE in named(seen.mistakes[0])


def test_a_forbidden_order_fails_though_every_part_is_on(watch_cart):
    seen = watch_cart(paced([ORDER[0], ORDER[2], ORDER[1], *ORDER[3:]], seed=0, glances=0), seed=14)
    assert (seen.result, seen.mistakes[0].step) == ("fail", "blue-wire")


def test_a_part_that_comes_off_fails_the_unit_until_it_is_back(watch_cart):
    off = [*BUILD[: at(WIPE)], Shot("left-wheel", 2, fault="removed"), REST]
    seen = watch_cart([*off, *BUILD[at(WIPE) :]], seed=15)
    assert (seen.mistakes[0].kind, seen.mistakes[0].step, seen.result) == ("came_off", "left-wheel", "fail")
    assert watch_cart([*off, Shot("left-wheel", 2), REST, *BUILD[at(WIPE) :]], seed=15).result == "pass"


def test_a_wrong_part_that_is_exchanged_passes(watch_cart):
    rework = [Shot("red-wire", 2, fault="wrong"), REST, Shot("red-wire", 2, fault="removed"), REST]
    seen = watch_cart([*BUILD[: at("red-wire")], *rework, *BUILD[at("red-wire") :]], seed=16)
    assert ([mistake.kind for mistake in seen.mistakes], seen.result) == (["wrong_part"], "pass")


def blacked_out(first, last):
    start, end = (sum(shot.seconds for shot in BUILD[:number]) for number in (at(first), at(last) + 1))
    return f"drawbox=t=fill:c=black:enable='between(t,{start},{end})'"


def test_parts_fitted_out_of_sight_are_proved_when_they_show(watch_cart):
    seen = watch_cart(BUILD, seed=17, view=blacked_out("red-wire", "left-wheel"))
    assert (seen.steps, seen.mistakes, seen.result) == (ORDER, [], "pass")


def test_a_part_that_was_covered_unseen_leaves_the_unit_unverified(watch_cart):
    seen = watch_cart([*BUILD, REST], seed=18, view=blacked_out("blue-wire", "close-lid"))
    assert (seen.mistakes, seen.result) == ([], "unverified")
    assert "blue-wire" in seen.events[-1].unseen


@pytest.mark.parametrize("view", ["scale=960:720", "crop=190:240,scale=570:720", "pad=640:360:200:60:gray"])
def test_another_size_or_shape_still_shows_every_part(watch_cart, view):
    seen = watch_cart(BUILD, seed=19, view=view)
    assert ([step for step in seen.steps if step != WIPE], seen.mistakes) == (
        [s for s in ORDER if s != WIPE],
        [],
    )


@pytest.mark.parametrize(
    ("view", "reason"),
    [("transpose=1", "turned"), ("crop=60:45:0:0,scale=320:240", "unfamiliar")],
)
def test_a_camera_that_is_turned_or_aimed_elsewhere_checks_nothing(watch_cart, view, reason):
    seen = watch_cart(BUILD, seed=20, view=view)
    assert (seen.mistakes, seen.result) == ([], "unverified")
    assert reason in seen.faults


def test_a_unit_that_is_cut_off_at_the_pictures_edge_neither_alarms_nor_passes(watch_cart):
    seen = watch_cart(BUILD, seed=19, view="crop=180:240:0:0")
    assert (seen.mistakes, seen.result) == ([], "unverified")


def test_a_nearly_symmetrical_unit_that_is_upside_down_neither_alarms_nor_passes(watch_cart):
    seen = watch_cart(BUILD, seed=20, view="hflip,vflip")
    assert (seen.mistakes, seen.result) == ([], "unverified")


def test_another_product_and_other_work_are_not_checked(cart_bundle, data):
    videos = [data / "rendered/controller/runs/run_01.mp4", *sorted((data / "other-work").glob("*.mp4"))[:3]]
    with Player(cart_bundle) as player:
        for video in videos:
            assert [(event.type, event.result) for event in player.play(video)] == [("verdict", "unverified")]


def test_doctor_says_that_the_camera_is_turned(daemon, cart_bundle, tmp_path):
    video = filtered(
        film(tmp_path / "build.mp4", [REST, *BUILD[1:]], seed=21), "trim=5,setpts=PTS-5/TB,transpose=1"
    )
    station = daemon(video, bundle=cart_bundle)
    station.config.write_text(json.dumps(station.settings, default=str))
    finding = next(finding for check, finding in checkup(station.config) if check == "camera")
    assert finding.level == "FAIL" and "turned" in finding.text


class BesideAFinishedCart(CartScene):
    def __init__(self, seed):
        super().__init__(seed)
        finished = CartScene(seed)
        for step in ORDER:
            finished.finish(Shot(step, 1))
        x, y = WORK
        self._finished = finished.draw(REST, 0, 0)[y - 50 : y + 50, x - 72 : x + 72]

    def draw(self, shot, progress, clock):
        world, (x, y) = super().draw(shot, progress, clock), WORK
        world[y - 152 : y - 52, x - 72 : x + 72] = self._finished
        return world


@pytest.mark.parametrize(("fault", "result"), [(None, "pass"), ("mimed", "fail")])
def test_a_finished_unit_beside_it_does_not_vouch_for_the_one_at_work(watch_cart, fault, result):
    shots = [Shot(AWAY, 0.5), *with_fault("close-lid", fault), REST]
    assert watch_cart(shots, seed=22, scene=BesideAFinishedCart).result == result


def test_the_report_shows_each_part_and_splices_none(cart_bundle):
    page = (cart_bundle / "report.html").read_text()
    assert all(f'alt="The unit after {step}"' in page for step in set(ORDER) - {WIPE})
    assert f"by its part, except these, which go by their motion: {WIPE}." in page
    assert re.findall(r"<td>([\w-]+) (?:left out|before|again)", page) == [WIPE]
    caught, tried = re.search(r"<b>(\d+) of (\d+)</b>painted-out parts", page).groups()
    assert caught == tried != "0"


def test_a_drawn_replay_outlines_the_parts(cart_bundle, tmp_path):
    replay(cart_bundle, film(tmp_path / "build.mp4", BUILD[:6], seed=23), "--draw", tmp_path / "drawn.mp4")
    first, *_, last = (
        frame.image[60:-60] for frame in read_frames(tmp_path / "drawn.mp4", Preview(2, 640, 640))
    )
    outlined = [
        cv2.inRange(each, np.subtract(COLOURS[DONE], 45), np.add(COLOURS[DONE], 45)).sum()
        for each in (first, last)
    ]
    assert outlined[0] == 0 < outlined[1]


def test_tensorrt_builds_both_networks_in_every_precision(cart_bundle):
    models = [file for file in cart_bundle.glob("unit-*.onnx") if "cpu" not in file.name]
    assert len(models) == 6 and all(map(build_with_tensorrt, models))


def test_the_selftest_tries_both_networks(cart_bundle):
    results = list(try_variants(Bundle.open(cart_bundle), "cpu", cpu_opener(1)))
    assert all(result.passed for result in results)
    assert {"finder", "reader"} <= {word for result in results for word in result.text.split(".")}


def test_a_reader_that_misses_its_reference_outputs_is_refused(cart_bundle, tmp_path):
    bundle = shutil.copytree(cart_bundle, tmp_path / "bundle")
    with np.load(bundle / "unit-1.reader.reference.npz") as stored:
        changed = dict(stored) | {"contents": np.roll(stored["contents"], 1, axis=2)}
    np.savez(bundle / "unit-1.reader.reference.npz", **changed)
    with pytest.raises(BackendError, match=r"unit-1\.reader.*off the reference"):
        load_recognizer(seal(bundle), InferenceSettings(backend="cpu"))
