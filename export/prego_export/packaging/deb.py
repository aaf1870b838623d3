"""The Debian package: building it, and reading one back."""

import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from email.parser import HeaderParser
from pathlib import Path

from prego_edge import __version__
from prego_edge.errors import PregoError
from prego_edge.system.files import replacing, scratch_beside
from prego_export.packaging.copyright import copyright_text
from prego_export.packaging.environment import make_environment
from prego_export.packaging.targets import Target, find_target
from prego_export.packaging.tools import run

NAME = "prego-edge"
# Where each file of the systemd folder goes.
PLACES = {
    "prego-edge": "usr/bin",
    "prego-edge.service": "usr/lib/systemd/system",
    "back-off": "opt/prego/bin",
    "build-llama-wheel": "opt/prego/bin",
    "edge.yaml": "opt/prego/share",
    "postinst": "DEBIAN",
    "prerm": "DEBIAN",
    "postrm": "DEBIAN",
}
NEEDED = ("python3-numpy", "libopencv-python | python3-opencv", "passwd", "systemd")
# The GPU; CSI cameras and hardware decoding of streams; sounds.
RECOMMENDED = (
    *("python3-libnvinfer", "nvidia-l4t-dla-compiler"),
    *("nvidia-l4t-gstreamer", "gstreamer1.0-plugins-good", "gstreamer1.0-plugins-bad"),
    "alsa-utils",
)


@dataclass(frozen=True)
class Package:
    path: Path
    target: Target
    # Each entry lists alternatives, of which one must be installed.
    needs: list[list[str]]
    has_llama: bool
    installed_bytes: int

    @classmethod
    def open(cls, path: Path) -> "Package":
        """Read a package, and verify the checksums of its content."""
        if not path.is_file():
            raise PregoError(f"{path}: no such package")
        failure = f"{path}: damaged, or not a Debian package"
        fields = HeaderParser().parsestr(run("dpkg-deb", "--field", path.resolve(), failure=failure))
        if fields["Package"] != NAME or "Prego-JetPack" not in fields:
            raise PregoError(f"{path}: not a package made by prego-export package")
        run("dpkg-deb", "--fsys-tarfile", path.resolve(), failure=failure, stdout=subprocess.DEVNULL)
        return cls(
            path,
            find_target(fields["Prego-JetPack"], fields["Architecture"]),
            [need.split(" | ") for need in f"{fields['Pre-Depends']}, {fields['Depends']}".split(", ")],
            has_llama=fields["Prego-Llama"] == "yes",
            installed_bytes=int(fields["Installed-Size"]) * 1024,
        )


def build_package(target: Target, output: Path, llama_wheel: Path | None = None) -> None:
    with replacing(output) as draft, scratch_beside(Path(tempfile.gettempdir(), NAME)) as tree:
        make_environment(tree / "opt/prego", target, llama_wheel)
        for name, place in PLACES.items():
            (tree / place).mkdir(parents=True, exist_ok=True)
            copy = shutil.copyfile(systemd_folder() / name, tree / place / name)
            copy.chmod(0o755 if copy.read_bytes().startswith(b"#!") else 0o644)
        packages, notes = f"opt/prego/{target.site_packages}", tree / "usr/share/doc" / NAME
        notes.mkdir(parents=True)
        (notes / "copyright").write_text(copyright_text(tree / packages, f"/{packages}"), encoding="utf-8")
        (tree / "DEBIAN/control").write_text(_control(tree, target, has_llama=llama_wheel is not None))
        # The workstation's umask must not decide what the service's user can read.
        run("chmod", "-R", "u=rwX,go=rX", tree, failure="cannot set permissions")
        run(
            *("dpkg-deb", "--root-owner-group", "-Zzstd", "-z3", "--build", tree, draft),
            failure=f"{output}: cannot build the package",
        )


def file_name(target: Target) -> str:
    return f"{NAME}_{_version(target)}_{target.arch}.deb"


def systemd_folder() -> Path:
    """A wheel carries the folder beside this file. A checkout has it at the top."""
    carried = Path(__file__).with_name("systemd")
    return carried if carried.is_dir() else Path(__file__).parents[3] / "systemd"


def _version(target: Target) -> str:
    return f"{__version__}+jetpack{target.jetpack}"


def _control(tree: Path, target: Target, *, has_llama: bool) -> str:
    size = sum(path.lstat().st_size for path in tree.rglob("*"))
    # llama.cpp links OpenMP and, if it was built for the GPU, CUDA's libraries.
    needed, recommended = (("libgomp1",), ("nvidia-cuda",)) if has_llama else ((), ())
    fields = {
        "Package": NAME,
        "Version": _version(target),
        "Architecture": target.arch,
        "Maintainer": "PREGO <root@localhost>",
        "Section": "video",
        "Priority": "optional",
        "Installed-Size": size // 1024,
        # Pre-Depends, so that dpkg turns down the other JetPack's package before it unpacks anything.
        "Pre-Depends": f"python{target.python}",
        "Depends": ", ".join(NEEDED + needed),
        "Recommends": ", ".join(RECOMMENDED + recommended),
        "Prego-JetPack": target.jetpack,
        "Prego-Llama": "yes" if has_llama else "no",
        "Description": "mistake monitor for manual work\n Watches a head camera, and publishes over MQTT.",
    }
    return "".join(f"{name}: {value}\n" for name, value in fields.items())
