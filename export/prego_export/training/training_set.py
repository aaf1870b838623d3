"""What one fit learns from."""

from dataclasses import dataclass

import numpy as np

from prego_export.training.footage import Footage, Stretch
from prego_export.training.mirror import Mirror


@dataclass(frozen=True)
class TrainingSet:
    footage: Footage
    held_out: set[int]
    updates: int
    mirror: Mirror
    random: np.random.Generator
    pace: float = 1.0  # the share of the usual learning rate, for weights that are nearly right

    @property
    def stretches(self) -> list[Stretch]:
        return [each for each in self.footage.stretches if each.run not in self.held_out]

    @property
    def glances(self) -> list[Stretch]:
        return [each for each in self.footage.glances if each.run not in self.held_out]
