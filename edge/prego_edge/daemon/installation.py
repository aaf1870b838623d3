"""Where the Debian package keeps things, and how a command at the shell takes the service's place."""

import os
import pwd
from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel

from prego_edge.config import Config

CONFIG = Path("/etc/prego/edge.yaml")
DATA = Path("/var/lib/prego")
STATE = DATA / "state"
CACHE = Path("/var/cache/prego")
CREDENTIALS = Path("/run/credentials/prego-edge.service")
# The unit's ProtectHome.
HIDDEN = (Path("/home"), Path("/root"), Path("/run/user"))


def is_installed_config(path: Path) -> bool:
    return path.resolve() == CONFIG.resolve()


def take_service_environment(config: Path) -> None:
    """With the installed config, use the folders that systemd gives the service."""
    if is_installed_config(config):
        folders = {"STATE": STATE, "CACHE": CACHE, "CREDENTIALS": CREDENTIALS}
        os.environ.update({f"{kind}_DIRECTORY": str(folder) for kind, folder in folders.items()})


def become_owner_of(state_folder: Path) -> None:
    """Root would pass checks that the daemon fails, and leave files that the daemon cannot change."""
    if os.geteuid() != 0 or not state_folder.exists():
        return
    folder = state_folder.stat()
    if folder.st_uid == 0:
        return
    try:
        user = pwd.getpwuid(folder.st_uid)
        os.initgroups(user.pw_name, folder.st_gid)
        os.environ["HOME"] = user.pw_dir
    except KeyError:
        os.setgroups([])
    os.setgid(folder.st_gid)
    os.setuid(folder.st_uid)


def named_paths(settings: BaseModel, block: str = "") -> Iterator[tuple[str, Path]]:
    """Each path in a config, with its key."""
    for name, value in settings:
        if isinstance(value, Path):
            yield block + name, Path(os.path.normpath(value))
        elif isinstance(value, BaseModel):
            yield from named_paths(value, f"{block}{name}.")


def side_files(config: Config) -> dict[str, Path]:
    """The certificates, keys, passwords and sounds that a config names."""
    return {
        key: path for key, path in named_paths(config) if key.endswith("_file") or key.startswith("sound.")
    }


def out_of_reach(config: Config) -> Iterator[tuple[str, str]]:
    """Each key that names a place which the service's sandbox shuts off, and what to do about it."""
    writable = {"state_dir": STATE, "cache_dir": CACHE}
    for key, path in named_paths(config):
        if key in writable and not path.is_relative_to(writable[key]):
            yield key, f"the service cannot write there; leave the key out to use {writable[key]}"
        elif any(map(path.is_relative_to, HIDDEN)):
            yield key, f"the service cannot see home folders; move it under {DATA}"
