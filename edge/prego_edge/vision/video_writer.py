"""Writing frames as H.264, which browsers and labelling tools play."""

import io
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
from av.video.reformatter import VideoReformatter

from prego_edge.errors import PregoError
from prego_edge.system.files import replacing
from prego_edge.vision.frames import Frame, Sampling

WRITTEN_SUFFIXES = (".mp4", ".mov", ".mkv")
BT601 = 6  # the matrix that the conversion uses. Untagged, players would guess another for HD.


@contextmanager
def writing_video(path: Path, rate: int) -> Iterator[Callable[[Frame], None]]:
    """Yield a function that adds a frame of even width and height, in the slot of its time.

    The block must add at least one. The file appears only if the block succeeds.
    """
    if path.suffix.lower() not in WRITTEN_SUFFIXES:
        raise PregoError(f"{path}: name a video that ends in {', '.join(WRITTEN_SUFFIXES)}")
    try:
        with replacing(path) as draft, av.open(f"file:{draft}", "w") as container:
            encoder = _Encoder(container, rate)
            yield encoder.add
            encoder.finish()
    except av.FFmpegError as error:
        raise PregoError(f"{path}: cannot write the video: {error.strerror}") from None


def encoded_video(frames: Iterable[Frame], rate: int) -> bytes:
    """An MP4 file, made in memory."""
    file = io.BytesIO()
    with av.open(file, "w", format="mp4") as container:
        encoder = _Encoder(container, rate)
        for frame in frames:
            encoder.add(frame)
        encoder.finish()
    return file.getvalue()


class _Encoder:
    def __init__(self, container: av.container.OutputContainer, rate: int) -> None:
        self._container = container
        self._stream = container.add_stream("libx264", rate, {"preset": "superfast", "crf": "21"})
        self._stream.thread_type = "FRAME"
        self._converter = VideoReformatter()
        self._rate = rate
        self._sampling: Sampling | None = None
        self._slot = -1

    def add(self, frame: Frame) -> None:
        if self._sampling is None:
            self._stream.height, self._stream.width = height, width = frame.image.shape[:2]
            self._stream.codec_context.colorspace = BT601
            self._sampling = Sampling(self._rate, width, height)
        slot = self._sampling.slot(frame.at)
        if slot <= self._slot:
            return
        self._slot = slot
        picture = av.VideoFrame.from_ndarray(frame.image, "bgr24")
        picture = self._converter.reformat(picture, format="yuv420p", threads=1)
        picture.pts, picture.time_base = slot, Fraction(1, self._rate)
        self._container.mux(self._stream.encode(picture))

    def finish(self) -> None:
        self._container.mux(self._stream.encode())
