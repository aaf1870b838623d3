"""When each step's trace appears in a video. Each place is read alone, so any order of work will do."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from prego_export.labelling.patches import distances, fit_light, in_light, shifts
from prego_export.labelling.traces import COVERED, DONE, EMPTY, Trace
from prego_export.labelling.track import Track
from prego_export.parts.views import Canvas

PARALLAX, JITTER = 0.036, 0.012  # of the unit's side: between two videos, and within one
NOISE = 3.0  # in levels of 255
FAINT, SURE = 0.1, 0.35  # evidence
BEST_FRAMES = 3
# A unit of many colours shows how the light differs. A grey one does not, and needs the stiffer fit.
STIFFNESSES = (5, 20, 300)


@dataclass(frozen=True)
class Appearance:
    last_empty: float | None
    first_done: float
    likeness: float  # to the labelled run's part rather than to its empty place, up to 1


def find_appearances(
    traces: Sequence[Trace], taught: Track, track: Track, canvas: Canvas
) -> dict[Trace, Appearance]:
    """In the light that fits best. A part that is not seen is left out."""
    lights = [fit_light(taught.usual, track.usual, canvas, stiffness) for stiffness in STIFFNESSES]
    found: list[dict[Trace, Appearance]] = [{} for _ in lights]
    jitter = max(2.0, JITTER * canvas.side)
    for trace in traces:
        looks = [in_light(trace.looks, light) for light in lights]
        shifted = _shifted(trace, looks[1], track, PARALLAX * canvas.side)
        apart = distances(track.pictures, shifted.pixels, np.concatenate(looks), jitter).min(axis=0)
        for own, *pair in zip(found, looks, np.hsplit(apart, len(looks)), strict=True):
            if appearance := _appearance(shifted, track, *pair):
                own[trace] = appearance
    return max(
        found, key=lambda own: sum(each.likeness + (each.last_empty is not None) for each in own.values())
    )


def _shifted(trace: Trace, looks: np.ndarray, track: Track, reach: float) -> Trace:
    """A tall part shifts with the view. Were each look free to shift, an empty one would dodge it."""
    clear = track.clarity >= np.median(track.clarity)
    least = distances(track.pictures[clear], trace.pixels, looks, reach).min(axis=1)
    misfits = sum(least[:, trace.contents == each].min(axis=1) for each in (EMPTY, DONE))
    down, across = shifts(reach)[int(np.argmin(misfits))]
    return replace(trace, pixels=(trace.pixels[0] + down, trace.pixels[1] + across))


def _appearance(trace: Trace, track: Track, looks: np.ndarray, apart: np.ndarray) -> Appearance | None:
    """First by the labelled run's looks, then by the video's own, which better tell hand from part."""
    rough = _evidence(apart, trace.contents)
    split = _split(rough - rough.clip(-FAINT, FAINT))
    if not (rough[split:] > FAINT).any():
        return None
    likeness = float(np.sort(rough[split:])[-BEST_FRAMES:].mean())
    is_empty = trace.contents == EMPTY
    is_early = np.arange(len(rough)) < split
    fits = (is_empty[apart.argmin(axis=1)] == is_early)[:, None] & (is_early[:, None] == is_empty)
    blur = 2 - track.clarity.clip(0) + track.speeds.clip(0, 1)
    likest = np.where(fits, apart * blur[:, None], np.inf).argmin(axis=0)
    own = track.pictures[likest[:, None], trace.pixels[0], trace.pixels[1]]
    looks = np.where(fits.any(axis=0)[:, None, None], own, looks)
    fine = _evidence(distances(track.pictures, trace.pixels, looks, 1).min(axis=0), trace.contents)
    readings = np.sign(fine) * ((np.abs(fine) > SURE) | (np.sign(fine) * rough > SURE))
    split = _split(readings)
    empty, done = track.times[:split][readings[:split] < 0], track.times[split:][readings[split:] > 0]
    if len(done) < 2:
        return None
    return Appearance(float(empty[-1]) if len(empty) else None, float(done[0]), likeness)


def _split(evidence: np.ndarray) -> int:
    """Where the frames that say empty give way to those that say done."""
    return int(np.argmin(np.cumsum([0, *evidence])))


def _evidence(apart: np.ndarray, contents: np.ndarray) -> np.ndarray:
    """For each frame: towards 1 if the place looks done, towards -1 if empty, and 0 if neither."""
    empty, covered, done = (
        apart[:, contents == each].min(axis=1, initial=1e6) for each in (EMPTY, COVERED, DONE)
    )
    return np.where(covered < np.minimum(empty, done), 0, (empty - done) / (empty + done + NOISE))
