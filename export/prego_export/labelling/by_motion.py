"""Proposing the steps that leave no part: a linear classifier, retrained once on its own proposals."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.special import softmax

from prego_export.labelling.decode import IDLE, Stretch, decode
from prego_export.labelling.motions import MotionEncoder
from prego_export.labelling.proposal import ProposedStep
from prego_export.labels import Recording
from prego_export.progress import track

RATES, LONG_STEP = (5.0, 2.5), 6.0  # frames a second, for steps shorter and longer than these seconds
RIDGE = 0.02  # each class of each run weighs 1
OTHER_VIDEOS, OWN_VIDEO = 0.5, 0.3  # the weights of proposals, beside 1 for a person's labels
SHARPNESS, FLOOR = 1.5, 0.02  # of the probabilities
REPEAT = 1.5  # nats a frame, against a step that is found more often than it was labelled
PART_WORK = 1.5  # seconds before a part is on, in which no other step goes on
SURE = 0.5  # a step's mean probability


@dataclass(frozen=True, eq=False)
class _Run:
    features: np.ndarray
    steps: Sequence[Stretch]


def find_motions(
    labelled: Sequence[Recording],
    wanted: Collection[str],
    part_ends: Mapping[Path, Sequence[float]],
    backbone: str,
) -> dict[Path, list[ProposedStep]]:
    """The `wanted` steps in each video of `part_ends`. The first labelled run gives their usual order."""
    names = ["", *dict.fromkeys(name for each in labelled for name in each.run.names)]
    lengths = [(each.end or 0) - (each.start or 0) for each in labelled[0].run.steps if each.step in wanted]
    encoder = MotionEncoder(backbone, rate := RATES[min(lengths) >= LONG_STEP])
    videos = [*(each.video for each in labelled), *part_ends]
    motions = {video: encoder.encode(video) for video in track(videos, "Reading the motions")}
    features = {video: each.features for video, each in motions.items()}
    taught = [_Run(features[each.video], _stretches(each, names, rate)) for each in labelled]
    order = [each for each in taught[0].steps if names[each.label] in wanted]
    known = _sums([(each, 1.0) for each in taught], len(names))

    def read(video: Path, sums: np.ndarray) -> tuple[_Run, np.ndarray]:
        probabilities = _probabilities(features[video] @ _solve(sums), {each.label for each in order})
        for end in part_ends[video]:
            probabilities[max(0, round((end - PART_WORK) * rate)) : round(end * rate)] = np.eye(len(names))[
                IDLE
            ]
        return _Run(features[video], _without_repeats(np.log(probabilities + FLOOR), order)), probabilities

    first = {video: read(video, known)[0] for video in part_ends}
    # Any video has something that is more like one step than another. Of other work, it has little more.
    first = {
        video: run
        for video, run in first.items()
        if part_ends[video] or 2 * len(run.steps) > len(order) or motions[video].is_like(motions[videos[0]])
    }
    proposed: dict[Path, list[ProposedStep]] = {video: [] for video in part_ends}
    every = known + _sums([(each, OTHER_VIDEOS) for each in first.values()], len(names))
    for video, own in first.items():
        run, probabilities = read(video, every + _sums([(own, OWN_VIDEO - OTHER_VIDEOS)], len(names)))
        proposed[video] += _described(run.steps, probabilities, names, rate)
    return proposed


def _stretches(recording: Recording, names: Sequence[str], rate: float) -> list[Stretch]:
    return [
        Stretch(names.index(each.step), round((each.start or 0) * rate), round((each.end or 0) * rate))
        for each in recording.run.steps
    ]


def _sums(runs: Sequence[tuple[_Run, float]], classes: int) -> np.ndarray:
    """The weighted normal equations of ridge regression, side by side, so that runs can be added."""
    total = np.zeros(())
    for run, weight in runs:
        labels = np.full(len(run.features), IDLE)
        for each in run.steps:
            labels[each.first : each.stop] = each.label
        # A sliver between two labels gets no full share.
        weighted = run.features.T * weight / np.bincount(labels).clip(8)[labels]
        total = total + weighted @ np.hstack([run.features, np.eye(classes)[labels]])
    return total


def _solve(sums: np.ndarray) -> np.ndarray:
    width = len(sums)
    return np.linalg.solve(sums[:, :width] + RIDGE * np.eye(width), sums[:, width:])


def _probabilities(scores: np.ndarray, wanted: Collection[int]) -> np.ndarray:
    """Other steps count as idle, and so does a frame that is like no step."""
    scores = SHARPNESS * scores / (scores[:, IDLE + 1 :].std() + 1e-9)
    others = [label for label in range(scores.shape[1]) if label not in wanted]
    idle = scores[:, others].max(axis=1, initial=0)
    scores[:, others] = -np.inf
    scores[:, IDLE] = idle
    return softmax(scores, axis=1)


def _without_repeats(scores: np.ndarray, order: Sequence[Stretch]) -> list[Stretch]:
    """A step that plainly comes again stays. One that is only mistaken for a like step gives way to that."""
    found, allowed = decode(scores, order), Counter(each.label for each in order)
    for each in sorted(found, key=lambda each: -scores[each.first : each.stop, each.label].mean()):
        allowed[each.label] -= 1
        if allowed[each.label] < 0:
            scores[each.first : each.stop, each.label] -= REPEAT
    return decode(scores, order) if min(allowed.values()) < 0 else found


def _described(
    found: Sequence[Stretch], probabilities: np.ndarray, names: Sequence[str], rate: float
) -> Iterator[ProposedStep]:
    for label, first, stop in found:
        shares, doubt = probabilities[first:stop].mean(axis=0), None
        if shares[label] < SURE:
            rival = int(np.argmax(shares * (np.arange(len(names)) != label)))
            doubt = f"It also looks like '{names[rival]}'." if rival != IDLE else "Its motion is faint."
        yield ProposedStep(step=names[label], start=first / rate, end=stop / rate, doubt=doubt)
