"""Timelines from Label Studio: its JSON and JSON-MIN exports, and a single task or training event."""

import json
import re
from collections import defaultdict
from functools import lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from prego_edge.errors import PregoError
from prego_export.labels.segments import Segment

PROJECT_EXPORT = "project-*.json"
_UPLOAD_PREFIX = re.compile("^[0-9a-f]{8}-")
_RATE = re.compile(r"""framerate\s*=\s*["'](\d+\.?\d*)["']""", re.IGNORECASE)


def read_timeline(path: Path, text: str, video: str, video_rate: float | None) -> list[Segment] | None:
    """The ranges labelled on the video of that name, or None if the file holds no timeline.

    Frames count from 1 and include their end. They are counted at the project's rate where the file
    states it, and otherwise at the video's, which is what Label Studio asks a project to be set to.
    """
    try:
        _tasks(text)
    except json.JSONDecodeError as error:
        raise PregoError(f"{path}:{error.lineno}: not valid JSON: {error.msg}") from None
    except RecursionError:
        raise PregoError(f"{path}: nested too deeply to be a Label Studio export") from None
    if '"timelinelabels"' not in text:
        return None
    try:
        task = _task(path, text, video)
        stated = _RATE.search(task["project"]["label_config"]) if "annotation" in task else None
        rate = float(stated[1]) if stated else video_rate
        if not rate:
            raise PregoError(f"{path}: it counts frames, but neither it nor {video} states a frame rate")
        spans = [(span, value["timelinelabels"]) for value in _values(path, task) for span in value["ranges"]]
        return [
            Segment((span["start"] - 1) / rate, span["end"] / rate, str(step), f"{path}: region {number}")
            for number, (span, steps) in enumerate(spans, 1)
            for step in steps
        ]
    except (KeyError, TypeError, AttributeError) as error:
        raise PregoError(f"{path}: not a whole Label Studio timeline: no usable {error}") from None


def _task(path: Path, text: str, video: str) -> Any:
    tasks = _tasks(text)
    # A project's export leaves out the videos that nobody labelled, so even its only task may be another's.
    if len(tasks) > 1 or path.match(PROJECT_EXPORT):
        tasks = _tasks_by_video(text).get(video.replace(" ", "_"), [])
    if len(tasks) != 1:
        raise PregoError(f"{path}: {len(tasks)} of its tasks are for {video}; there must be exactly one")
    return tasks[0]


# All of a project's videos ask for the same text in turn.
@lru_cache(maxsize=1)
def _tasks(text: str) -> list[Any]:
    document = json.loads(text)
    return document if isinstance(document, list) else [document]


@lru_cache(maxsize=1)
def _tasks_by_video(text: str) -> dict[str, list[Any]]:
    found = defaultdict(list)
    for task in _tasks(text):
        addresses = (value for value in task.get("data", task).values() if isinstance(value, str))
        for name in {name for address in addresses for name in _file_names(address)}:
            found[name].append(task)
    return found


def _file_names(address: str) -> set[str]:
    """An upload is stored under its own name behind a random prefix, with underscores for spaces."""
    last = unquote(address).replace(" ", "_").rpartition("/")[2]
    names = {last, last.rpartition("=")[2]}  # a local file is served as ?d=NAME
    return names | {_UPLOAD_PREFIX.sub("", name) for name in names}


def _values(path: Path, task: Any) -> list[Any]:
    annotations = [task["annotation"]] if "annotation" in task else task.get("annotations")
    if annotations is None:
        values = [value for field in task.values() if isinstance(field, list) for value in field]
    else:
        kept = [annotation for annotation in annotations if not annotation.get("was_cancelled")]
        if len(kept) > 1:
            raise PregoError(f"{path}: the task has {len(kept)} annotations; keep the one that is right")
        values = [region["value"] for annotation in kept for region in annotation["result"]]
    return [value for value in values if isinstance(value, dict) and "timelinelabels" in value]
