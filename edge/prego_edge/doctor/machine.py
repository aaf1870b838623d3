"""Checks of the machine itself: device nodes, libraries, disk and clock."""

import grp
import importlib
import os
import pwd
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from prego_edge.doctor.findings import Finding, fail, ok, warn
from prego_edge.system import clock
from prego_edge.system.files import MIB

# What CUDA opens: on Orin, on Thor, and on both.
GPU_NODES = ("nvmap", "nvgpu/igpu0/ctrl", "nvidiactl", "nvidia[0-9]", "nvidia-uvm", "dri/renderD*")
# A full outbox, twice while it is rewritten, and three bundles.
ROOM_WANTED, ROOM_NEEDED = 1024 * MIB, 64 * MIB


def gpu_nodes(devices: Path = Path("/dev")) -> list[Path]:
    return [node for pattern in GPU_NODES for node in sorted(devices.glob(pattern))]


def check_devices(nodes: list[Path]) -> Iterator[Finding]:
    user = _name_of(pwd.getpwuid, os.geteuid())
    closed = [node for node in nodes if not os.access(node, os.R_OK | os.W_OK, effective_ids=True)]
    for node in closed:
        owner = node.stat()
        fix = f"sudo usermod -aG {_name_of(grp.getgrgid, owner.st_gid)} {user}, and restart the service"
        if owner.st_gid == 0 or owner.st_mode & 0o060 != 0o060:
            fix = "give it to the group video with mode 0660 in a udev rule, or reinstall JetPack's rules"
        yield fail(f"{user} cannot open {node}", fix)
    if nodes and not closed:
        yield ok(f"{user} can open {', '.join(map(str, nodes))}")


def check_libraries() -> Finding:
    try:
        numpy, cv2 = map(importlib.import_module, ("numpy", "cv2"))
    except Exception as error:  # A mismatch of the two raises all kinds.
        fix = "on a Jetson, pip uninstall numpy and opencv-python, and apt install libopencv-python"
        return fail(f"OpenCV does not load: {error}", fix)
    return ok(f"numpy {numpy.__version__}, OpenCV {cv2.__version__} from {Path(cv2.__path__[0]).parent}")


def check_disk(folder: Path) -> Iterator[Finding]:
    nearest = next(each for each in (folder, *folder.parents) if os.path.exists(each))  # noqa: PTH110
    try:
        with tempfile.TemporaryFile(dir=nearest, buffering=0) as probe:
            probe.write(bytes(4096))
            os.fsync(probe.fileno())
    except OSError as error:
        yield fail(
            f"cannot write to {folder}: {error.strerror}", "free space, or give it to the daemon's user"
        )
        return
    free = shutil.disk_usage(nearest).free
    text, fix = f"{free / 1024 / MIB:.1f} GiB free for {folder}", "free some: journalctl --vacuum-size=200M"
    yield ok(text) if free >= ROOM_WANTED else warn(text, fix) if free >= ROOM_NEEDED else fail(text, fix)


def check_clock() -> Iterator[Finding]:
    fix = "name a time server in /etc/systemd/timesyncd.conf, then: sudo timedatectl set-ntp true"
    if not clock.plausible():
        yield fail(f"it reads {clock.timestamp()}, so events get wrong times and TLS fails", fix)
    elif not clock.synced():
        yield warn(f"it reads {clock.timestamp()}, but no time service keeps it", fix)
    else:
        yield ok(f"synchronized, {clock.timestamp()}")


def _name_of(look_up: Callable[[int], Any], number: int) -> str:
    try:
        return look_up(number)[0]
    except KeyError:
        return str(number)
