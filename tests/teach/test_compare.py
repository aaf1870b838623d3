"""`prego-export compare`, on the clips that a station cuts from synthetic builds of the cart."""

import json
import shutil
from dataclasses import replace

import pytest

from prego_edge.player import Player
from prego_export.synthetic.film import film
from prego_export.synthetic.script import paced
from tests.support.alarm_clips import review_first_alarm
from tests.support.programs import export

pytestmark = pytest.mark.timeout(1800)


def test_a_bundle_that_lets_a_real_mistake_through_is_shown_up(cart_bundle, tmp_path):
    wrong = paced(["place-base", "red-wire", "blue-wire"], 0, glances=0)
    wrong[3] = replace(wrong[3], fault="wrong")
    builds = {
        "wrong": (wrong, "real"),
        "skipped": (paced(["place-base", "red-wire", "left-wheel"], 0, glances=0), "real"),
        "allowed": (paced(["place-base", "red-wire", "right-wheel"], 0, glances=0), "false"),
    }
    with Player(cart_bundle) as player:
        for name, (shots, mark) in builds.items():
            review_first_alarm(player, film(tmp_path / f"{name}.mp4", shots, 10, 7.5), mark, tmp_path)
    loose = shutil.copytree(cart_bundle, tmp_path / "loose")
    rules = (loose / "procedure.yaml").read_text()
    (loose / "procedure.yaml").write_text(
        rules.replace("      blue-wire:\n", "      blue-wire:\n        optional: true\n")
    )
    export("check", loose)

    done = export("compare", cart_bundle, loose, tmp_path, "--json", check=False)
    found = {each["name"]: (each["old"], each["new"]) for each in json.loads(done.stdout)["alarms"]}
    assert found == {
        "allowed": ("alarm", "quiet"),
        "skipped": ("alarm", "quiet"),
        "wrong": ("alarm", "alarm"),
    }
    assert (done.returncode, json.loads(done.stdout)["lost"]) == (3, 1)
