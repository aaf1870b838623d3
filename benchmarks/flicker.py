"""The segmenter against a causal 200-frame vote, on a real recognizer's flicker (Epic-tent-O, MiniROAD).

Each run's hold times are fitted on the other runs, as `teach` fits them.
"""

import json
from collections import Counter
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np

from benchmarks.harness import data_folder
from prego_edge.core.segmenter import Segmenter
from prego_export.training.holds import SHORT, Recognized, fit_holds, lengths_at

RATE = 30
VOTE_FRAMES = 200


@dataclass(frozen=True)
class Score:
    edit: float
    segments: int
    accuracy: float
    found: float  # the share of true steps that were shown while they lasted
    median_delay: float
    mean_delay: float  # a step that is never shown counts with its whole length


def compare(path: Path) -> dict[str, Score]:
    rows = [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]
    steps = sorted({step for row in rows for key in ("true", "recognized") for step, _ in row[key]})
    true, raw = (
        [np.concatenate([np.full(n, steps.index(step) + 1) for step, n in row[key]]) for row in rows]
        for key in ("true", "recognized")
    )
    shares = [np.eye(len(steps) + 1)[labels] for labels in raw]
    recognized = [
        [Recognized(label, run_shares[start:end]) for label, start, end in segments(labels)]
        for labels, run_shares in zip(true, shares, strict=True)
    ]
    segmented = [
        _segment(
            shares[run], steps, [each for other in recognized[:run] + recognized[run + 1 :] for each in other]
        )
        for run in range(len(rows))
    ]
    methods = {"raw frames": raw, "200-frame vote": list(map(_vote, raw)), "segmenter": segmented}
    return {name: _score(true, shown) for name, shown in methods.items()}


def segments(labels: np.ndarray) -> list[tuple[int, int, int]]:
    starts = np.flatnonzero(np.diff(labels, prepend=-1)).tolist()
    return [
        (labels[start], start, end) for start, end in zip(starts, [*starts[1:], len(labels)], strict=True)
    ]


def edit_score(true: np.ndarray, shown: np.ndarray) -> float:
    """100 less the edit distance between the two lists of steps, in percent of the longer one."""
    ours, theirs = ([label for label, _ in groupby(labels) if label] for labels in (shown, true))
    row = list(range(len(theirs) + 1))
    for done, label in enumerate(ours, start=1):
        above, row = row, [done]
        for place, other in enumerate(theirs):
            row.append(min(row[-1] + 1, above[place + 1] + 1, above[place] + (label != other)))
    return 100 * (1 - row[-1] / max(len(ours), len(theirs)))


def _segment(shares: np.ndarray, steps: list[str], recognized: list[Recognized]) -> np.ndarray:
    seconds = [len(each.shares) / RATE for each in recognized]
    short = lengths_at(SHORT, [each.label for each in recognized], seconds, len(steps) + 1)
    segmenter = Segmenter(steps, RATE, fit_holds(recognized, short, RATE))
    classes = {step: index for index, step in enumerate([None, *steps])}
    shown = []
    for index, frame in enumerate(shares):
        segmenter.see(frame, index / RATE)
        shown.append(classes[segmenter.showing])
    return np.array(shown)


def _vote(labels: np.ndarray) -> np.ndarray:
    """The commonest label of the last 200 frames. A tie changes nothing."""
    counts: Counter[int] = Counter()
    shown = [labels[0]]
    for index, label in enumerate(labels):
        counts[label] += 1
        if index >= VOTE_FRAMES:
            counts[labels[index - VOTE_FRAMES]] -= 1
        shown.append(max([shown[-1], *counts], key=counts.__getitem__))
    return np.array(shown[1:])


def _score(true: list[np.ndarray], shown: list[np.ndarray]) -> Score:
    pairs = list(zip(true, shown, strict=True))
    hits = [ours[start:end] == label for theirs, ours in pairs for label, start, end in segments(theirs)]
    delays = [(hit.argmax() if hit.any() else len(hit)) / RATE for hit in hits]
    return Score(
        edit=float(np.mean([edit_score(*pair) for pair in pairs])),
        segments=sum(len(segments(labels[labels > 0])) for labels in shown),
        accuracy=float(np.concatenate(hits).mean()),
        found=float(np.mean([hit.any() for hit in hits])),
        median_delay=float(np.median([hit.argmax() / RATE for hit in hits if hit.any()])),
        mean_delay=float(np.mean(delays)),
    )


def main() -> None:
    scores = compare(data_folder("epic-tent-o") / "frames_miniroad.jsonl")
    print("| | Edit score | Segments | Frames right | Steps found | Median delay | Mean delay |")
    print("|---|---|---|---|---|---|---|")
    for name, score in scores.items():
        print(
            f"| {name} | {score.edit:.1f} | {score.segments} | {score.accuracy:.1%} | {score.found:.0%} "
            f"| {score.median_delay:.2f} s | {score.mean_delay:.2f} s |"
        )


if __name__ == "__main__":
    main()
