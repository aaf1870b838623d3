"""Timelines from Label Studio: its JSON and JSON-MIN exports, and a single task or training event.

Label Studio counts frames from 1, end included, at the project's `frameRate` and not the video's.
Its exports do not say what that was.
"""

import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from prego_edge.errors import PregoError
from prego_edge.system.files import MIB, read_text
from prego_export.labels.segments import Segment

PROJECT_EXPORT = "project-*.json"
LABEL_CONFIG = "label-config.xml"
DEFAULT_RATE = 24.0
USUAL_RATES = (DEFAULT_RATE, 25.0, 30.0)
RATE_SLACK = 0.02  # 29.97 counts as 30
STATE_THE_RATE = (
    f"copy the project's labeling config (Settings, Labeling Interface, Code) into {LABEL_CONFIG} "
    "beside the export"
)
_UPLOAD_PREFIX = re.compile("^[0-9a-f]{8}-")
_RATE = re.compile(r"""framerate\s*=\s*["'](.*?)["']""", re.IGNORECASE)


def read_timeline(path: Path, text: str, video: str, video_rate: float | None) -> list[Segment] | None:
    """The ranges labelled on the video of that name, or None if the file holds no timeline."""
    try:
        _tasks(text)
    except json.JSONDecodeError as error:
        raise PregoError(f"{path}:{error.lineno}: not valid JSON: {error.msg}") from None
    except (RecursionError, ValueError):
        raise PregoError(f"{path}: nested too deeply, or with numbers too long, for Label Studio") from None
    if '"timelinelabels"' not in text:
        return None
    try:
        task = _task(path, text, video)
        stated = _stated_rate(path, task)
        if not (rate := stated or video_rate):
            raise PregoError(f"{path}: it counts frames, but {video} has no frame rate; {STATE_THE_RATE}")
        place = f"{path}: task {task['id']}" if "id" in task else f"{path}: {video}"
        values = _values(f"{place}, for {video}", task)
        spans = [
            (span, step) for each in values for span in each["ranges"] for step in each["timelinelabels"]
        ]
        return [
            Segment(
                (span["start"] - 1) / rate,
                span["end"] / rate,
                str(step),
                f"{place}, region {number}",
                assumed_rate=None if stated else rate,
            )
            for number, (span, step) in enumerate(spans, 1)
        ]
    except (KeyError, TypeError, AttributeError) as error:
        raise PregoError(f"{path}: not a whole Label Studio timeline: no usable {error}") from None


def has_task(text: str, video: str) -> bool:
    """Whether a project's export names the video. A damaged one does, so that reading it says why."""
    try:
        return any(name in _tasks_by_video(text) for name in _stored_names(video))
    except (ValueError, RecursionError, KeyError, TypeError, AttributeError):
        return True


def refuse_doubtful_rate(runs: Sequence[tuple[Sequence[Segment], float]]) -> None:
    """Given each video's labels and duration. Its own rate holds only if no usual lower one fits them all."""
    assumed = [(max(each, key=lambda segment: segment.end), seconds) for each, seconds in runs if each]
    timelines = [(last, last.assumed_rate, seconds) for last, seconds in assumed if last.assumed_rate]
    for last, rate, seconds in timelines:
        if last.end > (1 + RATE_SLACK) * seconds + 1 / rate:
            raise last.error(
                f"frame {last.end * rate:.0f} is past the video's end, so the project's frame rate is not "
                f"the video's {rate:.4g}; {STATE_THE_RATE}"
            )
    least = max(((last.end * rate - 1) / seconds for last, rate, seconds in timelines), default=0)
    for last, rate, _ in timelines:
        if other := next((each for each in USUAL_RATES if least <= each < (1 - RATE_SLACK) * rate), None):
            raise last.error(
                f"the export does not state its frame rate, and fits both {other:g} a second and the "
                f"video's {rate:.4g}; {STATE_THE_RATE}"
            )


def _stated_rate(path: Path, task: Any) -> float | None:
    if "annotation" in task:
        source, config = path, task["project"]["label_config"]
    elif (source := path.with_name(LABEL_CONFIG)).exists():
        config = read_text(source, MIB)
    else:
        return None
    if "<Video" not in config:
        raise PregoError(f'{source}: expected a labeling config with a tag such as <Video frameRate="30"/>')
    if not (stated := _RATE.search(config)):
        return DEFAULT_RATE
    rate = str(task.get("data", task)[stated[1][1:]]) if stated[1].startswith("$") else stated[1]
    if not re.fullmatch(r"[1-9]\d{0,2}(\.\d*)?", rate):
        raise PregoError(f"{source}: frameRate is {rate[:40]!r}; expected frames a second, such as 30")
    return float(rate)


def _task(path: Path, text: str, video: str) -> Any:
    tasks = _tasks(text)
    # A project's export leaves out the videos that nobody labelled, so even its only task may be another's.
    if len(tasks) > 1 or path.match(PROJECT_EXPORT):
        by_name = _tasks_by_video(text)
        tasks = next((by_name[name] for name in _stored_names(video) if name in by_name), [])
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
    """An upload has a random prefix, a local file is `?d=NAME`, and a signed address has a query."""
    lasts = {unquote(each).rpartition("/")[2] for each in (address, address.partition("?")[0])}
    names = lasts | {last.rpartition("=")[2] for last in lasts}
    return {
        unicodedata.normalize("NFC", each) for name in names for each in (name, _UPLOAD_PREFIX.sub("", name))
    }


def _stored_names(video: str) -> list[str]:
    """As it is, or as Django cleans an upload's name. That strips a Mac's accents, which stand apart."""
    forms = [unicodedata.normalize(form, video) for form in ("NFC", "NFD")]
    cleaned = (re.sub(r"[^-\w.]", "", form.strip().replace(" ", "_")) for form in forms)
    return [unicodedata.normalize("NFC", name) for name in (video, *cleaned)]


def _values(place: str, task: Any) -> list[Any]:
    annotations = [task["annotation"]] if "annotation" in task else task.get("annotations")
    if annotations is None:
        values = [value for field in task.values() if isinstance(field, list) for value in field]
    else:
        kept = [annotation for annotation in annotations if not annotation.get("was_cancelled")]
        if len(kept) > 1:
            raise PregoError(f"{place}: it has {len(kept)} annotations; keep the one that is right")
        values = [region["value"] for annotation in kept for region in annotation["result"]]
    return [value for value in values if isinstance(value, dict) and "timelinelabels" in value]
