"""Proposals for the videos of one product: by parts where the steps leave any, and else by motion."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from prego_export.labelling.assemble import assemble
from prego_export.labelling.by_parts import LabelledUnit, PartsFound, study_unit
from prego_export.labelling.proposal import Proposal, ProposedStep
from prego_export.labelling.rests import calm_after
from prego_export.labels import Recording
from prego_export.progress import track

MOST_THREADS = 4  # each holds the unit's pictures from a whole video
MOST_LABELLED = 3  # runs that motions are learned from


def propose(
    labelled: Sequence[Recording], durations: Mapping[Path, float], backbone: str
) -> dict[Path, Proposal]:
    """For each video of `durations`. The unit is learned from the labelled run with the most steps."""
    fullest = sorted(labelled, key=lambda each: (-len({*each.run.names}), not any(each.boxes)))
    taught = fullest[0].run
    (unit,) = (study_unit(each) for each in track(fullest[:1], "Studying the labelled run"))
    parts = _find_parts(unit, [*durations]) if unit else dict.fromkeys(durations, PartsFound((), ()))
    traced = Counter(taught.names[trace.row] for trace in unit.traces) if unit else Counter()
    motions: dict[Path, list[ProposedStep]] = {}
    if parts and (wanted := {*taught.names} - {*traced}):
        from prego_export.labelling.by_motion import find_motions  # only this needs torch

        ends = {video: [each.end for each in found.steps] for video, found in parts.items()}
        motions = find_motions(fullest[:MOST_LABELLED], wanted, ends, backbone)

    def proposal(video: Path) -> Proposal:
        if not (found := parts.get(video)):
            return Proposal(
                missing=tuple(taught.names), doubts=("The unit was not found in it, or no part goes on.",)
            )
        steps, share = [*found.steps, *motions.get(video, ())], unit.pause_share if unit else 0
        return assemble(steps, taught, durations[video], lambda at: share * calm_after(found.rests, at))

    return {video: proposal(video) for video in durations}


def _find_parts(unit: LabelledUnit, videos: Sequence[Path]) -> dict[Path, PartsFound]:
    pool = ThreadPoolExecutor(min(MOST_THREADS, os.cpu_count() or 1))
    try:
        futures = {video: pool.submit(unit.find, video) for video in videos}
        found = {video: futures[video].result() for video in track(videos, "Looking for the parts")}
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    return {video: each for video, each in found.items() if each}
