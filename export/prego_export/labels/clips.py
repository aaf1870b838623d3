"""What a folder holds besides whole runs: clips of one step, and alarms that have been reviewed."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from prego_edge.core.events import MistakeEvent
from prego_edge.core.strict import StrictModel, first_problem
from prego_edge.errors import PregoError
from prego_edge.system.files import MIB, name_as_text, read_text
from prego_edge.vision.video import VIDEO_SUFFIXES, video_duration
from prego_export.labels.folder import ALARMS, STEP_CLIPS, Recording, files_under, read_runs
from prego_export.labels.pairing import Pairing
from prego_export.progress import warning

__all__ = ["ALARMS", "STEP_CLIPS", "Review", "ReviewedAlarm", "read_alarms", "read_step_clips"]

MAX_ALARM_SECONDS = 30.0


class Review(StrictModel):
    """NAME.json, beside the clip that a station sent."""

    mark: Literal["real", "false"]  # real: the unit had a mistake
    done: tuple[str, ...] = ()  # the cycle's steps before the alarm
    mistake: MistakeEvent


@dataclass(frozen=True)
class ReviewedAlarm:
    video: Path
    duration: float
    review: Review

    @property
    def name(self) -> str:
        return name_as_text(self.video.stem)


def read_step_clips(
    folder: Path, runs: list[Recording], feature_rate: float | None = None
) -> list[Recording]:
    """Each belongs to the procedure in whose folder it lies."""
    procedures = {each.run.procedure for each in runs}
    files, clips = files_under(folder, STEP_CLIPS, (".npy",) if feature_rate else VIDEO_SUFFIXES), []
    for clip in read_runs(folder, files, feature_rate, warning):
        procedure = None if procedures == {None} else clip.run.procedure
        if procedure not in procedures:
            raise PregoError(f"{clip.video}: of which procedure is it? Move it to PROCEDURE/{STEP_CLIPS}/")
        if len(names := dict.fromkeys(clip.run.names)) > 1:
            raise PregoError(f"{clip.video}: a clip shows one step, and this has {', '.join(names)}")
        clips.append(replace(clip, run=replace(clip.run, procedure=procedure, variant=None), is_clip=True))
    return clips


def read_alarms(folder: Path) -> list[ReviewedAlarm]:
    videos = files_under(folder, ALARMS, VIDEO_SUFFIXES)
    pairing = Pairing(videos)
    return [_read_alarm(video, pairing.label_file(video, (".json",))) for video in videos]


def _read_alarm(video: Path, file: Path | None) -> ReviewedAlarm:
    if not file:
        raise PregoError(f"{video}: its review {video.stem}.json is missing")
    try:
        review = Review.model_validate_json(read_text(file, MIB))
    except ValidationError as error:
        raise PregoError(f"{file}: {first_problem(error)[1]}") from None
    if (duration := video_duration(video)) > MAX_ALARM_SECONDS:
        raise PregoError(
            f"{video}: it lasts {duration:.0f} s, and an alarm's clip {MAX_ALARM_SECONDS:.0f} s at most; "
            "put a whole correct build among the runs, and label it"
        )
    return ReviewedAlarm(video, duration, review)
