"""Live cameras, and video files played as if they were live."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:  # the capture process starts sooner without them
    from prego_edge.vision.camera.capture import Camera, CameraSettings
    from prego_edge.vision.frames import Sampling


def open_camera(settings: CameraSettings, sampling: Sampling) -> Camera:
    """A live camera is opened in the background, and retried without end. A bad file is a PregoError."""
    if settings.parsed.kind == "file":
        from prego_edge.vision.camera.file import FileCamera

        return FileCamera(settings.parsed, sampling)
    from prego_edge.vision.camera.live import LiveCamera

    return LiveCamera(settings, sampling)
