"""What the board says about itself."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from prego_edge.errors import PregoError

JETSON_RELEASE = Path("/etc/nv_tegra_release")  # only a Jetson has it
SERIAL_NUMBER = Path("/proc/device-tree/serial-number")
MACHINE_ID = Path("/etc/machine-id")
BOOT_ID = Path("/proc/sys/kernel/random/boot_id")
THERMAL = Path("/sys/class/thermal")


def station_name() -> str:
    """For `station: auto`: stays the same on this board, and differs between boards of one image."""
    if serial := "".join(filter(str.isalnum, _read(SERIAL_NUMBER))):
        return f"jetson-{serial[:48]}"
    if machine := _read(MACHINE_ID):
        # The machine id itself is confidential: see machine-id(5).
        return f"station-{hashlib.sha256(f'prego {machine}'.encode()).hexdigest()[:12]}"
    raise PregoError(f"station: auto needs {SERIAL_NUMBER} or {MACHINE_ID}; give the station a name")


def boot_id() -> str:
    return _read(BOOT_ID)


def temperature() -> float | None:
    """Degrees Celsius in the hottest zone. Zones that are powered down fail, or read -256."""
    readings = []
    for zone in THERMAL.glob("thermal_zone*/temp"):
        with suppress(ValueError):
            readings.append(int(_read(zone)) / 1000)
    return max((round(degrees, 1) for degrees in readings if -100 < degrees < 200), default=None)


def _read(path: Path) -> str:
    """Some sensors would hang a blocking read."""
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        try:
            return os.read(descriptor, 256).decode("ascii", "ignore").strip()
        finally:
            os.close(descriptor)
    except OSError:
        return ""
