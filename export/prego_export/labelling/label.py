"""A folder's proposals, from its labelled runs to the files and the table that a person reviews."""

import math
from collections.abc import Sequence
from pathlib import Path

from prego_edge.core.wording import counted, printable
from prego_edge.errors import PregoError
from prego_edge.system.files import name_as_text, replacing, scratch_beside
from prego_edge.vision.video import video_duration
from prego_export.labelling.proposal import Proposal, proposal_file
from prego_export.labelling.propose import propose
from prego_export.labels import Recording
from prego_export.labels.folder import SUPPORTED, has_labels, read_partly_labelled
from prego_export.labels.pairing import Pairing
from prego_export.progress import warning

MAX_MINUTES = 30  # of one video: the unit's pictures from all of it are held in memory


def label_folder(folder: Path, backbone: str, *, accept: bool) -> None:
    labelled, videos = read_partly_labelled(folder)
    if not videos:
        print(f"Every video in {printable(name_as_text(str(folder)))} has labels already.")
        return
    products: dict[tuple[Recording, ...], dict[Path, float]] = {}
    for video in videos:
        products.setdefault(_examples_for(video, labelled, folder), {})[video] = _duration(video)
        with scratch_beside(video):  # a read-only folder should not wait for the work
            pass
    for each in labelled:
        _duration(each.video)
    saved, lacking = [], 0
    for examples, durations in products.items():
        for video, proposal in propose(examples, durations, backbone).items():
            saved.append(_save(video, proposal, accept))
            lacking += saved[-1] and bool(proposal.missing)
            _show(video.relative_to(folder), proposal)
    if accept:
        print(f"Saved {counted(sum(saved), 'label file')}. Check the rows with a doubt, then teach.")
        if lacking:
            print(f"{lacking} of them name a step under not_found. Teaching leaves out a run that lacks one.")
    else:
        print(f"Saved {counted(sum(saved), 'proposal')} as NAME.proposed.json. --accept makes label files.")


def _examples_for(video: Path, labelled: Sequence[Recording], folder: Path) -> tuple[Recording, ...]:
    """The labelled runs of the same variant, or else of the same procedure."""
    product = folder.joinpath(*video.relative_to(folder).parts[:-1][:1])
    same = [each for each in labelled if each.video.parent == video.parent]
    if not (examples := same or [each for each in labelled if product in each.video.parents]):
        raise PregoError(f"{product}: no video in it has labels, so label one first; {SUPPORTED}")
    return tuple(examples)


def _duration(video: Path) -> float:
    if (duration := video_duration(video)) > 60 * MAX_MINUTES:
        minutes = math.ceil(duration / 60)
        raise PregoError(f"{video}: it lasts {minutes} minutes, and the limit is {MAX_MINUTES}")
    return duration


def _save(video: Path, proposal: Proposal, accept: bool) -> bool:
    if has_labels(video, Pairing([video])):
        warning(f"{video}: it has been labelled in the meantime, and those labels stay")
        return False
    if accept and proposal.steps:
        with replacing(video.with_suffix(".csv")) as draft:
            # With the mark, Excel reads the steps' names as UTF-8.
            draft.write_text(text := proposal.as_csv(), encoding="utf-8" if text.isascii() else "utf-8-sig")
        proposal_file(video).unlink(missing_ok=True)
        return True
    with replacing(proposal_file(video)) as draft:
        draft.write_text(proposal.model_dump_json(indent=2), encoding="utf-8")
    return not accept


def _show(name: Path, proposal: Proposal) -> None:
    width = max((len(each.step) for each in proposal.steps), default=0)
    lines = [name_as_text(str(name))]
    for each in proposal.steps:
        doubt = f"  ? {each.doubt}" if each.doubt else ""
        lines.append(f"{each.start:9.1f} {each.end:7.1f}  {each.step:{width}}{doubt}".rstrip())
    lines += [f"  ? {remark}" for remark in proposal.remarks]
    print(*map(printable, lines), sep="\n", end="\n\n")
