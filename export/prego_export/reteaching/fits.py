"""The two fits of each network: in full, or briefly where an earlier teaching has left its weights."""

from collections.abc import Collection

import numpy as np
import torch
from torch import nn

from prego_export.labels import Recording
from prego_export.networks.recognizer import Network
from prego_export.parts.unit import Efforts, TaughtUnit
from prego_export.progress import console
from prego_export.reteaching.carry import Weights, carry_motion, carry_reader
from prego_export.reteaching.memory import Fit, Memory, unit_name
from prego_export.training.backbone import fit_backbone
from prego_export.training.footage import Footage
from prego_export.training.head import fit_head
from prego_export.training.loop import repeatable_device
from prego_export.training.mirror import Mirror
from prego_export.training.training_set import TrainingSet

AGAIN: dict[Fit, float] = {"first": 0.03, "final": 0.1}  # shares of the usual updates
FOR_KNOWN_LOOKS = 0.6  # of those, where no false alarm and no run is new
FOR_NEW_PLACES = 4.0  # times as many again, were all places new
LEAST_AGAIN = 20  # updates of the motion
PACE = 0.3  # of the usual learning rates


class MotionFits:
    def __init__(
        self, network: Network, footage: Footage, usual: int, memory: Memory, random: np.random.Generator
    ) -> None:
        self._network, self._footage, self._usual, self._memory, self._random = (
            network,
            footage,
            usual,
            memory,
            random,
        )
        earlier, steps = memory.earlier, footage.spec.steps
        self._is_changed = not earlier or earlier.labelled != memory.material.labelled
        self._mirror = Mirror(
            {0, *(at for at, step in enumerate(steps, 1) if step in earlier.mirrored)} if earlier else None
        )
        self.updates: dict[Fit, int] = {}  # that each fit has had in all, not counting brief ones

    @property
    def mirrored(self) -> list[str]:
        return [step for label, step in enumerate(self._footage.spec.steps, 1) if label in self._mirror.safe]

    def fit(self, fit: Fit, held_out: set[int], updates: int, *, is_needed: bool = True) -> TrainingSet:
        """Until it has had that many updates, and briefly after a change, where it is needed."""
        done, brief = self.updates.get("first", 0), 0
        if (earlier := self._memory.earlier) and (weights := self._memory.recall(fit, "motion")):
            carry_motion(self._network, weights, earlier.steps, self._footage.spec.steps)
            done = earlier.motion_updates[fit]
            updates = updates if is_needed else done
        if earlier and self._is_changed and is_needed:
            brief = max(LEAST_AGAIN, round(AGAIN[fit] * self._usual))
        count, pace = max(updates - done, brief), 1.0 if updates - done > brief else PACE
        training = TrainingSet(self._footage, held_out, count, self._mirror, self._random, pace)
        if count:
            _fit(self._network, training)
        self.updates[fit] = max(done, updates)
        self._memory.keep(fit, "motion", self._network.eval())
        return training


def fit_unit(
    unit: TaughtUnit,
    fit: Fit,
    held_out: Collection[Recording],
    share: float,
    effort: float,
    memory: Memory,
    random: np.random.Generator,
) -> None:
    """`share` is this fit's part of the usual updates, if it starts anew."""
    name, networks = (
        unit_name(unit.spec.procedure),
        nn.ModuleDict({"finder": unit.finder, "reader": unit.reader}),
    )
    if (earlier := memory.earlier) and (weights := memory.recall(fit, name)):
        unit.finder.load_state_dict(_within(weights, "finder."))
        new = carry_reader(unit.reader, _within(weights, "reader."))
        material = memory.material
        is_changed = new or (earlier.labelled, earlier.reviewed) != (material.labelled, material.reviewed)
        new_videos = {*material.labelled, *material.reviewed} - {*earlier.labelled, *earlier.reviewed}
        brief = effort * AGAIN["first" if held_out else "final"] if is_changed else 0
        brief *= FOR_KNOWN_LOOKS if new_videos.isdisjoint([*material.run_prints, *material.reviewed]) else 1
        # Corrected labels tell the finder nothing.
        unit.fit(
            held_out, Efforts(brief if new_videos else 0, brief * (1 + FOR_NEW_PLACES * new)), random, PACE
        )
    else:
        unit.fit(held_out, Efforts(effort * share, effort * share), random)
    memory.keep(fit, name, networks)


def _within(weights: Weights, prefix: str) -> Weights:
    return {name.removeprefix(prefix): each for name, each in weights.items() if name.startswith(prefix)}


def _fit(network: Network, training: TrainingSet) -> None:
    device, runs = repeatable_device(), len(training.footage.recordings)
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else "CPU"
    used = runs - len(training.held_out)
    console.print(f"Fitting to {used} of {runs} runs, in {training.updates:,} updates on the {name}.")
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    fit_backbone(network, training)
    fit_head(network, training)
