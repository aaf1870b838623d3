"""Taking in a file from a browser. It joins the product only once it is whole and readable."""

import filecmp
import re
import shutil
import threading
from collections.abc import Iterable
from itertools import count
from pathlib import Path

from prego_console.history.pictures import RESERVE
from prego_console.studio.procedure import current_rules
from prego_console.studio.product import Product
from prego_console.studio.videos import read_video, read_videos, respell
from prego_edge.core.names import plain_name
from prego_edge.errors import PregoError
from prego_edge.system.files import MIB, flush_to_disk, scratch_beside
from prego_edge.vision.frames import VIDEO_SUFFIXES
from prego_edge.vision.video import video_duration
from prego_export.folders import HIDDEN_PREFIXES
from prego_export.labels.checks import tidy
from prego_export.labels.folder import read_labels
from prego_export.labels.pairing import Pairing, folded
from prego_export.labels.segments import MAX_BYTES as MAX_TABLE_BYTES

MAX_VIDEO_BYTES = 16 << 30
MAX_NAME_BYTES = 200
TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")

_naming = threading.Lock()


def check_upload(product: Product, name: str, size: int) -> str:
    """All that can be refused before a byte is sent. Returns the name that the file will have."""
    name = re.sub(r'[/\\:*?"<>|]', "_", plain_name(name))
    suffix = Path(name).suffix.lower()
    if name.startswith(HIDDEN_PREFIXES) or suffix not in (*VIDEO_SUFFIXES, *TABLE_SUFFIXES):
        raise PregoError(
            f"{name} is not a video (MP4, MOV, MKV, WebM, AVI or TS), nor its labels (CSV or XLSX)."
        )
    if len(name.encode()) > MAX_NAME_BYTES:
        raise PregoError(f"{name[:40]}… has too long a name. Shorten it to {MAX_NAME_BYTES} characters.")
    if size > (most := MAX_VIDEO_BYTES if suffix in VIDEO_SUFFIXES else MAX_TABLE_BYTES):
        raise PregoError(f"{name} is over the limit of {most // MIB:,} MiB.")
    if size > (room := shutil.disk_usage(product.folder).free - RESERVE):
        raise PregoError(
            f"The console's disk is too full for {name}: it needs {size / MIB:,.1f} MiB, and has "
            f"{max(room, 0) / MIB:,.1f} beside the 1 GiB that is kept for the units' records."
        )
    return name


def receive(product: Product, subfolder: str, name: str, size: int, blocks: Iterable[bytes]) -> Path:
    target = product.folder / subfolder / check_upload(product, name, size)
    with scratch_beside(target) as scratch:
        draft = scratch / target.name
        with draft.open("wb") as file:
            file.writelines(blocks)
        flush_to_disk(draft)
        try:
            place = _place_video if draft.suffix.lower() in VIDEO_SUFFIXES else _place_labels
            target = place(product, subfolder, draft)
        except PregoError as error:
            raise PregoError(str(error).replace(str(draft), draft.name)) from None
    flush_to_disk(target.parent)
    return target


def _place_video(product: Product, subfolder: str, draft: Path) -> Path:
    """Two phones both save IMG_0001, so a name that is taken gets a number. No run may count twice."""
    video_duration(draft)
    with _naming:
        videos = product.videos(subfolder)
        if same := next((each for each in videos if filecmp.cmp(each, draft, shallow=False)), None):
            return same
        taken = {folded(each.stem) for each in videos}
        stems = (f"{draft.stem} ({number})" if number > 1 else draft.stem for number in count(1))
        stem = next(each for each in stems if folded(each) not in taken)
        return draft.rename(product.folder / subfolder / f"{stem}{draft.suffix}")


def _place_labels(product: Product, subfolder: str, draft: Path) -> Path:
    videos = product.videos(subfolder)
    named = (each for each in videos if folded(draft.stem) in (folded(each.stem), folded(each.name)))
    if not (video := next(named, None)):
        raise PregoError(f"{draft.name} has no video of the same name. Add that first.")
    others = [each for each in read_videos(product) if each.path != video]
    duration, steps = video_duration(video), current_rules(product, others).steps
    if not tidy(read_labels(draft, video, duration), duration):
        raise PregoError(f"{draft.name} marks no step.")
    product.set_aside(Pairing([video]).label_files(video, TABLE_SUFFIXES))
    placed = draft.rename(video.with_name(draft.name))
    respell(product, read_video(product, video), steps)
    return placed
