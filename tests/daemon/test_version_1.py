"""What release 0.1.0 stored still opens. `version_1/` is from a station that crashed in mid-build."""

import hashlib
import json
import shutil
from contextlib import closing
from pathlib import Path

from prego_edge.system.store import Store

STORED = Path(__file__).with_name("version_1")
CYCLE = "20270102-192035-2629a53d"


def old_bundle(folder, colour_bundle):
    """The network and its reference outputs are made afresh, so that no binary file need be kept."""
    shutil.copytree(STORED, folder, ignore=shutil.ignore_patterns("state.json"))
    shutil.copy(folder / "procedure.yaml", folder / "procedure.sealed")
    for name in ("colours.onnx", "recognizer.reference.npz"):
        shutil.copy(colour_bundle / name, folder)
    files = {file.name: hashlib.sha256(file.read_bytes()).hexdigest() for file in sorted(folder.iterdir())}
    (folder / "manifest.json").write_text(json.dumps({"format": 1, "files": files}))
    return folder


def test_a_cycle_goes_on_with_its_bundle_config_mistake_and_commands(daemon, mes, colour_bundle, tmp_path):
    cycles = {"settle": 5, "idle_timeout": 120, "abandon": 7200}
    station = daemon(bundle=old_bundle(tmp_path / "bundle", colour_bundle), cycles=cycles)
    with closing(Store(station.state)) as store:
        for key, value in json.loads((STORED / "state.json").read_text()).items():
            store.put(key, value)
    (station.state / f"bookmark-1,4,{CYCLE}").touch()
    station.start()

    assert mes.hears.wait_for("progress", cycle=CYCLE, serial="SN-1")["next"] == ["wheel"]
    assert mes.do("start", serial="SN-1", id="scan")["repeated"]
    assert mes.do("start", serial="SN-1")["cycle"] == CYCLE
    mes.steps("wheel", "cover", "label")
    mes.do("end")
    verdict = mes.hears.wait_for("verdict", cycle=CYCLE)
    assert (verdict["result"], verdict["resolved"][0]["mistake"]) == ("pass", f"{CYCLE}/1")
    assert [step["step"] for step in verdict["steps"]] == ["base", "cover", "wheel", "cover", "label"]
    assert mes.hears.events()[0]["seq"] == 5
