from collections import deque

import pytest

from prego_edge.core.events import MistakeEvent, ResolvedEvent, StepEvent, VerdictEvent
from prego_edge.errors import PregoError
from prego_edge.vision.frames import Preview
from prego_edge.vision.overlay import GREEN, RED, SLATE, draw_video
from prego_edge.vision.video import read_frames
from tests.support.clips import ffmpeg

STEP = {"cycle": "run", "index": 0, "step": "côver", "score": 9.0}
EVENTS = [
    StepEvent(at=0.5, scores={}, **STEP),
    MistakeEvent(at=1.0, mistake="m1", kind="skipped", expected=("wheel",), message="Skipped. " * 99, **STEP),
    ResolvedEvent(at=2.0, cycle="run", mistake="m1"),
    VerdictEvent(at=6.9, cycle="run", result="fail", reason="open_mistake"),
]
BLACK = (0, 0, 0)


@pytest.fixture
def video(tmp_path):
    ffmpeg("-f", "lavfi", "-i", "color=black:s=162x122:r=5:d=7", tmp_path / "run.mp4")
    return tmp_path / "run.mp4"


def test_events_are_drawn_from_when_they_were_decided(video, tmp_path):
    draw_video(video, EVENTS, deque(), tmp_path / "drawn.mp4")
    frames = {
        round(frame.at, 1): frame.image for frame in read_frames(tmp_path / "drawn.mp4", Preview(5, 999, 999))
    }
    for at, top, bottom in [
        (0.8, BLACK, SLATE),
        (1, RED, RED),
        (2, GREEN, SLATE),
        (6.4, BLACK, SLATE),
        (8, RED, SLATE),
    ]:
        assert frames[at][2, -3] == pytest.approx(top, abs=10)
        assert frames[at][-3, -3] == pytest.approx(bottom, abs=10)
        assert frames[at][100:300].max() < 10
    assert abs(frames[0.4][-20:] - frames[0.6][-20:].astype(int)).max() > 100  # the step's name


def test_no_file_is_harmed(video, tmp_path):
    original = video.read_bytes()
    (tmp_path / "cut.mp4").write_bytes(original[:900])
    for source, output in [(video, video), (tmp_path / "cut.mp4", video), (video, tmp_path / "drawn.gif")]:
        with pytest.raises(PregoError):
            draw_video(source, EVENTS, deque(), output)
    assert video.read_bytes() == original
    assert len(list(tmp_path.iterdir())) == 2
