"""A root file system that stands in for JetPack's, for benchmarks.on_arm64 and benchmarks.under_systemd.

It is Debian 12 with the target's Python from conda-forge, and JetPack's versions of numpy and OpenCV
from PyPI, all where JetPack keeps them. It has no CUDA, no TensorRT and no GStreamer.
"""

import argparse
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

from uv import find_uv_bin

from prego_export.packaging.targets import Target, find_target
from tests.support.programs import export

LIBRARIES = {
    "6.2": ["numpy==1.21.5", "opencv-python-headless==4.8.0.74"],
    "7.2": ["numpy==1.26.4", "opencv-python-headless==4.8.0.74"],
}
CONDA_PLATFORMS = {"arm64": "linux-aarch64", "amd64": "linux-64"}


def sh(*command, **options) -> str:
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{command}\n{done.stdout[-3000:]}\n{done.stderr[-3000:]}"
    return done.stdout


def read_options(parser: argparse.ArgumentParser, arch: str) -> argparse.Namespace:
    parser.add_argument("work", type=lambda name: Path(name).resolve(), help="keeps what is built once")
    parser.add_argument("--jetpack", default="6.2")
    parser.add_argument("--llama-wheel", type=Path, help=f"llama-cpp-python, built for {arch}")
    parser.add_argument("--llm", type=Path, help="a GGUF to run with it")
    options = parser.parse_args()
    options.target = find_target(options.jetpack, arch)
    return options


def build_package(options: argparse.Namespace, output: Path) -> Path:
    wheel = ["--llama-wheel", options.llama_wheel] if options.llama_wheel else []
    export("package", "--jetpack", options.jetpack, "--arch", options.target.arch, "-o", output, *wheel)
    return output


def rerun_with_qemu(module: str, work: Path) -> None:
    """Run this program again where arm64 programs work, and exit with its status.

    qemu is registered in a user namespace of its own (Linux 6.7 and later), not for the whole machine.
    """
    if "PREGO_HAS_QEMU" in os.environ:
        return
    registry = work / "binfmt"
    registry.mkdir(parents=True, exist_ok=True)
    register = 'mount -t binfmt_misc none "$0" && cat /usr/lib/binfmt.d/qemu-aarch64.conf > "$0/register"'
    child = subprocess.Popen(
        [
            *("unshare", "--user", "sh", "-c", 'read -r go && exec unshare --mount "$@"', "sh"),
            *("sh", "-c", f'{register} && exec "$@"', registry, sys.executable, "-m", module, *sys.argv[1:]),
        ],
        stdin=subprocess.PIPE,
        env={**os.environ, "PREGO_HAS_QEMU": "1"},
    )
    while Path(f"/proc/{child.pid}/ns/user").readlink() == Path("/proc/self/ns/user").readlink():
        time.sleep(0.01)
    for ids in ("uid_map", "gid_map"):
        Path(f"/proc/{child.pid}/{ids}").write_text("0 0 65536\n")
    child.communicate(b"\n")
    sys.exit(child.returncode)


def fresh_rootfs(work: Path, target: Target) -> Path:
    """A copy to spoil. The originals in `work` are built once."""
    debian = work / f"debian-{target.arch}"
    if not (debian / "var/log/bootstrap.log").exists():
        shutil.rmtree(debian, ignore_errors=True)
        # In a container debootstrap makes no device nodes, which a user namespace would forbid.
        options = ["--variant=minbase", "--include=systemd,dbus,libgomp1", f"--arch={target.arch}"]
        sh("debootstrap", *options, "bookworm", debian, env={**os.environ, "container": "lxc"})
    jetpack = work / f"jetpack-{target.jetpack}-{target.arch}.deb"
    if not jetpack.exists():
        _build_stand_in(jetpack, target)

    root = work / f"rootfs-{target.arch}"
    shutil.rmtree(root, ignore_errors=True)
    sh("cp", "--archive", debian, root)
    shutil.copy(jetpack, root / "tmp")
    sh("chroot", root, "dpkg", "--install", f"/tmp/{jetpack.name}")
    # conda-forge's Python needs its own, newer C++ library, also when llama.cpp is loaded first.
    for library in root.glob("opt/python/lib/libstdc++.so.6"):
        shutil.copyfile(library, root / f"usr/lib/{target.machine}-linux-gnu" / library.name)
    return root


def _build_stand_in(package: Path, target: Target) -> None:
    tree = package.with_suffix("")
    shutil.rmtree(tree, ignore_errors=True)
    python = f"python{target.python}"
    sh(
        *("micromamba", "create", "--yes", "--always-copy", "--no-pyc", "--channel=conda-forge"),
        *(f"--platform={CONDA_PLATFORMS[target.arch]}", f"--prefix={tree}/opt/python"),
        *("--relocate-prefix=/opt/python", f"python={target.python}"),
    )
    sh(
        *(find_uv_bin(), "pip", "install", f"--python={sys.executable}", "--only-binary=:all:"),
        *(f"--python-version={target.python}", f"--python-platform={target.machine}-manylinux_2_35"),
        *(f"--target={tree}/opt/python/lib/{python}/site-packages", *LIBRARIES[target.jetpack]),
    )
    for folder in ("DEBIAN", "etc", "usr/bin", "usr/lib"):
        (tree / folder).mkdir(parents=True)
    (tree / "usr/bin" / python).symlink_to(f"/opt/python/bin/{python}")
    (tree / "usr/lib" / python).symlink_to(f"/opt/python/lib/{python}")
    (tree / "etc/nv_tegra_release").write_text(
        f"# R{target.l4t} (release), REVISION: {target.l4t_revision}.0\n"
    )
    (tree / "DEBIAN/control").write_text(
        f"Package: jetpack-stand-in\nVersion: 1\nArchitecture: {target.arch}\nMaintainer: none\n"
        f"Provides: {python}, python3-numpy, libopencv-python\nDescription: stand-in\n"
    )
    sh("dpkg-deb", "--root-owner-group", "-Znone", "--build", tree, package)
    shutil.rmtree(tree)
