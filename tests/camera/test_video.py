import os
import random
from itertools import islice

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from prego_edge.errors import PregoError
from prego_edge.vision.frames import Preview, Sampler, Sampling, resize
from prego_edge.vision.video import read_frames, video_duration, video_rate
from tests.support.clips import ffmpeg, pattern

SAMPLING = Sampling(7.5, 64, 48)
EVERY_FRAME = Sampling(100_000, 64, 48)

# Displayed size, frames, and the time of the last.
CAMERA_FILES = {
    "rotated-90.mov": ((320, 568), 3, 0.067),
    "rotated-180.mov": ((568, 320), 3, 0.067),
    "rotated-270.mov": ((320, 568), 3, 0.067),
    # One of its five frames is stamped 1/19200 s after another, and comes out of the decoder before it.
    "iphone-hevc-hdr.mov": ((720, 1280), 4, 0.133),
    "apple-hevc-vfr-trimmed.mp4": ((1080, 1920), 77, 2.535),
    "android-vfr.mp4": ((1280, 720), 7, 0.492),
    "browser-no-duration.webm": ((1280, 720), 74, 4.872),
    "odd-size.webm": ((160, 120), 30, 0.968),
    "mjpeg-tiny.avi": ((32, 32), 8, 7.0),
    "av1-pattern.mkv": ((640, 360), 125, 4.96),
}
HDR_FILES = ("iphone-hevc-hdr.mov", "apple-hevc-vfr-trimmed.mp4", "hdr.mp4")
TONE_MAP = "zscale=t=linear:npl=100,format=gbrpf32le,zscale=p=bt709,tonemap=hable:desat=0,zscale=t=bt709"
SOUND = "-f lavfi -i sine=d=8"
FORMATS = {
    "longer-sound.mp4": f"{SOUND} -movflags faststart",
    "index-last.mp4": "",
    "fragments.mp4": "-movflags frag_keyframe+empty_moov",
    "hevc.mov": "-c:v libx265 -preset ultrafast -x265-params log-level=0 -movflags faststart",
    "longer-sound.mkv": SOUND,
    "late-start.mkv": "-output_ts_offset 100",
    "no-length.mkv": "-live 1",
    "stream.ts": "-c:v libx264",
    "reordered.avi": "-c:v libx264",
    "mjpeg.avi": "-c:v mjpeg -q:v 3",
}


def difference(one, other):
    return np.abs(one.astype(int) - other).mean()


def frames_of(path, sampling=SAMPLING):
    return list(read_frames(path, sampling))


def refusal(path):
    with pytest.raises(PregoError) as raised:
        frames_of(path)
    assert str(raised.value).startswith(f"{path}: ")
    return str(raised.value)


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    folder = tmp_path_factory.mktemp("formats")
    return {name: pattern(folder / name, options) for name, options in FORMATS.items()}


def first_frame_by_ffmpeg(path):
    filters = f"{TONE_MAP if path.name in HDR_FILES else 'null'},scale=64:48:flags=area+full_chroma_int"
    options = f"-frames:v 1 -vf {filters} -f rawvideo -pix_fmt bgr24 -"
    return np.frombuffer(ffmpeg("-i", path, *options.split()), np.uint8).reshape(48, 64, 3)


@pytest.mark.parametrize("name", CAMERA_FILES)
def test_camera_files_are_upright_and_on_time(data, name):
    path = data / "camera-files" / name
    (width, height), count, last_time = CAMERA_FILES[name]
    frames = frames_of(path, EVERY_FRAME)
    assert (len(frames), frames[0].at) == (count, 0)
    assert frames[-1].at == pytest.approx(last_time, abs=0.001)
    assert video_duration(path) > frames[-1].at
    assert next(read_frames(path, Preview(1, 2000, 2000))).image.shape == (height, width, 3)
    assert difference(frames[0].image, first_frame_by_ffmpeg(path)) < 4


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_the_same_frames(clips, name):
    frames = frames_of(clips[name])
    assert [frame.at for frame in frames] == pytest.approx(np.arange(45) / 7.5, abs=0.001)
    every = frames_of(clips["index-last.mp4"], EVERY_FRAME)
    for frame in frames[::4]:
        most_alike = min(every, key=lambda other: difference(other.image, frame.image))
        assert most_alike.at == pytest.approx(frame.at, abs=0.001)
    assert video_duration(clips[name]) == pytest.approx(6, abs=0.002)
    assert video_rate(clips[name]) == 30


def test_frames_that_are_not_decoded_change_no_sampled_one(clips):
    every = {frame.at: frame.image for frame in frames_of(clips["index-last.mp4"], EVERY_FRAME)}
    assert len(every) == 180
    assert all(np.array_equal(frame.image, every[frame.at]) for frame in frames_of(clips["index-last.mp4"]))


def test_a_file_is_scaled_as_a_live_camera_is(tmp_path):
    ffmpeg("-f", "lavfi", "-i", "testsrc2=s=1280x720", "-frames:v", 1, tmp_path / "hd.mp4")
    [whole], [small] = frames_of(tmp_path / "hd.mp4", Sampling(1, 1280, 720)), frames_of(tmp_path / "hd.mp4")
    assert difference(resize(whole.image, SAMPLING), small.image) < 2


@pytest.mark.parametrize("rate", [15, 24, 60, "variable"])
def test_the_frame_rate_does_not_change_what_is_sampled(tmp_path, rate):
    """The picture's brightness tells its true time."""
    timing = r"select=not(mod(n\,if(lt(t\,2)\,2\,5)))" if rate == "variable" else f"fps={rate}:round=up"
    ramp = f"color=s=32x32:r=120:d=4,geq=lum=16+50*T:cb=128:cr=128,{timing}"
    ffmpeg("-f", "lavfi", "-i", ramp, "-vsync", "vfr", tmp_path / "ramp.mp4")
    frames = frames_of(tmp_path / "ramp.mp4")
    assert [SAMPLING.slot(frame.at) for frame in frames] == list(range(30))
    shown = [frame.image.mean() * 219 / 255 / 50 for frame in frames]
    assert shown == pytest.approx([frame.at for frame in frames], abs=0.06)


@given(st.lists(st.floats(0, 20)), st.floats(0.5, 60))
def test_the_sampler_takes_the_first_frame_of_each_slot(times, rate):
    sampling = Sampling(rate, 1, 1)
    first_in_slot = {sampling.slot(at): at for at in sorted(times, reverse=True)}
    assert list(filter(Sampler(sampling).takes, sorted(times))) == sorted(first_in_slot.values())


def test_time_counts_from_the_first_frame_that_an_edit_keeps(clips, tmp_path):
    ffmpeg("-ss", 2.4, "-i", clips["index-last.mp4"], "-c", "copy", tmp_path / "trimmed.mp4")
    trimmed, whole = frames_of(tmp_path / "trimmed.mp4"), frames_of(clips["index-last.mp4"])
    assert trimmed[0].at == 0
    assert all(np.array_equal(a.image, b.image) for a, b in zip(trimmed, whole[18:], strict=True))


@pytest.mark.parametrize("name", FORMATS)
def test_a_truncated_file_is_refused_before_its_first_frame(clips, tmp_path, name):
    content, cut = clips[name].read_bytes(), tmp_path / name
    for share in (0.001, 0.31, 0.52, 0.73):
        cut.write_bytes(content[: int(share * len(content)) // 188 * 188 + 1])
        with pytest.raises(PregoError, match=r"cut short|damaged"):
            next(read_frames(cut, SAMPLING))


def damaged(clip, path, start, end, fill=bytes):
    content = bytearray(clip.read_bytes())
    start, end = int(start * len(content)), int(end * len(content))
    content[start:end] = fill(end - start)
    path.write_bytes(content)
    return path


@pytest.mark.parametrize(
    "fill", [bytes, lambda count: random.Random(0).randbytes(count)], ids=["zeros", "junk"]
)
@pytest.mark.parametrize("name", ["index-last.mp4", "hevc.mov", "late-start.mkv", "stream.ts"])
def test_damage_leaves_a_hole_and_no_smeared_frame(clips, tmp_path, name, fill):
    whole = {frame.at: frame.image for frame in frames_of(clips[name], EVERY_FRAME)}
    frames = frames_of(damaged(clips[name], tmp_path / name, 0.38, 0.6, fill))
    assert max(np.diff([frame.at for frame in frames])) > 1.2
    assert frames[-1].at > 5.8
    # A decoder cannot always tell that the very frame at the edge of the damage is wrong.
    assert sum(difference(frame.image, whole[frame.at]) > 1 for frame in frames) <= 1


@pytest.mark.parametrize(
    ("name", "start", "end", "cause"),
    [
        ("index-last.mp4", 0.02, 0.3, "its first"),
        ("index-last.mp4", 0.6, 0.95, "nothing after"),
        ("longer-sound.mkv", 0.04, 0.4, "damaged"),
        ("stream.ts", 0.6, 1, "cut short"),
        ("mjpeg.avi", 0.4, 0.45, "damaged"),
    ],
)
def test_damage_that_could_show_as_no_hole_is_refused(clips, tmp_path, name, start, end, cause):
    assert cause in refusal(damaged(clips[name], tmp_path / name, start, end))


def test_files_that_are_no_video_are_refused(clips, tmp_path):
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "list.mp4").write_text(f"ffconcat version 1.0\nfile {clips['stream.ts']}\n")
    (tmp_path / "joined.ts").write_bytes(clips["stream.ts"].read_bytes() * 2)
    os.mkfifo(tmp_path / "pipe.mp4")
    ffmpeg(*SOUND.split(), tmp_path / "sound.mp4")
    pattern(tmp_path / "days.mkv", "-vf setpts=PTS*100000 -vsync vfr", seconds=1)
    assert "No such file" in refusal(tmp_path / "absent.mp4")
    assert "not an MP4" in refusal(tmp_path / "empty.mp4")
    assert "not an MP4" in refusal(tmp_path / "list.mp4")
    assert "two files joined" in refusal(tmp_path / "joined.ts")
    assert "not a regular file" in refusal(tmp_path / "pipe.mp4")
    assert "no picture track" in refusal(tmp_path / "sound.mp4")
    assert "limit of 24 hours" in refusal(tmp_path / "days.mkv")


def test_a_name_is_never_taken_for_an_address(clips, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "run:1 ä%20.mp4").write_bytes(clips["index-last.mp4"].read_bytes())
    assert len(frames_of((tmp_path / "run:1 ä%20.mp4").relative_to(tmp_path))) == 45


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".ts"])
def test_a_whole_file_with_long_pauses_is_not_taken_for_a_cut_one(tmp_path, suffix):
    uneven = r"-vf select=lt(n\,10)+eq(n\,90)+eq(n\,170) -vsync vfr -c:v libx264"
    frames = frames_of(pattern(tmp_path / f"pauses{suffix}", uneven))
    assert [frame.at for frame in frames[-2:]] == pytest.approx([3, 170 / 30], abs=0.001)


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
@pytest.mark.parametrize("mirrored", [False, True])
def test_a_turned_or_mirrored_video_is_read_as_ffmpeg_shows_it(clips, tmp_path, degrees, mirrored):
    with av.open(clips["index-last.mp4"]) as plain, av.open(path := tmp_path / "tagged.mp4", "w") as tagged:
        stream = tagged.add_stream_from_template(plain.streams.video[0])
        stream.set_display_rotation(degrees, hflip=mirrored)
        for packet in islice(plain.demux(video=0), 30):
            packet.stream = stream
            tagged.mux(packet)
    assert difference(frames_of(path)[0].image, first_frame_by_ffmpeg(path)) < 6


def test_oblong_pixels_are_shown_square(tmp_path):
    path = pattern(tmp_path / "avchd.mp4", "-vf setsar=3/2", seconds=1)
    assert next(read_frames(path, Preview(1, 2000, 2000))).image.shape == (120, 240, 3)


@pytest.mark.parametrize("transfer", ["arib-std-b67", "smpte2084"])
@pytest.mark.parametrize("primaries", ["bt2020", "bt709"])
def test_hlg_and_pq_are_tone_mapped(tmp_path, transfer, primaries):
    to_hdr = f"zscale=tin=bt709:pin=bt709:min=bt470bg:t={transfer}:p={primaries}:m=2020_ncl:npl=400"
    tags = f"-color_trc {transfer} -color_primaries {primaries} -colorspace bt2020nc"
    options = f"-frames:v 1 -vf {to_hdr},format=yuv420p10le {tags}"
    ffmpeg("-f", "lavfi", "-i", "smptebars=s=640x480", *options.split(), path := tmp_path / "hdr.mp4")
    assert difference(frames_of(path)[0].image, first_frame_by_ffmpeg(path)) < 4
