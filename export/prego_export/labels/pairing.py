"""Which label file goes with which video."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from prego_export.labels.label_studio import PROJECT_EXPORT

LABEL_SUFFIXES = (".csv", ".tsv", ".xlsx", ".json", ".txt")


class Pairing:
    """The files beside some videos. Each folder is listed once, as it may hold thousands."""

    def __init__(self, videos: Iterable[Path]) -> None:
        self._named: dict[tuple[Path, str], list[Path]] = defaultdict(list)
        self._projects: dict[Path, list[Path]] = {}
        for folder in {video.parent for video in videos}:
            self._projects[folder] = list(folder.glob(PROJECT_EXPORT))
            for file in filter(Path.is_file, folder.iterdir()):
                self._named[folder, file.stem.casefold()].append(file)

    def of(self, video: Path) -> list[Path]:
        """Such as `run.csv` and `run.mp4.csv` for `run.mp4`, in any letter case."""
        names = (video.stem.casefold(), video.name.casefold())
        return sorted(file for name in names for file in self._named[video.parent, name])

    def label_file(self, video: Path, suffixes: Sequence[str] = LABEL_SUFFIXES) -> Path | None:
        """The first of `suffixes` is preferred."""
        files = self.of(video)
        return next((file for suffix in suffixes for file in files if file.suffix.lower() == suffix), None)

    def project_export(self, video: Path) -> Path | None:
        """Label Studio exports a whole project as one file."""
        exports = self._projects[video.parent]
        return exports[0] if len(exports) == 1 else None
