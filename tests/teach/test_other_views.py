"""Pictures that a bundle was not taught: another shape, a turned camera, another aim, other work."""

import json
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from prego_edge.bundle import seal
from prego_edge.doctor.checkup import checkup
from prego_edge.player import Player
from prego_edge.vision.familiarity import WorkCheck
from prego_edge.vision.frames import Frame, TaughtShape, resize
from prego_edge.vision.framing import Framing, fit
from prego_edge.vision.picture import PictureCheck
from prego_export.synthetic.film import film
from prego_export.synthetic.script import FOREIGN, IDLE, Shot, correct_order, paced
from tests.support.assembly_fixtures import filtered
from tests.support.gesture_scene import GestureScene

ORDER = correct_order(0)
BUILD = paced(ORDER, seed=0, glances=0)
UPSIDE_DOWN, CORNER = "hflip,vflip", "crop=120:90:0:0"
SHAPE = TaughtShape(7.5, 192, 128, aspect=16 / 9)


@pytest.mark.parametrize("view", ["scale=640:480", "crop=320:180", "crop=240:240", "pad=320:568:0:164:gray"])
def test_another_size_or_shape_passes_while_the_work_is_in_view(watch_assembly, view):
    seen = watch_assembly(BUILD, seed=30, view=view)
    assert (seen.steps, seen.mistakes, seen.result) == (ORDER, [], "pass")


@pytest.mark.parametrize(
    ("view", "reason"),
    [(UPSIDE_DOWN, "turned"), ("transpose=1", "turned"), ("transpose=2", "turned"), (CORNER, "unfamiliar")],
)
def test_a_camera_that_is_turned_or_aimed_elsewhere_checks_nothing(watch_assembly, view, reason):
    seen = watch_assembly(BUILD, seed=31, view=view)
    assert (seen.steps, seen.mistakes, seen.result) == ([], [], "unverified")
    assert reason in seen.faults


def test_a_camera_that_turns_during_a_build_raises_no_alarm(watch_assembly):
    seen = watch_assembly(BUILD, seed=32, view="hflip=enable='gt(t,12)',vflip=enable='gt(t,12)'")
    assert 0 < len(seen.steps) < len(ORDER)
    assert (seen.mistakes, seen.result) == ([], "unverified")
    assert "turned" in seen.faults


def test_other_work_at_a_taught_bench_is_not_checked(watch_assembly):
    seen = watch_assembly([Shot(IDLE, 2), Shot(FOREIGN, 10)], seed=0)
    assert (seen.steps, seen.mistakes, seen.result) == ([], [], "unverified")
    assert "unfamiliar" in seen.faults


def test_real_kitchen_work_and_another_product_are_not_checked(assembly_bundle, data):
    with Player(assembly_bundle) as player:
        for video in [*sorted(data.glob("other-work/*.mp4")), data / "lego/run_02.mp4"]:
            events = [(event.type, getattr(event, "result", None)) for event in player.play(video)]
            assert events == [("verdict", "unverified")], video


def test_a_bundle_that_states_no_aspect_ratio_stretches_every_picture(assembly_bundle, tmp_path):
    bundle = shutil.copytree(assembly_bundle, tmp_path / "bundle")
    for name, key in (("recognizer.json", "aspect"), ("calibration.json", "unclear_hold")):
        stored = json.loads((bundle / name).read_text())
        del stored[key]
        (bundle / name).write_text(json.dumps(stored))
    seal(bundle)
    squeezed = filtered(
        film(tmp_path / "build.mp4", BUILD, seed=33, scene=GestureScene), "scale=160:480,setsar=1"
    )
    with Player(bundle) as player:
        assert list(player.play(squeezed))[-1].result == "pass"


@pytest.mark.parametrize(("view", "words"), [(UPSIDE_DOWN, "is turned"), (CORNER, "not see the taught work")])
def test_the_status_and_doctor_say_why(daemon, mosquitto, assembly_bundle, tmp_path, view, words):
    def camera_finding():
        return next(finding for check, finding in checkup(station.config) if check == "camera")

    video = filtered(film(tmp_path / "build.mp4", BUILD, seed=34, scene=GestureScene), view)
    heard, station = mosquitto.subscribe(), daemon(video, bundle=assembly_bundle).start()
    status = heard.wait_for("status", lambda status: words in status.get("problems", {}).get("picture", ""))
    assert not status["checking"]
    from_the_daemon = camera_finding()
    station.stop()
    for finding in (from_the_daemon, camera_finding()):
        assert finding.level == "FAIL" and words in finding.text


@given(st.integers(2, 900), st.integers(2, 900), st.sampled_from([0, 0.5, 1]), st.integers(0, 3))
def test_any_picture_fits_the_recognizer(width, height, zoom, turns):
    delivered = resize(np.full((height, width, 3), 90, np.uint8), SHAPE)
    assert np.array_equal(fit(delivered, SHAPE, zoom, turns), np.full((128, 192, 3), 90))


@pytest.mark.parametrize("size", [(1280, 720), (720, 1280), (640, 480), (2000, 500)])
def test_a_square_is_squeezed_as_in_the_taught_runs_whatever_the_pictures_shape(size):
    (width, height), half = size, min(size) // 4
    picture = np.zeros((height, width, 3), np.uint8)
    picture[height // 2 - half : height // 2 + half, width // 2 - half : width // 2 + half] = 255
    is_white = fit(resize(picture, SHAPE), SHAPE)[..., 0] > 128
    assert is_white.any(axis=0).sum() / is_white.any(axis=1).sum() == pytest.approx(1.5 * 9 / 16, rel=0.06)


@pytest.mark.parametrize(("bars_matter", "has_bars"), [(0, True), (0.1, True), (2, False)])
def test_a_picture_is_cut_only_where_that_fits_clearly_better(bars_matter, has_bars):
    def is_barred(image):
        return bool(np.ptp(image[:, 0], axis=0).max() == 0)

    portrait = np.random.default_rng(0).integers(0, 256, (384, 216, 3), np.uint8)
    assert is_barred(Framing(SHAPE, lambda image: bars_matter * is_barred(image)).fit(portrait)) == has_bars


def test_a_camera_that_comes_back_in_another_shape_is_alive():
    check, random = PictureCheck(), np.random.default_rng(0)
    for at, shape in enumerate([(128, 192), (128, 192), (384, 216), (384, 216)]):
        image = random.integers(0, 256, (8, 8, 3), np.uint8).repeat(48, 0).repeat(48, 1)
        assert check.fault(Frame(image[: shape[0], : shape[1]], at)) is None


def counted(frames, bench="known"):
    """Which frames count, at ten a second: a clear step (s), rest (.), or something strange (?)."""
    seen = {"s": ([0.1, 0.9], 0.3), ".": ([0.9, 0.1], 0.3), "?": ([0.1, 0.1], 1.2)}
    check = WorkCheck(rate=10)
    return [check.see(np.array(seen[letter][0]), seen[letter][1], bench) for letter in frames]


def test_stray_frames_that_pass_for_a_step_do_not_make_other_work_count():
    assert not any(counted("ss??????" * 50))
    assert not any(counted("sssss?????" * 50, bench="new"))


def test_a_strange_action_counts_within_the_work_until_it_has_gone_on_for_long():
    frames = counted("s" * 10 + "." * 300 + "?" * 200)
    assert all(frames[5:410]) and not any(frames[-50:])


def test_after_a_long_rest_the_work_must_be_recognized_again():
    frames = counted("s" * 10 + "." * 1300 + "?" * 10 + "s" * 10)
    assert frames[1309] and not any(frames[1310:1320]) and frames[-1]
