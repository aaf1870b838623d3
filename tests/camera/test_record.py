"""`prego-edge record`, driven through a terminal."""

import csv
import os
import pty
import signal
import subprocess
import sys
import termios
import time
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from prego_edge.errors import PregoError
from prego_edge.recording.keys import INPUT_EVENT, KEY_REPEAT
from prego_edge.recording.marks import Marks, check_steps
from prego_edge.vision.frames import Preview, Sampling
from prego_edge.vision.video import read_frames
from prego_export.labels.checks import tidy, unify_spelling
from prego_export.labels.folder import read_labels
from prego_export.labels.table import read_table
from tests.support.broker_fixtures import wait_until
from tests.support.clips import pattern
from tests.support.mjpeg import FPS, MjpegCamera, number_in
from tests.support.programs import edge, refusal


def names_in(folder):
    return sorted(file.name for file in folder.iterdir())


class Recorder:
    def __init__(self, folder, *arguments):
        self.camera, self.folder, self._log = MjpegCamera(), folder / "runs", folder / "log"
        self.keyboard, self.terminal = pty.openpty()
        command = [sys.executable, "-m", "prego_edge", "record", self.folder, "--source", self.camera.url]
        with self._log.open("w") as log:
            self.process = subprocess.Popen([*command, *arguments], stdin=self.terminal, stderr=log)

    def expect(self, words):
        said = self._log.read_text
        wait_until(lambda: words in said().rstrip().rpartition("\n")[2], explain=said)

    def press(self, key, then, to=None):
        """Returns the number of the picture that the camera showed before the press, and after its effect."""
        before = self.camera.number
        os.write(to or self.keyboard, key)
        self.expect(then)
        after = self.camera.number
        time.sleep(0.4)
        return before, after

    def rows(self, name):
        with (self.folder / name).open() as file:
            return list(csv.DictReader(file))

    def close(self):
        self.process.kill()
        self.process.wait()
        self.camera.close()
        os.close(self.keyboard)
        os.close(self.terminal)


@pytest.fixture
def recorder(tmp_path):
    made = []

    def start(*arguments):
        made.append(Recorder(tmp_path, *arguments))
        made[-1].expect("idle (a press")
        return made[-1]

    yield start
    made[-1].close()


def test_runs_are_labelled_as_they_are_recorded(recorder):
    session = recorder("base", "wheel, left", "cover")
    session.press(b" " * 5, "base (a press ends it)")  # a held key repeats
    session.press(b"3", "cover (")
    session.press(b"\x7f", "base (")
    session.press(b"\x1b[6~", "idle (a press starts wheel, left)")
    before, after = session.press(b"2", "wheel, left (")
    session.press(b"3", "cover (")
    session.press(b"\n", "saves the run")
    time.sleep(KEY_REPEAT)
    session.press(b"b", "run-002: idle")
    os.write(session.keyboard, b"q")
    assert session.process.wait(60) == 0

    assert names_in(session.folder) == ["run-001.csv", "run-001.mp4"]
    frames = list(read_frames(session.folder / "run-001.mp4", Sampling(15, 64, 48)))
    base, wheel, cover = read_labels(
        session.folder / "run-001.csv", session.folder / "run-001.mp4", frames[-1].at + 0.1
    )
    assert [base.step, wheel.step, cover.step] == ["base", "wheel, left", "cover"]
    assert 0 <= base.start < base.end < wheel.start < wheel.end == cover.start
    # The least delayed frame tells how the video's time relates to the camera's.
    first_number = max(number_in(frame.image) - frame.at * FPS for frame in frames)
    assert before - FPS / 2 < first_number + wheel.start * FPS < after + FPS / 2
    assert termios.tcgetattr(session.terminal)[3] & termios.ICANON


def test_a_pedal_device_marks_steps_and_an_interruption_saves_the_run(recorder, tmp_path):
    os.mkfifo(tmp_path / "pedal")
    pedal = os.open(tmp_path / "pedal", os.O_RDWR)
    down_held_up = b"".join(INPUT_EVENT.pack(0, 0, 1, 48, value) for value in (1, 2, 2, 0))
    (tmp_path / "runs").mkdir()
    (tmp_path / "runs" / "run-001.mov").write_text("an earlier run")
    session = recorder("screw", "screw", "cover", "--no-gaps", "--pedal", tmp_path / "pedal")
    session.press(down_held_up, "screw (a press starts screw)", to=pedal)
    session.press(b"x", "run-002: idle")
    session.press(down_held_up, "screw (a press starts screw)", to=pedal)
    session.press(down_held_up, "screw (a press starts cover)", to=pedal)
    session.camera.silent = True
    session.expect("CHECK THE CAMERA")
    session.process.send_signal(signal.SIGINT)
    assert session.process.wait(60) == 0
    os.close(pedal)
    assert names_in(session.folder) == ["run-001.mov", "run-002.csv", "run-002.mp4"]
    assert [row["step"] for row in session.rows("run-002.csv")] == ["screw", "screw"]


def test_without_steps_only_the_video_is_saved(tmp_path):
    done = edge("record", tmp_path / "runs", "--source", pattern(tmp_path / "in.mp4", seconds=1), input="")
    assert done.stderr.startswith("x: discard")
    assert names_in(tmp_path / "runs") == ["run-001.mp4"]
    saved, source = (
        list(read_frames(path, Sampling(15, 32, 24))) for path in sorted(tmp_path.rglob("*.mp4"))[::-1]
    )
    assert [frame.at for frame in saved] == [frame.at for frame in source]
    assert max(abs(a.image - b.image.astype(int)).mean() for a, b in zip(saved, source, strict=True)) < 4


def test_a_run_keeps_the_detail_that_a_station_sees(tmp_path):
    source = pattern(tmp_path / "in.mp4", "-s 1920x1440 -preset ultrafast", seconds=0.2)
    edge("record", tmp_path / "runs", "--source", source, input="")
    saved = next(read_frames(tmp_path / "runs" / "run-001.mp4", Preview(1, 2000, 2000)))
    assert saved.image.shape == (960, 1280, 3)


def test_bad_arguments_are_refused(tmp_path):
    clip = pattern(tmp_path / "in.mp4", seconds=1)
    assert "absent.mp4" in refusal(edge, "record", tmp_path, "base", "--source", tmp_path / "absent.mp4")
    assert "'=1+1'" in refusal(edge, "record", tmp_path, "=1+1", "--source", clip)
    assert "secret" not in refusal(edge, "record", tmp_path, "--source", "rtps://me:secret@127.0.0.1/")
    assert "cannot write" in refusal(edge, "record", clip / "runs", "--source", clip, input="")


@pytest.mark.parametrize(
    ("steps", "cause"),
    [
        (["base", "Idle"], "'Idle' cannot be a step's name: it marks idle time"),
        (["background"], "it marks idle time"),
        (["red  wire"], "single spaces"),
        (["x" * 501], "1 to 500 characters"),
        (["screw", "Screw"], "'Screw' is nearly 'screw'"),
        (["red-wire", "red_wire"], "'red_wire' is nearly 'red-wire'"),
    ],
)
def test_names_that_teach_would_not_keep_are_refused_before_the_camera_opens(tmp_path, steps, cause):
    assert cause in refusal(edge, "record", tmp_path / "runs", *steps, "--source", tmp_path / "absent.mp4")


@given(st.lists(st.text('aAü ,;"|_-=\t\u200b', max_size=4) | st.just("SIL"), min_size=1, max_size=3))
def test_accepted_names_are_taught_as_they_were_typed(steps):
    try:
        check_steps(steps)
    except PregoError:
        return
    marks = Marks(steps, gaps=False)
    for second in range(len(steps)):
        marks.advance(second)
    (taught,) = unify_spelling([tidy(read_table(Path("run.csv"), marks.as_csv(9)), 9)])
    assert [segment.step for segment in taught] == steps


@given(st.lists(st.tuples(st.sampled_from(["advance", "undo", 0, 1, 2, 9]), st.floats(0, 3))), st.booleans())
def test_any_presses_give_rows_in_order_within_the_video(presses, gaps):
    marks, at = Marks(["base", "wheel"], gaps), 0.0
    for key, pause in presses:
        at += pause
        {"advance": marks.advance, "undo": lambda _: marks.undo()}.get(
            key, lambda at, key=key: marks.choose(key, at)
        )(at)
    times = [time for start, end, _ in marks.rows(10) for time in (start, end)]
    assert times == sorted(times)
    assert all(0 <= start < end <= 10 for start, end, _ in marks.rows(10))
