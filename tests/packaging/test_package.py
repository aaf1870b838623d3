import re
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile

from prego_edge.errors import PregoError
from prego_export.packaging.binaries import check_binaries, compiled_files
from prego_export.packaging.deb import Package, build_package
from prego_export.packaging.targets import find_target
from tests.support.programs import export, refusal


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory, llama_wheel):
    """The arm64 package for JetPack 7.2, built under a umask that hides files."""
    folder = tmp_path_factory.mktemp("arm64")
    options = ["--jetpack", "7.2.1", "--llama-wheel", llama_wheel("aarch64"), "-o", folder]
    package = Path(export("package", *options, umask=0o077).stdout.strip())
    assert package.name.endswith("+jetpack7.2_arm64.deb")
    subprocess.run(["dpkg-deb", "--raw-extract", package, folder / "tree"], check=True)
    return folder / "tree"


def test_it_is_for_the_jetson_and_not_for_the_workstation(unpacked):
    machines = set()
    for path in compiled_files(unpacked):
        with path.open("rb") as file:
            machines.add(ELFFile(file)["e_machine"])
    assert machines == {"EM_AARCH64"}
    assert (unpacked / "opt/prego/bin/python").readlink() == Path("/usr/bin/python3.12")
    assert all(path.lstat().st_mode & 0o044 == 0o044 for path in unpacked.rglob("*"))


def test_it_brings_its_dependencies_but_never_shadows_jetpacks(unpacked):
    names = {path.name for path in (unpacked / "opt/prego/lib/python3.12/site-packages").iterdir()}
    assert names >= {"prego_edge", "onnxruntime", "av", "paho", "pydantic", "yaml", "typer", "cuda"}
    assert not names & {"numpy", "cv2", "tensorrt", "torch", "prego_export"}
    assert any(name.startswith("cuda_bindings-13.2.") for name in names)
    assert "include-system-site-packages = true" in (unpacked / "opt/prego/pyvenv.cfg").read_text()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"python": "3.10"}, "built for Python 3.12"),
        ({"arch": "amd64"}, "built for AArch64, not amd64"),
        ({"glibc": (2, 17)}, "needs glibc 2."),
    ],
)
def test_a_file_that_would_not_load_is_found(unpacked, change, cause):
    with pytest.raises(PregoError, match=cause):
        check_binaries(unpacked, replace(find_target("7.2"), **change))


def test_a_library_for_the_other_jetpacks_cuda_is_found(tmp_path, arch):
    library = ["cc", "-shared", "-x", "c", "/dev/null", "-x", "none", "-Wl,--no-as-needed"]
    subprocess.run([*library, "-Wl,-soname,libcudart.so.13", "-o", "runtime"], cwd=tmp_path, check=True)
    subprocess.run([*library, "runtime", "-o", "libggml-cuda.so"], cwd=tmp_path, check=True)
    check_binaries(tmp_path, find_target("7.2", arch))
    with pytest.raises(PregoError, match=r"libggml-cuda\.so: needs CUDA 13"):
        check_binaries(tmp_path, find_target("6.2", arch))


def test_a_llama_wheel_is_carried_with_each_library_once(unpacked):
    copies = sorted((path.name, path.is_symlink()) for path in unpacked.rglob("libllama*"))
    assert copies == [("libllama.so", True), ("libllama.so.1", False)]
    assert list(unpacked.rglob("diskcache")) and Package.open(next(unpacked.parent.glob("*.deb"))).has_llama


def test_jetpack_6_gets_its_own_cudas_bindings_and_a_runtime_for_offline_cores(native_package):
    listing = subprocess.check_output(["dpkg-deb", "--contents", native_package], text=True)
    assert "python3.10/site-packages/cuda_python-12.6." in listing and "llama_cpp/" not in listing
    assert "onnxruntime-1.18.1." in listing  # benchmarks.on_arm64 tries any other with cores offline


def test_every_wheel_is_a_pinned_one(unpacked, native_package):
    listings = {
        "6.2": subprocess.check_output(["dpkg-deb", "--contents", native_package], text=True),
        "7.2": " ".join(map(str, unpacked.rglob("*.dist-info"))),
    }
    for jetpack, listing in listings.items():
        pins = set(find_target(jetpack).pins.read_text().replace("-", "_").splitlines())
        wheels = {
            f"{name.lower()}=={version}"
            for name, version in re.findall(r"/(\w+)-([\w.]+)\.dist-info", listing)
        }
        assert len(wheels) > 15
        assert {wheel.split("==")[0] for wheel in wheels - pins} <= {"prego", "llama_cpp_python"}


def test_the_copyright_file_has_every_wheel_and_library(unpacked):
    text = (unpacked / "usr/share/doc/prego-edge/copyright").read_text()
    entries = {
        name: rest for name, *rest in re.findall(r"Component: (\S+).*\nLicense: (.+)\nSource: (.+)", text)
    }
    assert len(entries) == text.count("Component:") > len(list(unpacked.rglob("*.dist-info")))
    assert entries["x264"][0] == "GPL-2.0-or-later" and entries["onnxruntime"][0] == "MIT License"
    assert [name for name, (licence, _) in entries.items() if licence == "not stated"] == ["llama_cpp_python"]
    assert all(source.startswith("https://") for _, source in entries.values())
    assert all(library.name in text for library in unpacked.rglob("*.libs/*"))


@pytest.mark.parametrize(
    ("machine", "version", "cut", "cause"),
    [
        ("x86_64", "0.3.38", 0, "cannot gather the wheels.*x86_64"),
        ("aarch64", "0.3.16", 0, "cannot gather the wheels.*llama-cpp-python>="),
        ("aarch64", "0.3.38", 30, "damaged"),
    ],
)
def test_a_wrong_wheel_leaves_the_old_package(llama_wheel, tmp_path, machine, version, cut, cause):
    wheel, output = llama_wheel(machine, version), tmp_path / "old.deb"
    wheel.write_bytes(wheel.read_bytes()[: -cut or None])
    output.write_text("old")
    with pytest.raises(PregoError, match=cause):
        build_package(find_target("6.2"), output, wheel)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_an_unknown_jetpack_is_refused(tmp_path):
    assert "choose 6.2 or 7.2" in refusal(export, "package", "--jetpack", "5.1", cwd=tmp_path)


@pytest.mark.parametrize("where", [0, 0.00002, 0.3, 0.99999, "cut"])
def test_a_damaged_package_is_refused(native_package, tmp_path, where):
    content = bytearray(native_package.read_bytes())
    if where == "cut":
        del content[-1000:]
    else:
        content[int(where * len(content))] ^= 0x10
    (tmp_path / "a.deb").write_bytes(content)
    with pytest.raises(PregoError, match=r"a\.deb: damaged"):
        Package.open(tmp_path / "a.deb")
