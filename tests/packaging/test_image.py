"""Imaging, with the real dpkg in a small chroot. benchmarks.on_arm64 does it in a whole arm64 system."""

import json
import os
import shutil
import subprocess
from dataclasses import replace

import pytest

from prego_edge.bundle import Bundle
from prego_edge.errors import PregoError
from prego_export.packaging.deb import Package
from prego_export.packaging.flashing import flash_command
from prego_export.packaging.image import Contents, Image
from prego_export.packaging.rootfs import CHROOT_MARKER, RootFs
from tests.support.programs import export, refusal

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can chroot")
MODEL = {"llm": {"model": "/var/lib/prego/llama.gguf"}}


@pytest.fixture
def root(small_rootfs, tmp_path):
    tools = tmp_path / "Linux for Tegra"
    shutil.copytree(small_rootfs, tools / "rootfs", symlinks=True)
    for name in ("apply_binaries.sh", "jetson-orin-nano-devkit-super.conf", "jetson-agx-orin-devkit.conf"):
        (tools / name).touch()
    return tools / "rootfs"


@pytest.fixture
def config(tmp_path):
    def write(**changes):
        settings = {
            "station": "auto",
            "bundle": "/var/lib/prego/bundle",
            "camera": {"source": "csi://0"},
            "mqtt": {"url": "mqtt://broker"},
        }
        (tmp_path / "edge.yaml").write_text(json.dumps(settings | changes, indent=1))
        return tmp_path / "edge.yaml"

    return write


@pytest.fixture(scope="module")
def package(native_package):
    return Package.open(native_package)


@pytest.fixture
def plan(root, package, colour_bundle, config, monkeypatch):
    """Checks an image's contents, and writes nothing. The package is verified once for all tests."""

    def make(settings=None, llm=None, has_llama=False, **others):
        monkeypatch.setattr(Package, "open", lambda _: replace(package, has_llama=has_llama))
        contents = Contents(package.path, colour_bundle, config(**settings or {}), llm)
        return Image(RootFs.open(root), replace(contents, **others))

    return make


def state_of(folder):
    return {path: (path.lstat().st_mtime_ns, path.lstat().st_size) for path in folder.rglob("*")}


@needs_root
def test_an_image_is_ready_to_clone_and_purging_keeps_the_stations_files(
    root, native_package, colour_bundle, config, tmp_path
):
    for name in ("ca.pem", "station.pem"):
        (tmp_path / name).write_text(name)
    settings = config(mqtt={"url": "mqtts://broker", "ca_file": "ca.pem", "cert_file": "station.pem"})
    done = export(
        *("image", root.parent, "--package", native_package, "--bundle", colour_bundle, "--config", settings),
        umask=0o077,
    )

    assert done.stdout.startswith(f"cd '{root.parent}' && sudo ./tools/kernel_flash/l4t_initrd_flash.sh ")
    assert "station.pem is not in the image" in done.stderr and "l4t_create_default_user" in done.stderr
    assert "jetson-io.py" in done.stderr
    assert (root / "etc/systemd/system/multi-user.target.wants/prego-edge.service").is_symlink()
    assert (root / "etc/machine-id").read_text() == ""
    assert not (root / "var/lib/dbus/machine-id").exists() and not (root / CHROOT_MARKER[1:]).exists()
    assert {"video:x:44:prego"} <= set((root / "etc/group").read_text().split())
    assert all(path.stat().st_mode & 0o004 for path in (root / "var/lib/prego/bundle").iterdir())
    installed = (root / "etc/prego/edge.yaml").stat()
    assert (installed.st_mode & 0o777, installed.st_gid) == (0o640, RootFs.open(root).group_id("prego"))

    (root / "var/lib/prego/state/outbox").write_text("a verdict")
    subprocess.run(
        ["chroot", root, "dpkg", "--force-unsafe-io", "--purge", "prego-edge"],
        check=True,
        capture_output=True,
    )
    assert not (root / "opt/prego").exists()
    assert (root / "etc/prego/edge.yaml").read_text() == settings.read_text()
    assert {path.name for path in (root / "etc/prego").iterdir()} == {"edge.yaml", "ca.pem"}
    assert Bundle.open(root / "var/lib/prego/bundle").hash == Bundle.open(colour_bundle).hash
    assert (root / "var/lib/prego/state/outbox").read_text() == "a verdict"


def test_jetpack_6_0_is_not_taken_for_6_2(root, native_package):
    (root / "etc/nv_tegra_release").write_text("# R36 (release), REVISION: 3.0, GCID: 36191598\n")
    with pytest.raises(PregoError, match=r"is L4T 36\.3, which is older than JetPack 6\.2"):
        RootFs.open(root).check_fit(Package.open(native_package))


@needs_root
def test_a_gguf_goes_where_the_config_says(plan, root, gguf, monkeypatch):
    (root / "etc/group").write_text("prego:x:999:\n")
    monkeypatch.setattr(RootFs, "install", lambda *_: None)
    plan(MODEL | {"station": "line1-st4"}, gguf, has_llama=True, one_station=True).write()
    assert (root / "var/lib/prego/llama.gguf").stat().st_size == gguf.stat().st_size


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"station": "line1-st4"}, "edge.yaml:2: station: every board"),
        ({"mqtt": {"url": "mqtt://broker", "client_id": "one"}}, "mqtt.client_id: every board"),
        ({"bundle": "bundle"}, "edge.yaml:3: bundle: name its place"),
        ({"bundle": "/var/lib/prego/../dpkg"}, "bundle: name its place"),
        ({"bundle": "/var/lib/prego/state"}, "bundle: name its place"),
        ({"state_dir": "/data"}, "state_dir: the service cannot write"),
        ({"sound": {"mistake": "/home/me/beep.wav"}}, "sound.mistake: the service cannot see"),
        ({"camra": {}}, "camra: unknown key"),
    ],
)
def test_a_config_that_would_fail_on_the_board_is_refused(plan, settings, cause):
    with pytest.raises(PregoError, match=cause):
        plan(settings)


@needs_root
@pytest.mark.parametrize(
    ("settings", "given", "has_llama", "cause"),
    [
        (MODEL, True, False, "build it again with --llama-wheel"),
        (MODEL, False, True, "pass it with --llm"),
        ({}, True, True, "nothing would use"),
        (MODEL, True, True, "cut.gguf: not a usable GGUF"),
    ],
)
def test_a_gguf_that_would_not_run_is_refused(plan, gguf, tmp_path, settings, given, has_llama, cause):
    with gguf.open("rb") as whole:
        (tmp_path / "cut.gguf").write_bytes(whole.read(5_000_000))
    with pytest.raises(PregoError, match=cause):
        plan(settings, tmp_path / "cut.gguf" if given else None, has_llama)


def edit(file, old, new):
    file.write_text(file.read_text().replace(old, new))


def leave_events(root):
    (root / "var/lib/prego/state").mkdir(parents=True)
    (root / "var/lib/prego/state/state.sqlite").touch()


@needs_root
@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda root: (root / "etc/nv_tegra_release").unlink(), "apply_binaries.sh .* Thor with --openrm"),
        (lambda root: edit(root / "etc/nv_tegra_release", "36", "39"), "not for L4T 39"),
        (lambda root: edit(root / "var/lib/dpkg/status", "python3-numpy", "x1"), "lacks python3-numpy"),
        (lambda root: edit(root / "var/lib/dpkg/status", "python3-libnvinfer", "x1"), "lacks TensorRT"),
        (lambda root: (root / "usr/bin/dpkg").chmod(0o644), "install qemu-user-static"),
        (lambda root: (root / "var/lib/prego").symlink_to(root.parent), "a link leads out"),
        (leave_events, "holds a station's events"),
    ],
)
def test_an_unfit_root_file_system_is_left_as_it_was(plan, root, spoil, cause):
    spoil(root)
    before = state_of(root.parent)
    with pytest.raises(PregoError, match=cause):
        plan()
    assert state_of(root.parent) == before


def test_a_damaged_bundle_is_refused(plan, colour_bundle, tmp_path):
    (shutil.copytree(colour_bundle, tmp_path / "bundle") / "runs.jsonl").write_text("")
    with pytest.raises(PregoError, match=r"runs\.jsonl: damaged"):
        plan(bundle=tmp_path / "bundle")


def test_a_folder_that_is_no_root_file_system_is_refused(tmp_path):
    said = refusal(export, "image", tmp_path, "--package", "a.deb", "--bundle", "b", "--config", "c.yaml")
    assert f"{tmp_path}: not a root file system" in said and not list(tmp_path.iterdir())
    with pytest.raises(PregoError, match="is the running system"):
        RootFs.open(tmp_path.parents[-1])


def test_the_flashing_command_follows_board_and_release(root):
    assert flash_command(RootFs(root, 36, 4), "jetson-agx-orin-devkit").endswith(
        "sudo ./flash.sh jetson-agx-orin-devkit internal"
    )
    assert "./l4t_initrd_flash.sh --erase-all" in flash_command(RootFs(root, 39, 2), "jetson-agx-orin-devkit")
    with pytest.raises(PregoError, match="from: jetson-agx-orin-devkit, jetson-orin-nano-devkit-super"):
        flash_command(RootFs(root, 36, 4), "orin")
