"""Proposals for the videos of one product: by parts where the steps leave any, and else by motion."""

import os
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from prego_edge.core.runs import Run, RunStep
from prego_edge.system.files import name_as_text
from prego_export.labelling.assemble import assemble
from prego_export.labelling.by_parts import LabelledUnit, PartsFound, study_unit
from prego_export.labelling.proposal import Proposal, ProposedStep
from prego_export.labelling.rests import calm_after
from prego_export.labels import Box, Recording
from prego_export.progress import track

MOST_THREADS = 4  # each holds the unit's pictures from a whole video
MOST_LABELLED = 3  # runs that motions are learned from


def propose(
    labelled: Sequence[Recording], durations: Mapping[Path, float], backbone: str
) -> dict[Path, Proposal]:
    """For each video of `durations`. The unit is learned from the labelled run with the most steps."""
    fullest = sorted(labelled, key=lambda each: (-len({*each.run.names}), not any(each.boxes)))
    unit = _study(fullest[0])
    proposals = _propose(fullest, unit, durations, backbone)
    # A step that is left out would be taught as optional, so another run's look at it is worth the time.
    lacking = {
        video: durations[video] for video, each in proposals.items() if unit and unit.steps & {*each.missing}
    }
    whole = [
        _as_labelled(video, durations[video], each) for video, each in proposals.items() if _is_sure(each)
    ]
    if lacking and (others := fullest[1:] or whole) and (unit := _study(others[0])):
        for video, second in _propose(others, unit, lacking, backbone).items():
            if len(second.steps) > len(proposals[video].steps):
                proposals[video] = second
    return proposals


def _study(recording: Recording) -> LabelledUnit | None:
    (unit,) = map(study_unit, track([recording], f"Studying {name_as_text(recording.video.name)}", 1))
    return unit


def _is_sure(proposal: Proposal) -> bool:
    return not (proposal.missing or proposal.doubts or any(each.doubt for each in proposal.steps))


def _as_labelled(video: Path, duration: float, proposal: Proposal) -> Recording:
    run = Run(video.stem, tuple(RunStep(each.step, each.start, each.end) for each in proposal.steps))
    return Recording(video, duration, run, tuple(each.box and Box(*each.box) for each in proposal.steps))


def _propose(
    labelled: Sequence[Recording], unit: LabelledUnit | None, durations: Mapping[Path, float], backbone: str
) -> dict[Path, Proposal]:
    taught = labelled[0].run
    parts = _find_parts(unit, [*durations]) if unit else dict.fromkeys(durations, PartsFound((), ()))
    motions: dict[Path, list[ProposedStep]] = {}
    if parts and (wanted := {*taught.names} - (unit.steps if unit else set())):
        from prego_export.labelling.by_motion import find_motions  # only this needs torch

        ends = {video: [each.end for each in found.steps] for video, found in parts.items()}
        motions = find_motions(labelled[:MOST_LABELLED], wanted, ends, backbone)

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
