import base64
import io

import av
import cv2
import numpy as np
import pytest

from prego_edge.core.graph.stated import StatedRules
from prego_edge.core.runs import Run, RunStep
from prego_edge.daemon.instructions import instructions_of
from prego_export.procedure import write_procedure
from tests.support.colour_fixtures import COLOURS, STEPS, WITHOUT_WHEEL, write_colour_clip


def pictures(mes, kind):
    heard = (payload for _, payload, _ in mes.hears.messages if payload["type"] == "picture")
    return {each["subject"]: base64.b64decode(each["data"]) for each in heard if each["kind"] == kind}


def test_without_the_block_no_picture_leaves(daemon, mes, faulty_clip):
    daemon(faulty_clip).start().wait()
    mes.hears.wait_for("status", state="offline")
    assert not [topic for topic, _, _ in mes.hears.messages if "picture" in topic]
    steps = mes.hears.wait_for("instructions")["procedures"]["default"]
    assert tuple(each["step"] for each in steps) == STEPS


def test_each_step_has_a_still_and_each_alarm_a_clip(daemon, mes, tmp_path):
    clip = write_colour_clip(tmp_path / "unit.mp4", [("idle", 2), *WITHOUT_WHEEL])
    station = daemon(clip, pictures={"keep_days": 3})
    station.start().wait()
    mistake = mes.hears.wait_for("mistake")["mistake"]
    assert mes.hears.wait_for("picture", kind="clip", subject=mistake)["keep_days"] == 3

    for index, step in enumerate(WITHOUT_WHEEL):
        still = cv2.imdecode(
            np.frombuffer(pictures(mes, "step")[f"unit/{index}"], np.uint8), cv2.IMREAD_COLOR
        )
        assert still.mean(axis=(0, 1)) == pytest.approx(COLOURS[step], abs=20)
    assert mistake in pictures(mes, "alarm")
    with av.open(io.BytesIO(pictures(mes, "clip")[mistake])) as video:
        assert len(list(video.decode(video=0))) > 10
    assert not [file for file in station.folder.rglob("*") if file.suffix in (".jpg", ".mp4")]


def test_a_pause_stops_the_pictures(daemon, mes, idle_clip):
    station = daemon(idle_clip, pictures={}).start()
    mes.hears.wait_for("status", checking=True)
    mes.steps("base")
    mes.hears.wait_for("picture", kind="step")
    mes.do("pause")
    mes.do("step", step="wheel", ok=False)
    mes.hears.wait_for("mistake")
    station.stop()
    mes.hears.wait_for("status", state="offline")
    assert [len(pictures(mes, kind)) for kind in ("step", "alarm", "clip")] == [1, 0, 0]


def test_titles_and_instructions_outlast_teaching_again(tmp_path):
    text = "procedures:\n  default:\n    steps:\n      base:\n        title: No\n        instruction: |\n"
    (tmp_path / "procedure.yaml").write_text(
        text + "          Schraube #1: fest\n          底板\n", encoding="utf-8"
    )
    for _ in range(2):
        rules = write_procedure(tmp_path, [Run("run", (RunStep("base"),))], previous=tmp_path)
    (step,) = instructions_of("st1", "hash", rules).procedures["default"]
    assert (step.title, step.instruction.split("\n")[:2]) == ("No", ["Schraube #1: fest", "底板"])


def test_titles_and_instructions_leave_the_revision_alone():
    def revision(**steps):
        return StatedRules.model_validate({"procedures": {"cart": {"steps": steps}}}).full_revision()

    worded = revision(base={"title": "底板"}, screw={"count": 4, "instruction": "Über Kreuz anziehen."})
    assert worded == revision(screw={"count": 4}) != revision(screw={"count": 3})
