"""An L4T root file system on the workstation."""

import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from prego_edge.errors import PregoError
from prego_edge.system.files import MIB, read_text, scratch_beside
from prego_export.packaging.deb import Package
from prego_export.packaging.tools import run

# NVIDIA's packages install in a chroot only with this file, and skip firmware updates while it is there.
CHROOT_MARKER = "/opt/nvidia/l4t-packages/.nv-l4t-disable-boot-fw-update-in-preinstall"


@dataclass(frozen=True)
class RootFs:
    path: Path
    l4t: int
    revision: int

    @classmethod
    def open(cls, path: Path) -> "RootFs":
        """`path` is the root file system, or the Linux_for_Tegra folder around it."""
        if (path / "apply_binaries.sh").is_file():
            path /= "rootfs"
        if not ((path / "var/lib/dpkg/status").is_file() and (path / "usr/bin/dpkg").is_file()):
            raise PregoError(f"{path}: not a root file system; unpack NVIDIA's sample root file system there")
        if path.samefile("/"):
            raise PregoError(f"{path}: is the running system; on a Jetson, install it with dpkg -i")
        release = path / "etc/nv_tegra_release"
        found = (
            re.match(r"# R(\d+) .*?REVISION: (\d+)", read_text(release, MIB)) if release.is_file() else None
        )
        if not found:
            advice = "run NVIDIA's apply_binaries.sh first, for Thor with --openrm"
            raise PregoError(f"{path}: not an L4T root file system; {advice}")
        return cls(path.resolve(), int(found[1]), int(found[2]))

    def at(self, path: Path | str) -> Path:
        """Where a path of the device lies on the workstation."""
        place = self.path / Path(path).relative_to("/")
        if not place.resolve().is_relative_to(self.path):
            raise PregoError(f"{place}: a link leads out of the root file system; remove the link")
        return place

    def check_fit(self, package: Package) -> None:
        """Refuse now whatever would make dpkg stop half way."""
        target = package.target
        if self.l4t != target.l4t:
            raise PregoError(f"{package.path}: is for {target} (L4T {target.l4t}), not for L4T {self.l4t}")
        if self.revision < target.l4t_revision:
            raise PregoError(
                f"{self.path}: is L4T {self.l4t}.{self.revision}, which is older than {target}; "
                f"download the driver package and root file system of L4T {self.l4t}.{target.l4t_revision}"
            )
        if os.geteuid() != 0:
            raise PregoError(f"{self.path}: only root can install into it; run this with sudo")
        failure = f"{self.path}: its programs do not run here; install qemu-user-static"
        arch = self._chroot("dpkg", "--print-architecture", failure=failure).strip()
        if arch != target.arch:
            raise PregoError(f"{package.path}: is for {target.arch}, but {self.path} is {arch}")
        installed = self.installed()
        if missing := [names[0] for names in package.needs if installed.isdisjoint(names)]:
            raise PregoError(
                f"{self.path}: lacks {', '.join(missing)}; install JetPack's packages in it first"
            )

    def installed(self) -> set[str]:
        """The names of the installed packages, and of what they provide."""
        listing = run(
            *("dpkg-query", f"--admindir={self.at('/var/lib/dpkg')}", "--show"),
            "--showformat=${db:Status-Status},${Package},${Provides}\n",
            failure=f"{self.path}: its package database is damaged",
        )
        rows = [line.split(",") for line in listing.splitlines()]
        return {name.split()[0] for status, *names in rows if status == "installed" for name in names if name}

    def install(self, package: Package) -> None:
        with scratch_beside(self.at("/tmp/prego")) as scratch:
            copy = shutil.copyfile(package.path, scratch / "prego-edge.deb")
            inside = f"/{copy.relative_to(self.path)}"
            # No sync after each file: flashing reads the tree through the same cache.
            dpkg = ("dpkg", "--force-unsafe-io", "--install", inside)
            self._chroot(*dpkg, failure=f"{self.path}: dpkg could not install it")

    def make_clonable(self) -> None:
        """Each board makes its own machine id at first boot, if it finds none to inherit."""
        self.at("/etc/machine-id").write_text("")
        inherited = self.at("/var/lib/dbus") / "machine-id"
        if not inherited.is_symlink():
            inherited.unlink(missing_ok=True)
        self.at(CHROOT_MARKER).unlink(missing_ok=True)

    def group_id(self, name: str) -> int:
        return next(int(fields[2]) for fields in self._accounts("/etc/group") if fields[0] == name)

    def has_login(self) -> bool:
        return any(1000 <= int(fields[2]) < 60000 for fields in self._accounts("/etc/passwd"))

    def _accounts(self, file: str) -> list[list[str]]:
        return [line.split(":") for line in read_text(self.at(file), MIB).split("\n") if line]

    def _chroot(self, *command: str, failure: str) -> str:
        # sudo may keep the user's TMPDIR, which does not exist in there.
        return run("env", "-u", "TMPDIR", "chroot", self.path, *command, failure=failure)
