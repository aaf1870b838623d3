"""Running exported files beside PyTorch on real inputs, until it is plain whether they agree."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from prego_edge.vision.inference.backend import Outputs, Session, relative_error, run_sequence
from prego_export.networks.threads import worker_threads
from prego_export.progress import track

STRETCH = 25  # frames
MAX_ACCURACY_LOSS = 0.01
SAME = 0.01  # a relative error that is only rounding

Decide = Callable[[Outputs], np.ndarray]  # the decisions for each frame


class Extent(NamedTuple):
    least: int  # frames
    most: int


THOROUGHLY = Extent(2000, 2000)  # a network from elsewhere may have a state that drifts
UNTIL_SURE = Extent(100, 2000)
BRIEFLY = Extent(25, 100)


@dataclass(frozen=True)
class Samples:
    """Real inputs in the order of time: uint8 frames [H, W, 3] in BGR, or rows of features."""

    inputs: Sequence[np.ndarray] | np.ndarray
    labels: Sequence[int] | np.ndarray | None = None  # each input's true class

    def take(self, places: np.ndarray) -> np.ndarray:
        inputs = np.stack([self.inputs[place] for place in places])
        return inputs if inputs.dtype == np.uint8 else inputs.astype(np.float32)

    def spread(self, count: int) -> np.ndarray:
        return self.take(((np.arange(count) + 0.5) * len(self.inputs) / count).astype(int))


@dataclass(frozen=True)
class Comparison:
    places: np.ndarray  # of the frames, among the samples
    found: Outputs
    expected: Outputs

    def is_settled(self, decide: Decide) -> bool:
        """So few frames disagree that, with 95% confidence, the loss is within its limit."""
        frames = len(self.places)
        differing = frames * np.mean(decide(self.found) != decide(self.expected))
        is_same = not differing and relative_error(self.found, self.expected) < SAME
        return is_same or differing + math.sqrt(differing) + 3 <= MAX_ACCURACY_LOSS * frames


def compare(
    pytorch: Session, sessions: Sequence[Session], samples: Samples, decide: Decide, extent: Extent
) -> list[Comparison]:
    """No session's state is reset between the stretches."""
    stretches, running = spread_stretches(len(samples.inputs), extent.most), list(sessions)
    answers: dict[Session, list[Outputs]] = {session: [] for session in (pytorch, *sessions)}

    def so_far(session: Session) -> Comparison:
        count = len(answers[session])
        return Comparison(
            stretches[:count].ravel(), _joined(answers[session]), _joined(answers[pytorch][:count])
        )

    for session in answers:
        session.reset()
    with worker_threads(len(answers)) as pool:
        for count, places in enumerate(track(stretches, "Comparing ONNX with PyTorch"), start=1):
            inputs = samples.take(places)
            for session, outputs in [
                (each, pool.submit(run_sequence, each, inputs)) for each in (pytorch, *running)
            ]:
                answers[session].append(outputs.result())
            if count * STRETCH >= extent.least:
                running = [each for each in running if not so_far(each).is_settled(decide)]
            if not running:
                break
    return list(map(so_far, sessions))


def spread_stretches(available: int, wanted: int) -> np.ndarray:
    """Rows of consecutive places. However few are taken, they are spread over the samples.

    Too few samples are played again.
    """
    count = math.ceil(wanted / STRETCH)
    order = np.argsort(np.arange(count) * (math.sqrt(5) - 1) / 2 % 1)
    return (order[:, None] * max(STRETCH, available // count) + np.arange(STRETCH)) % available


def _joined(parts: Sequence[Outputs]) -> Outputs:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
