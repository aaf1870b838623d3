"""The JetPack releases that a package is built for."""

from dataclasses import dataclass, replace
from pathlib import Path

from prego_edge.errors import PregoError

MACHINES = {"arm64": "aarch64", "amd64": "x86_64"}


@dataclass(frozen=True)
class Target:
    jetpack: str
    l4t: int
    l4t_revision: int  # at least: R36.3 is JetPack 6.0, with TensorRT 8.6
    python: str
    glibc: tuple[int, int]
    cuda: int
    cuda_bindings: str  # the name of their wheel
    arch: str = "arm64"

    @property
    def machine(self) -> str:
        return MACHINES[self.arch]

    @property
    def pins(self) -> Path:
        return Path(__file__).with_name("pins") / f"jetpack-{self.jetpack}.txt"

    @property
    def site_packages(self) -> str:
        return f"lib/python{self.python}/site-packages"

    def __str__(self) -> str:
        return f"JetPack {self.jetpack}"


JETPACKS = {
    "6.2": Target(
        "6.2", l4t=36, l4t_revision=4, python="3.10", glibc=(2, 35), cuda=12, cuda_bindings="cuda-python"
    ),
    "7.2": Target(
        "7.2", l4t=39, l4t_revision=2, python="3.12", glibc=(2, 39), cuda=13, cuda_bindings="cuda-bindings"
    ),
}


def find_target(jetpack: str, arch: str = "arm64") -> Target:
    """The target of a release such as 6.2, or of one of its updates such as 6.2.1."""
    release = JETPACKS.get(".".join(jetpack.split(".")[:2]))
    if release is None:
        raise PregoError(f"JetPack {jetpack} is not supported; choose {' or '.join(JETPACKS)}")
    if arch not in MACHINES:
        raise PregoError(f"architecture {arch} is not supported; choose {' or '.join(MACHINES)}")
    return replace(release, arch=arch)
