"""The config file, and what the daemon says when a file is wrong or missing."""

import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from prego_edge.config import Config, ConfigError, load_config
from prego_edge.system import board
from prego_edge.transport.topics import Topics, checked_name
from tests.support.programs import edge

SMALLEST = {
    "station": "line1-st4",
    "bundle": "bundle",
    "camera": "{source: clip.mp4}",
    "mqtt": '{url: "mqtt://127.0.0.1:1"}',
}


@pytest.fixture
def write(tmp_path):
    def write(**changes):
        lines = [f"{key}: {value}\n" for key, value in (SMALLEST | changes).items() if value is not None]
        (tmp_path / "edge.yaml").write_text("".join(lines))
        return tmp_path / "edge.yaml"

    return write


def test_paths_start_at_the_config_and_folders_come_from_systemd(write, tmp_path, monkeypatch):
    monkeypatch.setenv("STATE_DIRECTORY", "/var/lib/prego/state")
    config = load_config(write())
    assert (config.bundle, config.camera.source) == (tmp_path / "bundle", str(tmp_path / "clip.mp4"))
    assert config.state_folder == Path("/var/lib/prego/state")
    assert load_config(write(state_dir="here")).state_folder == tmp_path / "here"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"station": "line1/st4"}, r":1: station: use up to 64 letters"),
        ({"bundle": None}, r":1: bundle: required"),
        ({"mqtt": "\n  url: mqtt://broker\n  keepalive: soon"}, r":6: mqtt.keepalive: .*integer"),
        ({"mqtt": "{url: broker:1883}"}, r":4: mqtt.url: expected mqtt://"),
        ({"mqtt": "{url: 'mqtt://a..b'}"}, r":4: mqtt.url: expected mqtt://"),
        ({"mqtt": "{url: 'mqtt://broker', ca_file: ca.crt}"}, r":4: mqtt: .*nothing is encrypted"),
        ({"mqtt": "\n\turl: mqtt://broker"}, r":5: not valid YAML.*a tab"),
        ({"mode": "silent"}, r":5: mode: .*'live' or 'shadow'"),
        ({"stat_dir": "state"}, r":5: stat_dir: unknown key"),
    ],
)
def test_an_error_names_the_line_and_the_key(write, changes, message):
    with pytest.raises(ConfigError, match=f"edge.yaml{message}"):
        load_config(write(**changes))


def test_an_empty_sound_block_turns_the_sounds_on(write):
    assert load_config(write(sound="")).sound == load_config(write(sound="{}")).sound is not None
    assert load_config(write()).sound is None


@given(st.text("ab-./+#$ \n\0é", max_size=6))
def test_a_name_is_one_plain_topic_level_or_is_refused(name):
    try:
        topic = Topics(checked_name(name)).status
    except ValueError:
        return
    assert re.fullmatch(r"prego/[^/+#$\s\0.][^/+#\s\0]*/status", topic)


def test_auto_names_the_station_after_its_board(write, tmp_path, monkeypatch):
    monkeypatch.setattr(board, "SERIAL_NUMBER", tmp_path / "serial")
    monkeypatch.setattr(board, "MACHINE_ID", tmp_path / "machine-id")
    board.MACHINE_ID.write_text("0123456789abcdef" * 2)
    name = load_config(write(station="auto")).name
    assert name == checked_name(name) and "0123" not in name
    board.SERIAL_NUMBER.write_bytes(b"1422921012345\0")
    assert load_config(write(station="auto")).name == "jetson-1422921012345"


def test_the_temperature_skips_zones_that_are_powered_down(tmp_path, monkeypatch):
    monkeypatch.setattr(board, "THERMAL", tmp_path)
    assert board.temperature() is None
    for number, reading in enumerate(["41250\n", "-256000\n", "", "47500\n"]):
        (tmp_path / f"thermal_zone{number}").mkdir()
        (tmp_path / f"thermal_zone{number}" / "temp").write_text(reading)
    assert board.temperature() == 47.5


@pytest.mark.parametrize(
    ("changes", "named", "code"),
    [
        ({"mode": "silent"}, "edge.yaml:", 78),
        ({"mqtt": "{url: 'mqtts://127.0.0.1:1', ca_file: ca.crt}"}, "ca.crt", 78),
        ({"mqtt": "{url: 'mqtt://me@127.0.0.1:1', password_file: secret}"}, "secret", 78),
        ({"bundle": "nowhere"}, "nowhere", 1),
        ({"camera": "{source: gone.mp4}"}, "gone.mp4", 1),
        ({"camera": "{source: edge.yaml}"}, "edge.yaml", 1),
        ({"llm": "{model: gone.gguf}"}, "gone.gguf", 1),
        ({"state_dir": "edge.yaml"}, "edge.yaml", 1),
    ],
)
def test_a_start_that_fails_says_one_line(write, colour_bundle, good_clip, changes, named, code):
    working = {"bundle": colour_bundle, "camera": f"{{source: {good_clip}}}", "state_dir": "state"}
    done = edge("run", "--config", write(**working | changes), check=False)
    [line] = done.stderr.splitlines()
    assert named in line and done.returncode == code


def test_the_manual_has_every_key(tmp_path):
    manual = (Path(__file__).parents[2] / "docs" / "configuration.md").read_text()
    blocks = Config.model_json_schema()
    keys = {key for block in [blocks, *blocks["$defs"].values()] for key in block.get("properties", {})}
    assert not [key for key in keys if not re.search(rf"\b{key}[:`]", manual)]
    for example in re.findall(r"```yaml\n(.*?)```", manual, re.DOTALL):
        (tmp_path / "edge.yaml").write_text(example)
        assert load_config(tmp_path / "edge.yaml").station
