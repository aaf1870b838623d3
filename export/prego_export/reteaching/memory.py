"""What one teaching leaves for the next, in a hidden file of the bundle that no station reads.

Both fits are kept. The first never sees the held-out runs, however often it goes on, so the limits and the
report are still measured on footage that is new to it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal

from pydantic import ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from prego_edge import __version__
from prego_edge.core.strict import StrictModel
from prego_edge.errors import PregoError
from prego_edge.system.files import replacing
from prego_export.progress import console, warning
from prego_export.reteaching.layout import Layout
from prego_export.reteaching.material import Material
from prego_export.training.plan import Options, choose_held_out

FILE = Path(".learned", "weights.safetensors")
Fit = Literal["first", "final"]


class Learned(StrictModel):
    settings: dict[str, Any]
    labelled: dict[str, str]
    reviewed: dict[str, str]
    held_out: tuple[str, ...]
    steps: tuple[str, ...]
    mirrored: tuple[str, ...]
    motion_updates: dict[Fit, int]
    layouts: dict[str, Layout]  # by procedure


class Memory:
    """`earlier` is None where teaching starts anew."""

    def __init__(self, bundle: Path, material: Material, options: Options) -> None:
        self._file, self.material, self._settings = bundle / FILE, material, _settings(options)
        self.layouts: dict[str, Layout] = {}
        self._kept: dict[str, Tensor] = {}
        self.earlier, self._weights = (None, {}) if options.fresh else _read(self._file)
        if self.earlier and (reason := self._obstacle(self.earlier)):
            console.print(f"Teaching anew, since {reason}.")
            self.earlier, self._weights = None, {}
        elif self.earlier:
            console.print("Going on from the last teaching. --fresh would start anew.")

    @property
    def held_out(self) -> set[int]:
        if not self.earlier:
            return choose_held_out([each.run for each in self.material.runs])
        return {
            number for number, each in enumerate(self.material.run_prints) if each in self.earlier.held_out
        }

    def recall(self, fit: Fit, name: str) -> dict[str, Tensor]:
        prefix = f"{fit}\n{name}\n"
        return {
            key.removeprefix(prefix): each for key, each in self._weights.items() if key.startswith(prefix)
        }

    def forget(self, name: str) -> None:
        self._weights = {key: each for key, each in self._weights.items() if f"\n{name}\n" not in key}

    def keep(self, fit: Fit, name: str, network: nn.Module) -> None:
        for key, each in network.state_dict().items():
            self._kept[f"{fit}\n{name}\n{key}"] = each.cpu().contiguous().clone()

    def save(self, mirrored: Sequence[str], updates: Mapping[Fit, int]) -> None:
        """The bundle is whole without it, so a failure is no more than a warning."""
        material = self.material
        learned = Learned(
            settings=self._settings,
            labelled=material.labelled,
            reviewed=material.reviewed,
            held_out=tuple(material.run_prints[number] for number in sorted(self.held_out)),
            steps=tuple(material.steps),
            mirrored=tuple(mirrored),
            motion_updates=dict(updates),
            layouts=self.layouts,
        )
        try:
            with replacing(self._file) as draft:
                draft.write_bytes(save(self._kept, {"learned": learned.model_dump_json()}))
            self._file.with_name(".gitignore").write_text("*\n")
        except (OSError, PregoError) as error:
            warning(f"{self._file}: not saved, so the next teaching will take longer: {error}")

    def _obstacle(self, earlier: Learned) -> str | None:
        material, runs = self.material, [each.run for each in self.material.runs]
        if earlier.settings != self._settings:
            return "the options or the version of prego-export have changed"
        # Weights do not forget, and it may have been taken out because it shows a mistake.
        if (
            earlier.labelled.keys() - material.labelled.keys()
            or earlier.reviewed.keys() - material.reviewed.keys()
        ):
            return "a video that was taught is gone"
        if 2 * sum(each in earlier.labelled for each in material.run_prints) <= len(runs):
            return "half of the runs or more are new"
        trained = {
            (run.procedure, step)
            for at, run in enumerate(runs)
            if at not in self.held_out
            for step in run.names
        }
        is_lonely = any((run.procedure, step) not in trained for run in runs for step in run.names)
        if is_lonely or len(choose_held_out(runs)) != len(self.held_out):
            return "other runs must be held out"
        return None


def unit_name(procedure: str) -> str:
    return f"unit {procedure}"


def _settings(options: Options) -> dict[str, Any]:
    training = {name: each for name, each in asdict(options).items() if name not in ("alarm_budget", "fresh")}
    return {"version": __version__, **training}


def _read(file: Path) -> tuple[Learned | None, dict[str, Tensor]]:
    if not file.is_file():
        return None, {}
    try:
        with safe_open(file, "pt") as saved:
            learned = Learned.model_validate_json((saved.metadata() or {}).get("learned", ""))
            return learned, {key: saved.get_tensor(key).clone() for key in saved.keys()}  # noqa: SIM118
    except (OSError, SafetensorError, ValidationError):
        warning(f"{file}: cannot be read, so teaching starts anew")
        return None, {}
