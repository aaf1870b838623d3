"""The main job on real video: teach on four runs, watch the fifth, and listen with `mosquitto_sub`."""

import csv
import json
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack

import pytest

from tests.support.broker_fixtures import Mosquitto, wait_until
from tests.support.programs import export, of_type, replay

WATCHED = "run_002"
SKIPPED = "fingers_interlaced"

pytestmark = pytest.mark.timeout(1800)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("handwash")


@pytest.fixture(scope="module")
def handwash_bundle(data, folder):
    shutil.copytree(data / "handwash/runs", folder / "runs", ignore=shutil.ignore_patterns(f"{WATCHED}.*"))
    export("teach", folder / "runs", "-o", folder / "bundle")
    return folder / "bundle"


@pytest.fixture(scope="module")
def labels(data):
    with (data / f"handwash/runs/{WATCHED}.csv").open() as file:
        return {row["step"]: (row["start"], row["end"]) for row in csv.DictReader(file)}


@pytest.fixture(scope="module")
def videos(data, folder, labels):
    whole, cut = data / f"handwash/runs/{WATCHED}.mp4", folder / "cut.mp4"
    without = "select='not(between(t,{},{}))',setpts=N/FRAME_RATE/TB".format(*labels[SKIPPED])
    subprocess.run(
        ["ffmpeg", "-v", "error", "-i", whole, "-vf", without, "-preset", "veryfast", cut], check=True
    )
    return {"whole": whole, "cut": cut}


@pytest.fixture(scope="module")
def received(folder, handwash_bundle, gguf, videos):
    """What the subscriber printed, for each of two stations that watch at the same time.

    Where PREGO_DEVICE_PYTHON names a Jetson-like installation, the second station runs on it.
    """
    pythons = {"whole": sys.executable, "cut": os.environ.get("PREGO_DEVICE_PYTHON", sys.executable)}
    heard = folder / "heard"
    with ExitStack() as stack:
        broker = Mosquitto(folder / "broker")
        broker.settings.append("log_type subscribe")
        stack.callback(broker.start().close)
        listen = [
            "mosquitto_sub",
            "-h",
            "127.0.0.1",
            "-p",
            str(broker.port),
            "-q",
            "1",
            "-t",
            "prego/+/+",
            "-v",
        ]
        stack.callback(subprocess.Popen(listen, stdout=stack.enter_context(heard.open("w"))).kill)
        wait_until(lambda: "prego/+/+" in broker.log())
        daemons = []
        for station, video in videos.items():
            config = folder / f"{station}.yaml"
            config.write_text(
                f"station: {station}\nbundle: {handwash_bundle}\nstate_dir: {folder / station}\n"
                f"camera: {{source: {video}}}\nmqtt: {{url: '{broker.url}'}}\nllm: {{model: {gguf}}}\n"
            )
            daemons.append(
                subprocess.Popen([pythons[station], "-m", "prego_edge", "run", "--config", config])
            )
            stack.callback(daemons[-1].kill)
        assert [daemon.wait() for daemon in daemons] == [0, 0]
        wait_until(lambda: heard.read_text().count("/verdict ") == 2)
    messages = [line.split(" ", 1) for line in heard.read_text().splitlines()]
    return {
        station: [
            json.loads(payload)
            for topic, payload in messages
            if topic in (f"prego/{station}/{kind}" for kind in ("step", "mistake", "verdict"))
        ]
        for station in videos
    }


def test_work_that_leaves_no_trace_gets_no_places(handwash_bundle):
    assert not (handwash_bundle / "units.json").exists()


def test_a_correct_run_passes(received, labels):
    events = received["whole"]
    assert [event["step"] for event in of_type(events, "step")] == list(labels)
    assert of_type(events, "mistake") == []
    assert [event["result"] for event in of_type(events, "verdict")] == ["pass"]


def test_a_step_cut_out_is_one_mistake_that_names_it(received, labels):
    events = received["cut"]
    assert [event["step"] for event in of_type(events, "step")] == [
        step for step in labels if step != SKIPPED
    ]
    [mistake] = of_type(events, "mistake")
    assert mistake["kind"] == "skipped"
    assert SKIPPED in mistake["expected"]
    assert SKIPPED in mistake["message"]
    assert [event["result"] for event in of_type(events, "verdict")] == ["fail"]


def test_every_step_carries_the_language_models_own_score(received):
    assert all("llm" in step["scores"] for events in received.values() for step in of_type(events, "step"))
    scores = [step["scores"]["llm"] for step in of_type(received["cut"], "step")]
    assert scores.index(max(scores)) == of_type(received["cut"], "mistake")[0]["index"]


def test_replay_prints_the_same_events(received, handwash_bundle, gguf, videos):
    def essence(event):
        return [event.get(field) for field in ("type", "cycle", "at", "index", "step", "kind", "result")]

    printed = replay(handwash_bundle, videos["whole"], "--llm", gguf)
    assert list(map(essence, printed)) == list(map(essence, received["whole"]))
