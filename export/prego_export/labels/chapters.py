"""One build in several files. A GoPro starts a new chapter every few minutes: GX010004, GX020004."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import av

from prego_edge.core.runs import Run, RunStep
from prego_edge.errors import PregoError
from prego_edge.vision.features import holds_features
from prego_edge.vision.timeline import open_video
from prego_export.labels.builds import builds
from prego_export.labels.folder import Recording

AT_THE_CUT = 0.3  # seconds: a step that is labelled this close to it on both sides goes on across it


def join_runs(runs: Sequence[Run]) -> list[Run]:
    """A step list does not say how long a chapter was, so it ends with its last step."""
    chapters = ([runs[index] for index in build] for build in builds(runs))
    return [_joined(each, [run.steps[-1].end or 0.0 for run in each])[0] for each in chapters]


def join_recordings(recordings: Sequence[Recording], scratch: Path) -> list[Recording]:
    """The joined videos are written to `scratch`, without encoding them again."""
    joined = []
    for number, build in enumerate(builds([each.run for each in recordings])):
        first, *rest = chapters = [recordings[index] for index in build]
        if not rest or holds_features(first.video):
            joined += chapters
            continue
        durations, video = [each.duration for each in chapters], scratch / str(number) / first.video.name
        run, kept = _joined([each.run for each in chapters], durations)
        boxes = [box for each in chapters for box in each.boxes]
        parts = [box for each in chapters for box in each.parts]
        _concatenate(chapters, video)
        marked = (tuple(each[index] for index in kept) for each in (boxes, parts))
        own_boxes, own_parts = marked
        joined.append(Recording(video, sum(durations), run, own_boxes, own_parts))
    return joined


def _joined(chapters: Sequence[Run], durations: Sequence[float]) -> tuple[Run, list[int]]:
    """The whole run, and for each of its steps the position of the label that it ends with."""
    steps: dict[int, RunStep] = {}
    offset, position = 0.0, 0
    for run, duration in zip(chapters, durations, strict=True):
        for number, step in enumerate(run.steps):
            start, end = (None if time is None else time + offset for time in (step.start, step.end))
            last = steps.get(position - 1) if number == 0 and start is not None else None
            if last and last.step == step.step and (start or 0) - (last.end or 0) <= 2 * AT_THE_CUT:
                start = steps.pop(position - 1).start
            steps[position] = replace(step, start=start, end=end)
            position += 1
        offset += duration
    return replace(chapters[0], steps=tuple(steps.values())), list(steps)


def _concatenate(chapters: Sequence[Recording], target: Path) -> None:
    target.parent.mkdir()
    with av.open(str(target), "w") as output:
        with open_video(chapters[0].video) as (_, first):
            track, encoding = output.add_stream_from_template(first), _encoding(first)
        offset = 0.0
        for chapter in chapters:
            with open_video(chapter.video) as (container, stream):
                if _encoding(stream) != encoding:
                    raise PregoError(
                        f"{chapter.video}: by its name it continues {chapters[0].video.name}, but it is "
                        "encoded otherwise; rename it if it is a run of its own"
                    )
                shift = round(offset / (stream.time_base or 1)) - (stream.start_time or 0)
                for packet in container.demux(stream):
                    if packet.pts is not None and packet.dts is not None:
                        packet.pts, packet.dts, packet.stream = packet.pts + shift, packet.dts + shift, track
                        output.mux(packet)
            offset += chapter.duration


def _encoding(stream: av.VideoStream) -> tuple[object, ...]:
    context = stream.codec_context
    return context.name, context.width, context.height, context.extradata
