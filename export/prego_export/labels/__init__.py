"""Label files: which step is shown when, and where the unit is."""

from prego_export.labels.folder import Recording, read_recordings
from prego_export.labels.segments import Box

__all__ = ["Box", "Recording", "read_recordings"]
