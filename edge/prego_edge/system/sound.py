"""Sounds at the station, which reach the operator when the network does not."""

import math
import shlex
import struct
import subprocess
import threading
import wave
from contextlib import suppress
from pathlib import Path
from typing import Literal

from pydantic import field_validator

from prego_edge.core.strict import StrictModel
from prego_edge.errors import PregoError
from prego_edge.system.files import replacing
from prego_edge.system.paths import ConfigPath

Sound = Literal["mistake", "reminder", "not_checking"]

RATE = 16_000
# Hertz and seconds: three sharp beeps, a short rising pair, and a slow falling pair.
TONES: dict[Sound, list[tuple[int, float]]] = {
    "mistake": [(1760, 0.12), (0, 0.06)] * 3,
    "reminder": [(660, 0.15), (880, 0.2)],
    "not_checking": [(520, 0.35), (390, 0.55)],
}


class SoundSettings(StrictModel):
    player: str = "aplay -q"
    mistake: ConfigPath | None = None
    reminder: ConfigPath | None = None
    not_checking: ConfigPath | None = None

    @field_validator("player")
    @classmethod
    def _names_a_program(cls, player: str) -> str:
        if not shlex.split(player):
            raise ValueError("expected a program that plays the file named after it, such as: aplay -q")
        return player


class Speaker:
    """Never waits for a sound to end. A mistake cuts short what is playing."""

    def __init__(self, settings: SoundSettings, cache_folder: Path) -> None:
        self._player = shlex.split(settings.player)
        self._cache_folder = cache_folder
        self._files = {sound: getattr(settings, sound) for sound in TONES}
        for file in filter(None, self._files.values()):
            file.open("rb").close()
        self._playing: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()
        self._failure: str | None = None

    @property
    def fault(self) -> str | None:
        with self._lock:
            if self._playing and (code := self._playing.poll()) is not None:
                self._failure = f"{self._player[0]} ended with code {code}" if code else None
                self._playing = None
            return self._failure

    def play(self, sound: Sound) -> None:
        with self._lock:
            if self._playing and self._playing.poll() is None and sound != "mistake":
                return
            self._silence()
            try:
                file = self._files[sound] or _tone_file(sound, self._cache_folder)
                quiet = subprocess.DEVNULL
                self._playing = subprocess.Popen([*self._player, file], stdin=quiet, stdout=quiet)
            except (OSError, PregoError) as error:
                self._failure = f"cannot play a sound: {error}"

    def close(self) -> None:
        with self._lock:
            if self._playing:
                with suppress(subprocess.TimeoutExpired):
                    self._playing.wait(1)
            self._silence()

    def _silence(self) -> None:
        if self._playing:
            self._playing.kill()
            self._playing.wait()
            self._playing = None


def _tone_file(sound: Sound, folder: Path) -> Path:
    file = folder / f"{sound}.wav"
    if file.exists():
        return file
    samples = [
        round(20_000 * math.sin(2 * math.pi * hertz * index / RATE))
        for hertz, seconds in TONES[sound]
        for index in range(round(seconds * RATE))
    ]
    with replacing(file) as draft, draft.open("wb") as raw, wave.open(raw, "wb") as output:
        output.setparams((1, 2, RATE, 0, "NONE", ""))
        output.writeframes(struct.pack(f"<{len(samples)}h", *samples))
    return file
