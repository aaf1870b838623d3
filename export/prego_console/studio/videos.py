"""A product's videos, each with its marks: those of its label file, or else those that were proposed."""

import csv
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from prego_console.studio.previews import preview_file
from prego_console.studio.product import Product, fingerprint, version_of
from prego_edge.core.names import bare_name
from prego_edge.core.runs import Run, RunStep
from prego_edge.core.strict import first_problem
from prego_edge.errors import PregoError
from prego_edge.system.files import replacing
from prego_edge.vision.video import video_duration
from prego_export.labelling.proposal import Proposal, ProposedStep, proposal_file
from prego_export.labels.boxes import PART_SIDES
from prego_export.labels.checks import tidy
from prego_export.labels.folder import has_labels, read_labels
from prego_export.labels.pairing import Pairing
from prego_export.labels.segments import Box, Segment

NO_BOX = ("",) * 4


class Mark(ProposedStep):
    part: tuple[float, float, float, float] | None = None  # a box that corrects the step's place


@dataclass(frozen=True)
class Video:
    path: Path
    name: str
    state: Literal["bare", "proposed", "marked", "faulty"] = "bare"
    duration: float = 0
    marks: Sequence[Mark] = ()
    doubts: Sequence[str] = ()  # about the whole video; or what is faulty
    version: str = ""  # of its label file, as it was when the marks were read

    @property
    def doubt_count(self) -> int:
        return len(self.doubts) + sum(bool(mark.doubt) for mark in self.marks)

    @cached_property
    def counts(self) -> Counter[str]:
        return Counter(mark.step for mark in self.marks)

    @cached_property
    def run(self) -> Run:
        return Run(self.path.stem, tuple(RunStep(mark.step, mark.start, mark.end) for mark in self.marks))


def read_videos(product: Product, subfolder: str = "") -> list[Video]:
    files = product.videos(subfolder)
    pairing = Pairing(files)
    return [read_video(product, file, pairing) for file in files]


def read_video(product: Product, file: Path, pairing: Pairing | None = None) -> Video:
    video, pairing = Video(file, product.name_of(file)), pairing or Pairing([file])
    try:
        video = replace(video, duration=_duration(file, fingerprint(file)))
        if has_labels(file, pairing) and (labels := pairing.label_file(file) or pairing.project_export(file)):
            video = replace(video, version=version_of(labels))
            return _labelled(video, labels)
    except PregoError as error:
        return replace(video, state="faulty", doubts=[product.in_words(str(error))])
    try:
        proposal = Proposal.model_validate_json(proposal_file(file).read_bytes())
    except OSError:
        return video
    except ValidationError as error:
        return replace(video, doubts=[f"Its proposal cannot be read: {first_problem(error)[1]}."])
    missing = [f"“{step}” was not found." for step in proposal.missing]
    marks = [Mark(**dict(each)) for each in proposal.steps]
    return replace(video, state="proposed", marks=marks, doubts=[*missing, *proposal.doubts])


def save_marks(product: Product, video: Video, marks: Sequence[Mark]) -> None:
    """As NAME.csv. The file that it replaces may have had other columns, and is set aside."""
    segments = [
        Segment(each.start, each.end, each.step, f"“{each.step}”", _box(each.box), part=_box(each.part))
        for each in marks
    ]
    if not (marks := _tidied(segments, video)):
        raise PregoError("Mark one step at least, or remove the video.")
    earlier = Pairing([video.path]).label_files(video.path, [".csv"])
    with replacing(earlier[0] if earlier else video.path.with_suffix(".csv")) as draft:
        with draft.open("w", encoding="utf-8", newline="") as file:
            table = csv.writer(file, lineterminator="\n")
            table.writerow(["start", "end", "step", *Box._fields, *PART_SIDES])
            table.writerows(
                [each.start, each.end, each.step, *(each.box or NO_BOX), *(each.part or NO_BOX)]
                for each in marks
            )
        read_labels(draft, video.path, video.duration)
        product.set_aside(earlier[:1], keep=True)
    proposal_file(video.path).unlink(missing_ok=True)


def respell(product: Product, video: Video, steps: Sequence[str]) -> None:
    """`Fit base` in the list of steps and `fit_base` in a label file would otherwise be two steps."""
    usual = {bare_name(step): step for step in reversed(steps)}
    marks = [
        each.model_copy(update={"step": usual.get(bare_name(each.step), each.step)}) for each in video.marks
    ]
    if video.state == "marked" and marks != video.marks:
        save_marks(product, video, marks)


def remove_video(product: Product, video: Path) -> None:
    preview_file(video).unlink(missing_ok=True)
    proposal_file(video).unlink(missing_ok=True)
    product.set_aside([*Pairing([video]).label_files(video), video])


@lru_cache(1024)
def _labelled(video: Video, labels: Path) -> Video:
    if not (marks := _tidied(rows := read_labels(labels, video.path, video.duration), video)):
        raise PregoError(f"{labels.name} marks no step.")
    lacking = [f"Not found: {row.not_found}." for row in rows if row.not_found]
    return replace(video, state="proposed" if lacking else "marked", marks=marks, doubts=lacking)


def _tidied(segments: Sequence[Segment], video: Video) -> list[Mark]:
    return [
        Mark(step=each.step, start=round(each.start, 3), end=round(each.end, 3), box=each.box, part=each.part)
        for each in tidy(segments, video.duration)
    ]


def _box(shares: Sequence[float] | None) -> Box | None:
    return Box(*(round(share, 4) for share in shares)) if shares else None


@lru_cache(4096)
def _duration(video: Path, fingerprint: str) -> float:
    """It takes reading the whole file."""
    return video_duration(video)
