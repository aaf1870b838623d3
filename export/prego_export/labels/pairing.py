"""Which label file goes with which video."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from prego_edge.errors import PregoError
from prego_export.labels.label_studio import PROJECT_EXPORT

LABEL_SUFFIXES = (".csv", ".tsv", ".xlsx", ".json", ".txt")


class Pairing:
    """The files beside some videos. Each folder is listed once, as it may hold thousands."""

    def __init__(self, videos: Iterable[Path]) -> None:
        self._named: dict[tuple[Path, str], list[Path]] = defaultdict(list)
        self._projects: dict[Path, list[Path]] = {}
        for folder in {video.parent for video in videos}:
            self._projects[folder] = sorted(folder.glob(PROJECT_EXPORT))
            for file in filter(Path.is_file, folder.iterdir()):
                self._named[folder, folded(file.stem)].append(file)

    def label_files(self, video: Path, suffixes: Sequence[str] = LABEL_SUFFIXES) -> list[Path]:
        """Such as `run.csv` and `run.mp4.csv` for `run.mp4`, in the order of `suffixes`."""
        names = (folded(video.stem), folded(video.name))
        files = sorted(file for name in names for file in self._named[video.parent, name])
        return [file for suffix in suffixes for file in files if file.suffix.lower() == suffix]

    def label_file(self, video: Path, suffixes: Sequence[str] = LABEL_SUFFIXES) -> Path | None:
        return next(iter(self.label_files(video, suffixes)), None)

    def project_export(self, video: Path) -> Path | None:
        """Label Studio exports a whole project as one file."""
        exports = self._projects[video.parent]
        if len(exports) > 1:
            raise PregoError(f"{exports[0]}: {exports[1].name} is a Label Studio export too; keep one")
        return next(iter(exports), None)


def folded(name: str) -> str:
    """A file's name without its letter case, and however a Mac or a PC stored its accents."""
    return unicodedata.normalize("NFC", name).casefold()
