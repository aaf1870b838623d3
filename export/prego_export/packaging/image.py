"""Putting a station's software, models and config into a root file system. Every check comes first."""

import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from prego_edge.bundle import MANIFEST, Bundle, writing_bundle
from prego_edge.config import Config, load_config
from prego_edge.daemon.installation import CONFIG, DATA, STATE, named_paths, out_of_reach, side_files
from prego_edge.daemon.update_request import rehearse
from prego_edge.errors import PregoError
from prego_edge.system.files import MIB, replacing
from prego_edge.system.yamlfile import YamlFile
from prego_export.packaging.deb import Package
from prego_export.packaging.rootfs import RootFs

# Boards that shared one of these would be one station to the broker.
IDENTITY_FILES = ("mqtt.cert_file", "mqtt.key_file")


@dataclass(frozen=True)
class Contents:
    package: Path
    bundle: Path
    config: Path
    llm: Path | None = None
    one_station: bool = False


class Image:
    """Making one checks everything, and changes nothing."""

    def __init__(self, rootfs: RootFs, contents: Contents) -> None:
        self._rootfs, self._contents = rootfs, contents
        self._package = Package.open(contents.package)
        self._bundle = Bundle.open(contents.bundle)
        load_config(contents.config)
        self._file = YamlFile(contents.config)
        # As the station will read it: relative paths start at its folder there.
        self._config = Config.model_validate(self._file.data, context={"folder": CONFIG.parent})
        self._paths = dict(named_paths(self._config))

        self._check_config()
        rootfs.check_fit(self._package)
        self._check_tensorrt()
        self._check_models()
        self._copies = self._plan_copies()
        self._check_room()

    def write(self) -> None:
        self._rootfs.install(self._package)
        bundle = self._rootfs.at(self._paths["bundle"])
        with writing_bundle(bundle, based_on=self._bundle):
            pass
        group = self._rootfs.group_id("prego")
        for place, source in self._copies.items():
            with replacing(copy := self._rootfs.at(place)) as draft:
                shutil.copyfile(source, draft)
                draft.chmod(0o640)
            copy.chmod(0o640)
            os.chown(copy, 0, group)
        self._rootfs.make_clonable()

    def remarks(self) -> Iterator[str]:
        """What is left to do before a board can work."""
        for key, path in side_files(self._config).items():
            if not self._rootfs.at(path).exists():
                yield f"{key}: {path} is not in the image; put it on each station."
        if self._config.camera.parsed.kind == "csi":
            yield "A CSI camera needs its overlay: on each board, run /opt/nvidia/jetson-io/jetson-io.py."
        if not self._rootfs.has_login():
            yield "No login exists, so first boot will stop to ask: run tools/l4t_create_default_user.sh."

    def _check_config(self) -> None:
        for key, advice in out_of_reach(self._config):
            raise self._error(key, advice)
        for key in ("bundle", "llm.model"):
            if (path := self._paths.get(key)) and (DATA not in path.parents or path.is_relative_to(STATE)):
                raise self._error(key, f"name its place on the station, such as {DATA / path.name}")
        shared = "every board flashed from this image would share it"
        if not self._contents.one_station:
            if self._config.station != "auto":
                raise self._error("station", f"{shared}; write auto, or pass --one-station")
            if self._config.mqtt.client_id:
                raise self._error("mqtt.client_id", f"{shared}; leave it out, or pass --one-station")
        state = self._rootfs.at(STATE)
        if state.is_dir() and any(state.iterdir()):
            raise PregoError(f"{state}: holds a station's events, which every board would send; empty it")

    def _check_tensorrt(self) -> None:
        if self._config.inference.backend != "cpu" and "python3-libnvinfer" not in self._rootfs.installed():
            raise PregoError(
                f"{self._rootfs.path}: lacks TensorRT; install python3-libnvinfer in it, "
                "or set inference.backend: cpu"
            )

    def _check_models(self) -> None:
        gguf, settings = self._contents.llm, self._config.llm
        if gguf and not self._package.has_llama:
            raise PregoError(f"{self._package.path}: cannot run {gguf}; build it again with --llama-wheel")
        if settings and settings.model:
            if gguf is None:
                raise self._error("llm.model", "the image would lack this file; pass it with --llm")
            settings = settings.model_copy(update={"model": gguf})
        elif gguf:
            raise self._error("llm", f"nothing would use {gguf}; add llm: {{model: {DATA / gguf.name}}}")
        rehearse(self._config.model_copy(update={"llm": settings}), self._bundle)

    def _plan_copies(self) -> dict[Path, Path]:
        """For each place on the station, its file here. Files beside the config stay beside it."""
        copies = {self._paths["llm.model"]: self._contents.llm} if self._contents.llm else {}
        for key, path in side_files(self._config).items():
            if path.is_relative_to(CONFIG.parent) and (
                self._contents.one_station or key not in IDENTITY_FILES
            ):
                source = self._contents.config.parent / path.relative_to(CONFIG.parent)
                if source.is_file():
                    copies[path] = source
        return copies | {CONFIG: self._contents.config}

    def _check_room(self) -> None:
        bundle = self._rootfs.at(self._paths["bundle"])
        if bundle.exists() and not (bundle / MANIFEST).exists():
            raise PregoError(f"{bundle}: exists and is not a bundle; remove it")
        for place in map(self._rootfs.at, self._copies):
            if place.is_dir():
                raise PregoError(f"{place}: is a folder, where a file must go")
        files = [self._package.path, *self._copies.values(), *map(self._bundle.file, self._bundle.checksums)]
        # Bytecode adds less than the package's own size.
        needed = 2 * self._package.installed_bytes + sum(file.stat().st_size for file in files)
        free = shutil.disk_usage(self._rootfs.path).free
        if needed > free:
            raise PregoError(
                f"{self._rootfs.path}: needs {needed // MIB} MiB, but {free // MIB} MiB are free"
            )

    def _error(self, key: str, message: str) -> PregoError:
        return self._file.error(key.split("."), f"{key}: {message}")
