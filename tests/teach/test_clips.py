"""What a unit is taught from clips and corrections, on synthetic builds of a part of the cart."""

import shutil

import numpy as np
import pytest
import torch

from prego_edge.core.events import MistakeEvent
from prego_edge.errors import PregoError
from prego_edge.vision.closeup import SIZE, _centred
from prego_edge.vision.frames import Frame
from prego_edge.vision.unit.pose import crop, shift
from prego_edge.vision.unit.spec import DONE, EMPTY
from prego_export.labels import read_recordings
from prego_export.labels.clips import ALARMS, STEP_CLIPS, Review, read_alarms, read_step_clips
from prego_export.parts.examples import UNKNOWN
from prego_export.parts.unit import SAMPLING
from prego_export.parts.views import PADDING
from prego_export.reteaching.carry import carry_reader
from prego_export.reteaching.clips import ClipStudy
from prego_export.reteaching.layout import Layout
from prego_export.reteaching.material import Material
from prego_export.reteaching.memory import Memory
from prego_export.reteaching.units import find_units
from prego_export.synthetic.film import film
from prego_export.synthetic.scene import CartScene
from prego_export.synthetic.script import Shot, paced
from prego_export.teach import Options
from tests.support.alarm_clips import save_alarm

ORDER = ["place-base", "red-wire", "left-wheel", "right-wheel"]


def after(steps):
    """A scene in which these steps are done already."""

    def make(seed):
        scene = CartScene(seed)
        for step in steps:
            scene.finish(Shot(step, 1))
        return scene

    return make


def units_of(folder, bundle):
    runs = read_recordings(folder)
    memory = Memory(bundle, Material(runs, read_step_clips(folder, runs), read_alarms(folder)), Options())
    return find_units(memory, Options.backbone), memory


@pytest.fixture(scope="module")
def taught(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clips")
    (folder / "runs").mkdir()
    for seed in range(2):
        film(folder / "runs" / f"{seed}.mp4", paced(ORDER, seed, glances=0), seed, 7.5)
    (unit,), memory = units_of(folder / "runs", folder / "bundle")
    memory.save([], {})
    return folder, unit


@pytest.fixture
def folder(taught, tmp_path):
    return shutil.copytree(taught[0], tmp_path / "copy")


def add_lid(folder):
    """In the first clip the cart lies far off the middle of its mat, and must not be matched by that."""
    (folder / "runs" / STEP_CLIPS).mkdir()
    for seed in (2, 3):
        shots = paced(["close-lid"], seed, glances=0)
        film(folder / "runs" / STEP_CLIPS / f"{seed}.mp4", shots, seed, 7.5, after(ORDER[:3]))


def test_a_step_from_clips_gets_a_place_and_the_other_places_are_read_from_the_clips(taught, folder):
    add_lid(folder)
    (unit,), _ = units_of(folder / "runs", folder / "bundle")
    places = unit.examples.places
    assert [each.place.step for each in places] == [*ORDER, "close-lid"]
    assert places[1].covered_by == (4,)
    shown = {
        (each.view.run.recording.is_clip, *each.contents.tolist())
        for each in unit.examples.of_unit
        if each.view.still.at_rest
    }
    assert {each[1:] for each in shown if each[0]} == {
        (DONE, DONE, DONE, EMPTY, lid) for lid in (EMPTY, DONE)
    }
    assert {each[-1] for each in shown if not each[0]} == {EMPTY}

    torch.nn.init.normal_(taught[1].reader.prototypes)
    earlier = taught[1].reader.state_dict()
    assert carry_reader(unit.reader, earlier) == pytest.approx(1 / 5)
    assert torch.equal(unit.reader.prototypes[:, :, :4], earlier["prototypes"])
    assert not unit.reader.prototypes[:, :, 4].any()


def test_a_corrected_run_is_matched_anew_on_the_canvas_that_was_taught(folder):
    labels = folder / "runs" / "1.csv"
    labels.write_text(labels.read_text().replace("1.000,", "1.200,"))
    (unit,), memory = units_of(folder / "runs", folder / "bundle")
    old, new = memory.earlier.layouts["default"], memory.layouts["default"]
    assert (new.size, new.outline) == (old.size, old.outline)
    assert len(new.runs.keys() & old.runs.keys()) == 1
    assert [each.place.step for each in unit.examples.places] == ORDER
    assert len({each.view.run for each in unit.examples.of_unit}) == 2
    assert Layout.model_validate_json(new.model_dump_json()) == new


def false_alarm(unit, folder, stage, done, **mistake):
    """What is learned from close-ups of a taught run in a yellow light."""
    view = max(
        (each.view for each in unit.examples.of_unit if each.view.still.stage == stage),
        key=lambda each: each.score,
    )
    pose = view.pose @ shift(PADDING, PADDING) @ _centred(unit.examples.canvas.crop_size)
    image = (crop(view.still.image, pose, SIZE) * [0.55, 0.85, 1.0]).astype(np.uint8)
    event = MistakeEvent(cycle="c", at=9, mistake="m", index=None, score=1, message="", **mistake)
    frames = [Frame(image, number / 7.5) for number in range(20)]
    save_alarm(folder / "runs", "a", frames, Review(mark="false", done=done, mistake=event))
    clips = ClipStudy(unit.examples, SAMPLING)
    clips.add_alarms(read_alarms(folder / "runs"), unit.spec)
    added = [each for each in clips.examples.of_unit if each.view.run.recording.is_clip]
    filmed = [each for each in added if each.view.still in each.view.run.all]
    relit = [each for each in added if each not in filmed]
    assert {each.view.still.stage for each in relit} == set(range(len(unit.spec.places) + 1)) - {0}
    return {tuple(each.contents.tolist()) for each in filmed}


def test_a_false_alarm_teaches_what_both_its_clip_and_its_cycle_show(taught, folder):
    learned = false_alarm(taught[1], folder, 3, ORDER[:1], kind="wrong_part", step="left-wheel", expected=())
    assert learned == {(DONE, UNKNOWN, DONE, EMPTY)}


def test_an_empty_place_is_not_taught_as_done_because_a_review_says_so(taught, folder):
    learned = false_alarm(
        taught[1], folder, 3, ORDER[:3], kind="missing", step=None, expected=("right-wheel",)
    )
    assert learned == {(DONE, DONE, DONE, EMPTY)}


def test_a_clip_of_two_steps_and_an_alarm_without_its_review_are_refused(folder):
    runs = folder / "runs"
    for subfolder in (STEP_CLIPS, ALARMS):
        (runs / subfolder).mkdir()
        shutil.copy(runs / "0.mp4", runs / subfolder)
    shutil.copy(runs / "0.csv", runs / STEP_CLIPS)
    recordings = read_recordings(runs)
    assert len(recordings) == 2
    with pytest.raises(PregoError, match="a clip shows one step"):
        read_step_clips(runs, recordings)
    with pytest.raises(PregoError, match=r"its review 0\.json is missing"):
        read_alarms(runs)
    (runs / ALARMS / "0.json").write_text('{"mark": "maybe"}')
    with pytest.raises(PregoError, match=r"0\.json: mark"):
        read_alarms(runs)
