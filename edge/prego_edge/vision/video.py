"""Video files as sampled frames: upright, resized, and at their true times."""

from collections.abc import Generator, Iterator
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter
from av.video.stream import VideoStream

from prego_edge.errors import PregoError
from prego_edge.vision.frames import VIDEO_SUFFIXES, Frame, Sampler, Sampling
from prego_edge.vision.hdr import HLG, PQ, tone_map
from prego_edge.vision.timeline import SLACK, Timeline, open_video, read_timeline

__all__ = ["VIDEO_SUFFIXES", "read_frames", "video_duration", "video_rate"]

# Without the second, neighbouring pixels would share one colour, and a thin wire would lose its own.
SWS_AREA, SWS_FULL_CHR_H_INT = 0x20, 0x2000


def video_duration(path: Path) -> float:
    return read_timeline(path).duration


def video_rate(path: Path) -> float:
    """The nominal frames a second, as a labelling tool counts them."""
    with open_video(path) as (_, stream):
        if not stream.guessed_rate:
            raise PregoError(f"{path}: the video states no frame rate")
        return float(stream.guessed_rate)


def read_frames(path: Path, sampling: Sampling) -> Generator[Frame, None, None]:
    """Damaged frames are left out, which shows as a hole in the times. At either end no hole could show,
    so there it is a PregoError.
    """
    timeline = read_timeline(path)
    sampler, display = Sampler(sampling), None
    is_wanted = _wanted(timeline, sampling)
    last_at = None
    with open_video(path) as (container, stream):
        for stamp, picture in _in_display_order(container, stream, timeline, is_wanted):
            at = timeline.seconds(stamp)
            if last_at is None and at > SLACK:
                raise PregoError(f"{path}: damaged: its first {at:.1f} s cannot be decoded")
            if sampler.takes(at):
                last_at = at
                display = display or _Display(stream, picture)
                yield Frame(display.show(picture, sampling), at)
    if last_at is None or last_at < timeline.seconds(timeline.stamps[is_wanted][-1]) - SLACK:
        raise PregoError(f"{path}: damaged: nothing after {last_at or 0:.1f} s can be decoded")


def _wanted(timeline: Timeline, sampling: Sampling) -> np.ndarray:
    """For each frame of the timeline, whether it will be sampled."""
    sampler = Sampler(sampling)
    return np.fromiter((sampler.takes(timeline.seconds(stamp)) for stamp in timeline.stamps), bool)


def _in_display_order(
    container: InputContainer, stream: VideoStream, timeline: Timeline, is_wanted: np.ndarray
) -> Iterator[tuple[int, av.VideoFrame]]:
    if container.format.name == "avi":
        # AVI stamps its frames in the order of decoding, which holds for showing only at a key frame.
        place = 0
        for picture in _sound_pictures(container.demux(stream), stream):
            place = timeline.place(picture.pts or 0) if picture.key_frame else place + 1
            yield timeline.stamps[min(place, len(timeline.stamps) - 1)], picture
        return
    packets = _skipping_unwanted(container.demux(stream), stream, timeline, is_wanted)
    for picture in _sound_pictures(packets, stream):
        if picture.pts is not None and picture.pts >= timeline.stamps[0]:
            yield picture.pts, picture


def _skipping_unwanted(
    packets: Iterator[av.Packet], stream: VideoStream, timeline: Timeline, is_wanted: np.ndarray
) -> Iterator[av.Packet]:
    """Spare the decoder each frame that is not sampled and that no other frame refers to."""
    for packet in packets:
        # Not H.265: a frame that it marks as unreferenced may still serve a higher temporal layer.
        if stream.codec_context.name == "h264" and packet.pts is not None:
            stream.codec_context.skip_frame = "DEFAULT" if is_wanted[timeline.place(packet.pts)] else "NONREF"
        yield packet


def _sound_pictures(packets: Iterator[av.Packet], stream: VideoStream) -> Iterator[av.VideoFrame]:
    """Decode. Later frames are built on a damaged one, so all are left out until the next key frame."""
    stream.thread_type = "AUTO"
    damaged_at: int | None = None
    fed = 0
    for packet in packets:
        fed = packet.pts or fed
        try:
            pictures = stream.decode(packet)
        except av.FFmpegError:  # of this packet, or of one that a thread was still working on
            pictures, damaged_at = [], fed
        if packet.is_corrupt:
            damaged_at = fed
        for picture in pictures:
            stamp = picture.pts or 0
            if picture.is_corrupt:
                damaged_at = stamp if damaged_at is None else max(stamp, damaged_at)
            elif damaged_at is None or (picture.key_frame and stamp > damaged_at):
                damaged_at = None
                yield picture


class _Display:
    """How a player shows a stream: turned or mirrored by its display matrix, with square pixels, in SDR."""

    def __init__(self, stream: VideoStream, first: av.VideoFrame) -> None:
        stated = first.side_data.get("DISPLAYMATRIX")
        # A point (x, y) is shown at (a x + c y, b x + d y).
        a, b, _, c, d = np.frombuffer(bytes(stated), np.int32)[:5].tolist() if stated else (1, 0, 0, 0, 1)
        self._transposed = abs(b) > abs(a)
        self._down, self._right = (-1 if each < 0 else 1 for each in ((b, c) if self._transposed else (d, a)))
        self._pixel_aspect = stream.sample_aspect_ratio or 1
        self._scaler = VideoReformatter()

    def show(self, picture: av.VideoFrame, sampling: Sampling) -> np.ndarray:
        """Averaged by area as in `frames.resize`, but before the costly change of colours and the turn."""
        shown_width = round(picture.width * self._pixel_aspect)
        width, height = sampling.stored_size(shown_width, picture.height, self._transposed)
        is_hdr = picture.color_trc in (HLG, PQ)
        layout = "bgr48le" if is_hdr else "bgr24"
        small = self._scaler.reformat(
            picture, width, height, layout, interpolation=SWS_AREA | SWS_FULL_CHR_H_INT, threads=1
        ).to_ndarray()
        if is_hdr:
            small = tone_map(small, picture.color_trc, picture.color_primaries)
        return (small.swapaxes(0, 1) if self._transposed else small)[:: self._down, :: self._right].copy()
