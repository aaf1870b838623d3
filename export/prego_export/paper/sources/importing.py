"""From whichever of the three repositories a folder holds, to the benchmarks."""

from pathlib import Path

from prego_edge.errors import PregoError
from prego_export.paper.benchmark import ASSEMBLY, EPIC_TENT, TRUE, Benchmark
from prego_export.paper.sources import captaincook
from prego_export.paper.sources.assembly101 import read_assembly101
from prego_export.paper.sources.download import Download
from prego_export.paper.sources.epic_tent import read_epic_tent
from prego_export.paper.sources.prego import read_prego

PAPER_REPOSITORY = "aleflabo/PREGO"
_DATA_SETS = {
    ASSEMBLY: ("assembly-101/assembly101-mistake-detection", read_assembly101),
    EPIC_TENT: ("youngkyoonjang/EPIC_Tent2019", read_epic_tent),
}


def import_benchmarks(folder: Path) -> list[tuple[Benchmark, str]]:
    """Each benchmark, and the repository that its test runs are from. The paper's own lists come first."""
    download = Download(folder)
    found = []
    for name, (repository, read_annotations) in _DATA_SETS.items():
        annotated = read_annotations(download)
        published = read_prego(download, name, annotated)
        if benchmark := published or annotated:
            if not benchmark.train or not benchmark.tests[TRUE]:
                lacking = "test" if benchmark.train else "training"
                raise PregoError(f"{folder}: no {lacking} runs of {name}; put all of {repository} there")
            found.append((benchmark, PAPER_REPOSITORY if published else repository))
    if not found and not download.find(captaincook.ANNOTATIONS):
        known = ", ".join(
            [PAPER_REPOSITORY, *(name for name, _ in _DATA_SETS.values()), captaincook.REPOSITORY]
        )
        raise PregoError(f"{folder}: holds no benchmark; clone one of these from GitHub into it: {known}")
    return found
