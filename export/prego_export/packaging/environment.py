"""The Python environment inside the package: a virtual environment on top of JetPack's libraries."""

import filecmp
import shutil
import sys
import zipfile
import zlib
from importlib import metadata
from itertools import pairwise
from pathlib import Path

from uv import find_uv_bin

import prego_edge
from prego_edge.errors import PregoError
from prego_export.packaging.binaries import check_binaries
from prego_export.packaging.targets import Target
from prego_export.packaging.tools import run

# PyPI's builds would hide JetPack's: its OpenCV has GStreamer, and imports only under its own numpy.
FROM_JETPACK = ("numpy", "opencv-python", "opencv-python-headless", "tensorrt")
# ONNX Runtime asks for this, but only its conversion tools import it. It would double the files.
UNUSED = ("sympy",)


def make_environment(folder: Path, target: Target, llama_wheel: Path | None) -> None:
    """Fill `folder`, which the device will know as /opt/prego. Nothing of the target is run."""
    declared = metadata.requires("prego") or []
    requirements = [each for each in declared if "extra ==" not in each]
    requirements.append(target.cuda_bindings)
    if llama_wheel:
        _check_llama_wheel(llama_wheel)
        requirements.append(llama_wheel.resolve().as_uri())
        requirements += [each.split(";")[0] for each in declared if each.endswith("extra == 'llm'")]

    packages = folder / target.site_packages
    _install(requirements, packages, target)
    _drop_repeated_libraries(packages)
    _copy_prego(packages)
    check_binaries(packages, target)

    (folder / "pyvenv.cfg").write_text("home = /usr/bin\ninclude-system-site-packages = true\n")
    (folder / "bin").mkdir()
    (folder / "bin/python").symlink_to(f"/usr/bin/python{target.python}")


def _check_llama_wheel(wheel: Path) -> None:
    try:
        with zipfile.ZipFile(wheel) as archive:
            intact = archive.testzip() is None
            has_runtime = any(name.startswith("llama_cpp/lib/libllama.so") for name in archive.namelist())
    except (zipfile.BadZipFile, zlib.error, EOFError):
        intact = False
    if not intact:
        raise PregoError(f"{wheel}: damaged, or not a wheel; copy it again")
    if not has_runtime:
        raise PregoError(f"{wheel}: not a Linux wheel of llama-cpp-python")


def _install(requirements: list[str], packages: Path, target: Target) -> None:
    # uv, not pip: pip would evaluate the dependencies' markers for the workstation's Python and processor.
    packages.mkdir(parents=True)
    excluded = packages / "excluded.txt"
    excluded.write_text("\n".join(FROM_JETPACK + UNUSED))
    pins = Path(shutil.copy(target.pins, packages))  # uv would split a path at its spaces
    run(
        *(find_uv_bin(), "pip", "install", "--quiet", "--only-binary=:all:", "--link-mode=copy"),
        *(f"--python={sys.executable}", f"--python-version={target.python}"),
        "--python-platform={}-manylinux_{}_{}".format(target.machine, *target.glibc),
        *("--target=.", f"--excludes={excluded.name}", f"--overrides={pins.name}", *requirements),
        failure=f"cannot gather the wheels for {target}",
        cwd=packages,
    )
    # Scripts and receipts name paths on the workstation.
    shutil.rmtree(packages / "bin", ignore_errors=True)
    for leftover in (excluded, pins, packages / ".lock", *packages.glob("*.dist-info/direct_url.json")):
        leftover.unlink(missing_ok=True)


def _drop_repeated_libraries(packages: Path) -> None:
    """llama-cpp-python's wheel holds each library six times, which with CUDA is most of the package."""
    for folder in ("lib", "include"):
        shutil.rmtree(packages / folder, ignore_errors=True)
    libraries = sorted(packages.glob("llama_cpp/lib/*.so*"))
    for library, versioned in pairwise(libraries):
        if filecmp.cmp(library, versioned, shallow=False):
            library.unlink()
            library.symlink_to(versioned.name)


def _copy_prego(packages: Path) -> None:
    source = Path(prego_edge.__file__).parent
    shutil.copytree(source, packages / source.name, ignore=shutil.ignore_patterns("__pycache__"))
    version = prego_edge.__version__
    info = packages / f"prego-{version}.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: prego\nVersion: {version}\n")
