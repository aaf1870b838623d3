"""The systemd unit and its scripts. benchmarks.under_systemd runs them under a real systemd."""

import os
import re
import shutil
import subprocess
from collections import defaultdict
from pathlib import Path

from prego_edge.config import ConfigError, load_config
from prego_edge.daemon import installation

SYSTEMD = Path(__file__).parents[2] / "systemd"
UNIT = SYSTEMD / "prego-edge.service"


def settings():
    found = defaultdict(list)
    for key, value in re.findall(r"^(\w+)=(.*)$", UNIT.read_text(), re.MULTILINE):
        found[key] += value.split()
    return found


def test_s5_the_unit_verifies(tmp_path):
    for program in ("usr/bin/prego-edge", "opt/prego/bin/back-off"):
        (tmp_path / program).parent.mkdir(parents=True)
        shutil.copy(SYSTEMD / Path(program).name, tmp_path / program)
    unit = tmp_path / UNIT.name
    unit.write_text(re.sub(r"(?m)^(Exec\w+=)/", rf"\1{tmp_path}/", UNIT.read_text()))
    done = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert done.returncode == 0 and UNIT.name not in done.stdout + done.stderr, done.stderr


def test_s5_the_sandbox_leaves_the_gpu_and_the_camera_usable():
    unit = settings()
    assert {"video", "render"} <= set(unit["SupplementaryGroups"]) and unit["User"] == ["prego"]
    hiding = {"PrivateDevices", "DeviceAllow", "DevicePolicy", "ProtectClock", "PrivateTmp", "DynamicUser"}
    assert not hiding & unit.keys()


def test_the_sandbox_stays_tight():
    score = ["systemd-analyze", "security", "--offline=true", "--threshold=25", UNIT]
    assert subprocess.run(score, capture_output=True).returncode == 0


def test_the_unit_and_the_code_agree():
    unit = settings()
    assert unit["RestartPreventExitStatus"] == [str(ConfigError.exit_code)]
    assert unit["ExecStart"][-1] == str(installation.CONFIG)
    assert Path("/var/lib", *unit["StateDirectory"]) == installation.STATE
    assert Path("/var/cache", *unit["CacheDirectory"]) == installation.CACHE
    assert not list(installation.out_of_reach(load_config(SYSTEMD / "edge.yaml")))


def test_restarts_back_off_until_a_clean_stop(tmp_path):
    (tmp_path / "sleep").symlink_to(shutil.which("true"))
    environment = {"RUNTIME_DIRECTORY": tmp_path, "PATH": f"{tmp_path}:{os.environ['PATH']}"}

    def pause_after(result):
        subprocess.run(
            [SYSTEMD / "back-off", "note"], env=environment | {"SERVICE_RESULT": result}, check=True
        )
        said = subprocess.check_output([SYSTEMD / "back-off", "wait"], env=environment, text=True)
        return int(said.split()[1]) if said else 0

    results = ["exit-code", "watchdog", *["signal"] * 5, "success", "timeout"]
    assert list(map(pause_after, results)) == [1, 3, 7, 15, 31, 60, 60, 0, 1]
    (tmp_path / "back-off").write_text("60 -300\n")  # it has run for five minutes or more
    assert pause_after("signal") == 0
