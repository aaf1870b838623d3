"""Checks of the camera."""

import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from prego_edge.core.segmenter import LONGEST_FIRST_GLANCE
from prego_edge.daemon.diagnosis import PICTURE_FAULTS
from prego_edge.doctor.findings import Finding, fail, ok, warn
from prego_edge.errors import PregoError
from prego_edge.system.files import replacing
from prego_edge.vision.camera import open_camera
from prego_edge.vision.camera.capture import CameraSettings, CameraStatus
from prego_edge.vision.camera.messages import NO_FRAMES, NOTHING_YET
from prego_edge.vision.frames import Frame, Preview, Sampling
from prego_edge.vision.perception import Perception
from prego_edge.vision.picture import FROZEN_AFTER, PictureCheck

PREVIEW = Preview(5, 1280, 720)
FIRST_FRAME_WAIT = 45.0
# Long enough for the exposure to settle, and for a frozen or unfamiliar picture to show.
WATCH_SECONDS = max(FROZEN_AFTER, LONGEST_FIRST_GLANCE) + 1
SOURCE_FIX = "check the cable or address in camera.source, and that no other program has the camera"
PICTURE_FIXES = {
    "unfamiliar": "aim the camera as in the taught runs, and do a step while this runs; "
    "for other work, install its bundle",
    "turned": "mount the camera as in the taught runs, or set camera.rotate",
    "dark": "take the cap off the lens, and light the bench",
    "covered": "uncover the lens, and aim it at the bench",
    "frozen": "wave a hand before the lens while this runs; if that does not help, replug the camera",
}


def check_camera(settings: CameraSettings, perception: Perception | None) -> Iterator[Finding]:
    """With the bundle's `perception`, also whether the camera sees the taught work."""
    try:
        frames, status = _watch(settings, perception.sampling if perception else PREVIEW)
    except PregoError as error:
        yield fail(error, SOURCE_FIX)
        return
    text = status.source + (" sends {} x {}".format(*status.size) if status.size else " plays")
    fault = list(map(PictureCheck().fault, frames))[-1]
    if fault and settings.parsed.kind != "file":
        yield fail(f"{text}, but the picture is {fault}", PICTURE_FIXES[fault])
    elif perception and (finding := _check_recognition(perception, frames, text)):
        yield finding
    else:
        yield ok(f"{text} ({status.decoder})")


def _check_recognition(perception: Perception, frames: list[Frame], text: str) -> Finding | None:
    perception.reset()
    has_seen_unit = False
    for frame in frames:
        perception.see(frame)
        has_seen_unit |= perception.unit is not None
    if perception.fault in ("unfamiliar", "turned"):
        return fail(f"{text}, but {PICTURE_FAULTS[perception.fault]}", PICTURE_FIXES[perception.fault])
    if perception.checks_parts and not has_seen_unit:
        return warn(
            f"{text}, but no taught unit is in view", "put one on the bench, and look at it while this runs"
        )
    return None


def take_snapshot(settings: CameraSettings, path: Path) -> Iterator[Finding]:
    import cv2

    if not cv2.haveImageWriter(str(path)):
        yield fail(f"{path}: not a picture format", "end the name in .jpg or .png")
        return
    try:
        frames, _ = _watch(settings, PREVIEW)
        with replacing(path) as draft:
            draft.write_bytes(cv2.imencode(path.suffix, frames[-1].image)[1].tobytes())
    except (PregoError, OSError) as error:
        yield fail(error, "name a folder that you can write to, and stop the service if it has the camera")
    else:
        yield ok(f"{path}: both hands and the whole part should be in the picture, upright")


def _may_come(status: CameraStatus, frames: list[Frame]) -> bool:
    return status.fault is None or (status.fault in NOTHING_YET and not frames)


def _watch(settings: CameraSettings, sampling: Sampling) -> tuple[list[Frame], CameraStatus]:
    frames: list[Frame] = []
    deadline = time.monotonic() + FIRST_FRAME_WAIT
    with closing(open_camera(settings, sampling)) as camera:
        while time.monotonic() < deadline and not camera.finished and _may_come(camera.status(), frames):
            if frame := camera.read(0.1):
                frames.append(frame)
                if frame.at - frames[0].at >= WATCH_SECONDS:
                    return frames, camera.status()
        status = camera.status()
    if frames and camera.is_file:
        return frames, status
    raise PregoError(f"{status.source}: {status.fault or NO_FRAMES}")
