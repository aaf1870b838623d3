"""The daemon's config file."""

import os
from functools import cached_property
from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, ValidationInfo, field_validator

from prego_edge.anticipate.settings import LlmSettings
from prego_edge.core.judge.idling import CycleSettings
from prego_edge.core.strict import StrictModel
from prego_edge.errors import PregoError
from prego_edge.system import board
from prego_edge.system.paths import ConfigPath, beside_the_file
from prego_edge.system.secrets import hide_in_url, mask
from prego_edge.system.sound import SoundSettings
from prego_edge.system.yamlfile import YamlFile
from prego_edge.transport.envelope import Mode
from prego_edge.transport.pictures import PictureSettings
from prego_edge.transport.settings import MqttSettings
from prego_edge.transport.topics import Topics, checked_name
from prego_edge.transport.update_source import UpdateSettings
from prego_edge.vision.camera.capture import CameraSettings
from prego_edge.vision.inference.recognizer import InferenceSettings, default_cache_dir


class ConfigError(PregoError):
    """Starting again will not help, and the exit code tells systemd so."""

    exit_code = os.EX_CONFIG


class Config(StrictModel):
    station: str
    bundle: ConfigPath
    camera: CameraSettings
    mqtt: MqttSettings
    state_dir: ConfigPath | None = None
    cache_dir: ConfigPath | None = None
    mode: Annotated[Mode, BeforeValidator(lambda text: str(text).lower())] = "live"
    cycles: CycleSettings = CycleSettings.model_validate({})
    inference: InferenceSettings = InferenceSettings()
    llm: LlmSettings | None = None
    sound: SoundSettings | None = None
    pictures: PictureSettings | None = None
    updates: UpdateSettings | None = None

    _station_fits_a_topic = field_validator("station")(checked_name)

    @field_validator("sound", mode="before")
    @classmethod
    def _bare_key_means_defaults(cls, block: object) -> object:
        return {} if block is None else block

    @field_validator("camera")
    @classmethod
    def _find_video(cls, camera: CameraSettings, info: ValidationInfo) -> CameraSettings:
        hide_in_url(camera.source)
        if camera.parsed.kind != "file":
            return camera
        return camera.model_copy(update={"source": str(beside_the_file(Path(camera.source), info))})

    @cached_property
    def name(self) -> str:
        """The station's name, with `auto` resolved."""
        return board.station_name() if self.station == "auto" else self.station

    @property
    def broker(self) -> MqttSettings:
        """`mqtt`, with the login that this station uses."""
        return self.mqtt.for_station(self.name)

    @property
    def topics(self) -> Topics:
        return Topics(self.name, self.mqtt.topic_prefix)

    @property
    def state_folder(self) -> Path:
        """As configured, else the folder that systemd gives the service, else one of the user's own."""
        given = self.state_dir or os.environ.get("STATE_DIRECTORY", "").split(":")[0]
        home = Path(os.environ.get("XDG_STATE_HOME") or "~/.local/state")
        return Path(given) if given else home.expanduser() / "prego" / self.name

    @property
    def cache_folder(self) -> Path:
        return self.cache_dir or default_cache_dir()


def load_config(path: Path) -> Config:
    """Only the file itself is checked: what it names may be on another machine."""
    try:
        return YamlFile(path).parse(Config)
    except PregoError as error:
        raise ConfigError(mask(str(error))) from None
