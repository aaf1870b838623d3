import pytest

from prego_export.onnx.compare import BRIEFLY
from prego_export.teach import Options, teach
from tests.support.colour_fixtures import STEPS, WITHOUT_WHEEL, write_colour_clip
from tests.support.recognizer_fixtures import own_backbone


@pytest.mark.parametrize("head", ["oadtr", "oadtr-decoder"])
def test_an_oadtr_on_a_users_backbone_is_taught_and_runs_in_the_daemon(
    head, tmp_path, daemon, mosquitto, monkeypatch
):
    monkeypatch.setattr("prego_export.teach.UNTIL_SURE", BRIEFLY)
    (tmp_path / "runs").mkdir()
    for run in range(3):
        write_colour_clip(tmp_path / "runs" / f"{run}.mp4", [(scene, 1) for scene in ("idle", *STEPS)])
        rows = [f"{index},{index + 1},{step}" for index, step in enumerate(STEPS, start=1)]
        (tmp_path / "runs" / f"{run}.csv").write_text("\n".join(["start,end,step", *rows]))
    backbone = own_backbone(tmp_path / "own.onnx", "(float[1,3,24,32] x) => (float[1,8,11,15] y)")
    teach(tmp_path / "runs", tmp_path / "bundle", Options(backbone=backbone, head=head))

    subscriber = mosquitto.subscribe()
    clip = write_colour_clip(tmp_path / "faulty.mp4", [(step, 1.5) for step in WITHOUT_WHEEL])
    daemon(clip, bundle=tmp_path / "bundle").start().wait()
    assert subscriber.wait_for("verdict")["result"] == "fail"
    assert [event["step"] for event in subscriber.events() if event["type"] == "step"] == list(WITHOUT_WHEEL)
    assert subscriber.wait_for("mistake")["expected"] == ["wheel"]
