"""Building the package beside the usual way, and `image` and `update` on small and large bundles."""

import os
import shutil
import subprocess
import sys
import tempfile
from importlib import metadata
from pathlib import Path

from benchmarks.harness import cost, race, show_ratio
from prego_edge.bundle import seal
from prego_edge.system.files import MIB
from tests.support.colour_fixtures import write_colour_bundle
from tests.support.rootfs import native_arch, write_small_rootfs

CONFIG = "{station: auto, bundle: /var/lib/prego/bundle, camera: {source: '0'}, mqtt: {url: 'mqtt://broker'}"
EXTRA_MIB = (0, 200, 2000)


def measure() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        package = cost("prego_export", "package", "--arch", native_arch(), "-o", folder / "native.deb")
        print(f"package: {package}")
        seconds = race(
            {
                "ours": lambda: cost("prego_export", "package", "-o", folder / "arm64.deb"),
                "usual": lambda: package_with_pip(folder / "tree"),
            },
            rounds=2,
            warm_up=False,
        )
        show_ratio("arm64 package, against pip --target and dpkg-deb", seconds["ours"], seconds["usual"], 2)
        for extra in EXTRA_MIB:
            with tempfile.TemporaryDirectory(dir=folder) as each:
                time_image_and_update(Path(each), folder / "native.deb", extra)


def package_with_pip(tree):
    """The same wheels, less numpy and OpenCV, with each tool's defaults."""
    shutil.rmtree(tree, ignore_errors=True)
    wanted = [each for each in metadata.requires("prego") if ";" not in each]
    platforms = [f"--platform=manylinux_2_{minor}_aarch64" for minor in range(17, 36)]
    options = ["--quiet", "--no-compile", "--only-binary=:all:", "--python-version=3.10", *platforms]
    options += ["--platform=manylinux2014_aarch64", f"--target={tree}/opt"]
    pip = [sys.executable, "-m", "pip", "install", *options, *wanted, "cuda-bindings==12.*"]
    subprocess.run(pip, check=True, capture_output=True)
    for unwanted in (*tree.glob("opt/numpy*"), *tree.glob("opt/sympy*"), *tree.glob("opt/mpmath*")):
        shutil.rmtree(unwanted)
    (tree / "DEBIAN").mkdir()
    control = "Package: usual\nVersion: 1\nArchitecture: arm64\nMaintainer: none\nDescription: usual\n"
    (tree / "DEBIAN/control").write_text(control)
    subprocess.run(["dpkg-deb", "--build", tree], check=True, capture_output=True)


def time_image_and_update(folder, package, extra_mib):
    bundle = write_colour_bundle(folder / "bundle")
    with (bundle / "weights").open("wb") as weights:
        weights.writelines([os.urandom(MIB)] * extra_mib)
    seal(bundle)
    (folder / "station.yaml").write_text(CONFIG + ", state_dir: state}")
    update = cost("prego_edge", "update", bundle, "--config", folder / "station.yaml")
    print(f"update, with {extra_mib} MiB more in the bundle: {update}")
    if os.geteuid() == 0:
        (folder / "image.yaml").write_text(CONFIG + "}")
        options = ["--package", package, "--bundle", bundle, "--config", folder / "image.yaml"]
        image = cost("prego_export", "image", write_small_rootfs(folder / "rootfs"), *options)
        print(f"image, the same, without emulation or compiling bytecode: {image}")
