"""Recording one run after another into a folder that `teach` reads."""

import itertools
import signal
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

from prego_edge.core.wording import counted
from prego_edge.errors import PregoError
from prego_edge.recording.keys import DISCARD, PEDAL, QUIT, UNDO, Keys
from prego_edge.recording.marks import Marks, check_steps
from prego_edge.recording.prompter import Prompter, say
from prego_edge.system.files import replacing
from prego_edge.vision.camera import open_camera
from prego_edge.vision.camera.capture import Camera, CameraSettings
from prego_edge.vision.frames import Frame, Preview
from prego_edge.vision.picture import PictureCheck
from prego_edge.vision.unit.spec import FRAME_SIDE
from prego_edge.vision.video_writer import writing_video

RATE = 15
PREVIEW = Preview(RATE, FRAME_SIDE, FRAME_SIDE)  # parts are taught with the detail that a station sees
# Seconds.
KEY_INTERVAL = 0.02
CAMERA_WAIT = 25  # a camera that is slow to wake opens at the second try
WORRYING_GAP = 1


class _Discarded(Exception):
    """Raised through the video's writer, which then leaves no file."""


def record(
    folder: Path, steps: Sequence[str], camera: CameraSettings, pedal: Path | None, gaps: bool
) -> None:
    check_steps(steps)
    with closing(open_camera(camera, PREVIEW)) as opened, Keys(pedal) as keys:
        Session(opened, keys, steps, gaps).run(folder)


class Session:
    def __init__(self, camera: Camera, keys: Keys, steps: Sequence[str], gaps: bool) -> None:
        self._camera, self._keys = camera, keys
        self._steps, self._gaps = steps, gaps
        self._prompter = Prompter(steps)
        self._is_over = False
        self._failure: PregoError | None = None

    def run(self, folder: Path) -> None:
        # However the session ends, even with its terminal, the run in hand is saved.
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, self._end)
        while first := self._first_frame():
            video = _free_name(folder)
            try:
                self._record_run(video, first)
            except _Discarded as reason:
                say(f"{video.stem} was not kept: {reason}")
        if self._failure:
            raise self._failure

    def _end(self, *_: object) -> None:
        self._is_over = True

    @property
    def _goes_on(self) -> bool:
        return not self._is_over and not self._camera.finished

    def _first_frame(self) -> Frame | None:
        deadline = self._camera.now() + CAMERA_WAIT
        while self._goes_on:
            if frame := self._camera.read(0.1):
                return frame
            if self._camera.now() > deadline:
                status = self._camera.status()
                raise PregoError(f"{status.source}: {status.fault or 'no frames arrive'}")
        return None

    def _record_run(self, video: Path, first: Frame) -> None:
        marks = Marks(self._steps, self._gaps)
        end = longest_gap = 0.0
        with writing_video(video, RATE) as write:
            for frame in self._film(video.stem, first, marks):
                write(frame)
                end, longest_gap = frame.at, max(longest_gap, frame.at - end)
            if self._steps:
                if not marks.rows(end):
                    raise _Discarded("no step was marked")
                with replacing(video.with_suffix(".csv")) as draft:
                    draft.write_text(marks.as_csv(end), encoding="utf-8")
        say(f"Saved {video}: {end:.0f} s, {counted(len(marks.rows(end)), 'step')}")
        if longest_gap > WORRYING_GAP:
            say(f"The camera sent nothing for {longest_gap:.0f} s of it: check it before you teach.")

    def _film(self, name: str, first: Frame, marks: Marks) -> Iterator[Frame]:
        """The frames of one run, timed from its start. Keys are obeyed in between."""
        origin = PREVIEW.slot(first.at) / RATE  # on a slot's edge, so that each frame keeps a slot of its own
        frame: Frame | None = first
        picture, picture_fault = PictureCheck(), None
        while True:
            if frame:
                yield Frame(frame.image, frame.at - origin)
                picture_fault = picture.fault(Frame(frame.image[::3, ::3], frame.at))
            self._prompter.show(name, marks, self._camera.status().fault or picture_fault)
            try:
                frame, keys = self._camera.read(KEY_INTERVAL), self._keys.pressed()
            except PregoError as error:
                self._failure, self._is_over = error, True
                return
            at = self._camera.now() - origin
            if not (all(self._obey(key, marks, at) for key in keys) and self._goes_on):
                return

    def _obey(self, key: str, marks: Marks, at: float) -> bool:
        """Returns whether the run goes on."""
        if key == DISCARD:
            raise _Discarded("discarded")
        if key == QUIT:
            self._is_over = True
        elif key == UNDO:
            marks.undo()
        elif key != PEDAL:
            marks.choose(int(key), at)
        elif marks.is_complete:
            return False
        else:
            marks.advance(at)
        return True


def _free_name(folder: Path) -> Path:
    names = (f"run-{number:03}" for number in itertools.count(1))
    return folder / f"{next(name for name in names if not any(folder.glob(f'{name}.*')))}.mp4"
