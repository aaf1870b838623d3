"""Small, upright H.264 copies. Browsers play few of the videos that cameras save, and seek slowly in those.

A copy is read as teaching reads the video, so its times and its picture's corners are the same. A child
process makes it: a file that crashes the decoder must not stop the recording of units.
"""

import sys
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from fractions import Fraction
from pathlib import Path

import av

from prego_console.studio.child import Child
from prego_console.studio.product import fingerprint
from prego_edge.errors import PregoError
from prego_edge.system.files import replacing
from prego_edge.vision.frames import Preview
from prego_edge.vision.video import read_frames
from prego_edge.vision.video_writer import BT601

PREVIEWS = ".previews"
RATE = 15
SAMPLING = Preview(RATE, 854, 854)


class Previews:
    def __init__(self) -> None:
        self._pool, self._starting = ThreadPoolExecutor(1, "previews"), threading.Lock()
        self._made: dict[Path, tuple[Child, Future[str]]] = {}

    def prepare(self, video: Path) -> Path:
        with self._starting:
            if not (file := preview_file(video)).exists() and file not in self._made:
                child = Child(__name__, video, file)
                self._made[file] = child, self._pool.submit(child.run)
        return file

    def get(self, video: Path) -> Path | None:
        """None while it is being made. A failure is raised once, and the next call tries again."""
        file = self.prepare(video)
        if (made := self._made.get(file)) and made[1].done():
            self._made.pop(file, None)
            made[1].result()
        return file if file.exists() else None

    def close(self) -> None:
        for child, _ in list(self._made.values()):
            child.stop()
        self._pool.shutdown(cancel_futures=True)


def preview_file(video: Path) -> Path:
    return video.parent / PREVIEWS / f"{fingerprint(video)}.mp4"


def write_preview(video: Path, file: Path) -> None:
    """With a key frame every second, so that stepping backwards is as quick as forwards."""
    with replacing(file) as draft, av.open(f"file:{draft}", "w") as container:
        stream = container.add_stream("libx264", RATE, {"preset": "superfast", "g": str(RATE)})
        stream.codec_context.colorspace = BT601
        for number, frame in enumerate(read_frames(video, SAMPLING)):
            if number == 0:
                stream.height, stream.width = frame.image.shape[:2]
            picture = av.VideoFrame.from_ndarray(frame.image, "bgr24")
            picture.pts, picture.time_base = SAMPLING.slot(frame.at), Fraction(1, RATE)
            container.mux(stream.encode(picture))
        container.mux(stream.encode())


if __name__ == "__main__":
    try:
        write_preview(Path(sys.argv[1]), Path(sys.argv[2]))
    except (PregoError, OSError) as error:
        sys.exit(str(error))
