"""Real first-person assembly: teach on one build, and watch the other through the daemon and Mosquitto."""

import csv
import os
import shutil
import sys

import pytest

from tests.support.programs import export

TAUGHT, WATCHED = "run_01", "run_02"

pytestmark = pytest.mark.timeout(1800)


@pytest.fixture(scope="module")
def lego_bundle(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("lego")
    shutil.copytree(data / "lego", folder / "runs", ignore=shutil.ignore_patterns(f"{WATCHED}.*"))
    export("teach", folder / "runs", "-o", folder / "bundle")
    return folder / "bundle"


def test_another_builder_on_another_table_passes_brick_by_brick(
    data, lego_bundle, daemon, mosquitto, monkeypatch
):
    # Where PREGO_DEVICE_PYTHON names a Jetson-like installation, the station runs on it.
    monkeypatch.setattr(sys, "executable", os.environ.get("PREGO_DEVICE_PYTHON", sys.executable))
    heard = mosquitto.subscribe()
    daemon(data / f"lego/{WATCHED}.mp4", bundle=lego_bundle).start().wait()
    assert heard.wait_for("verdict")["result"] == "pass"
    with (data / f"lego/{WATCHED}.csv").open() as file:
        labels = [(row["step"], "part") for row in csv.DictReader(file)]
    assert [(event["step"], event["source"]) for event in heard.events("step")] == labels
    assert heard.events("mistake") == []
