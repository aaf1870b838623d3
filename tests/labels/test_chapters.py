"""One build in the several files that a GoPro splits it into."""

import subprocess

import pytest

from prego_edge.core.runs import Run
from prego_edge.errors import PregoError
from prego_edge.vision.frames import Sampling
from prego_edge.vision.video import read_frames, video_duration
from prego_export.labels import read_recordings
from prego_export.labels.chapters import join_recordings, join_runs
from tests.monitor.builds import run


def named(name, steps):
    return Run(name, run(steps).steps)


@pytest.mark.parametrize("names", [("GX010004", "GX020004"), ("day/GOPR0004.MP4", "day/GP010004.MP4")])
def test_the_chapters_of_a_step_list_are_one_run(names):
    runs = [named(names[1], "cd"), named("GX010005", "abcd"), named(names[0], "ab")]
    assert join_runs(runs) == [named(names[0], "abcd"), runs[1]]


def test_a_missing_chapter_is_refused():
    with pytest.raises(PregoError, match="'GH010004', 'GH030004' are chapters"):
        join_runs([named("GH010004", "ab"), named("GH030004", "ef")])


def test_videos_and_their_labels_are_joined_and_a_step_goes_on_across_the_cut(tmp_path):
    for chapter, colour, rows in ((1, "red", "0,1,a\n1.5,2,b"), (2, "blue", "0,0.5,b\n1,2,c")):
        video = tmp_path / f"GX0{chapter}0004.MP4"
        source = f"-f lavfi -i color={colour}:64x48:r=30000/1001:d=2 -c:v libx264 -pix_fmt yuv420p"
        subprocess.run(["ffmpeg", "-v", "error", *source.split(), video], check=True)
        video.with_suffix(".csv").write_text(f"start,end,step\n{rows}\n")
    (whole,) = join_recordings(read_recordings(tmp_path, warn=print), tmp_path)

    times = [(each.step, round(each.start, 1), round(each.end, 1)) for each in whole.run.steps]
    assert times == [("a", 0, 1), ("b", 1.5, 2.5), ("c", 3, 4)]
    assert len(whole.boxes) == 3
    assert video_duration(whole.video) == pytest.approx(whole.duration, abs=0.01)
    frames = list(read_frames(whole.video, Sampling(rate=5, width=32, height=24)))
    assert [frame.image[0, 0].argmax() for frame in frames if not 1.9 < frame.at < 2.1] == [2] * 10 + [0] * 9
