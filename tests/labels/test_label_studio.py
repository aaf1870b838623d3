"""Exports that Label Studio itself wrote, for videos of 12 s at 30 frames a second."""

import shutil

import pytest

from prego_edge.errors import PregoError
from prego_export.labels import read_recordings
from tests.support.clips import pattern

THIRDS = [(0, 4, "base"), (4, 8, "wheel"), (8, 12, "cover")]


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return pattern(tmp_path_factory.mktemp("clip") / "clip.mp4", seconds=12)


@pytest.fixture
def read(data, clip, tmp_path):
    def read_project(number, *videos):
        [export] = (data / "annotation-files/label-studio-projects").glob(f"project-{number}-*")
        shutil.copyfile(export, tmp_path / export.name)
        for video in videos:
            shutil.copy(clip, tmp_path / video)
        runs = (each.run for each in read_recordings(tmp_path))
        return [[(step.start, step.end, step.step) for step in run.steps] for run in runs]

    return read_project


def test_names_that_an_upload_has_changed_are_found(read):
    videos = (
        "run (1).mp4",
        "run 2.mp4",
        "Video 2027-01-02 at 10.15.03 (line 4).mp4",
        "VID_20270102_101503(1).mp4",
    )
    assert read(2, *videos) == [THIRDS] * 4


def test_two_videos_cannot_share_a_task(read):
    with pytest.raises(PregoError, match=r"fits both run \(1\)\.mp4 and run_1\.mp4"):
        read(2, "run (1).mp4", "run_1.mp4")


def test_a_project_left_at_its_default_rate_is_not_read_at_the_videos(read, tmp_path):
    with pytest.raises(PregoError, match=r"frame rate, and fits both 24 a second and the video's 30; copy"):
        read(3, "a.mp4", "b.mp4")
    (tmp_path / "label-config.xml").write_text('<View><Video name="video" value="$video"/></View>')
    assert read(3) == [THIRDS] * 2
    (tmp_path / "label-config.xml").write_text('<View><Video value="$video" frameRate="48.0"/></View>')
    assert read(3)[0][-1] == (4, 6, "cover")


def test_a_project_that_counts_faster_than_the_video_is_told_so(read, tmp_path):
    pattern(tmp_path / "a.mp4", seconds=12, rate=15)
    with pytest.raises(PregoError, match=r"frame 288 is past .* frame rate is not the video's 15"):
        read(3)


def test_a_task_with_two_annotations_is_named_by_its_video(read):
    with pytest.raises(PregoError, match=r"task 13, for b\.mp4: it has 2 annotations"):
        read(5, "a.mp4", "b.mp4")
