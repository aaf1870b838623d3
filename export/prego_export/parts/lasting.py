"""Whether a change is a part: it stays, and looks alike in every run. A forearm at rest does neither."""

from collections.abc import Sequence

import numpy as np

from prego_export.parts.compare import difference, relit
from prego_export.parts.places import FoundPlace, Pictures
from prego_export.parts.views import Canvas

MOSTLY = 0.7
NEARBY_STAGES = 4


def are_parts(places: Sequence[FoundPlace], pictures: Pictures, canvas: Canvas) -> bool:
    """Half of them suffice. A faint place on a true unit is left to the trial on held-out runs."""
    shares = [_share_told_apart(found, places, pictures, canvas) for found in places]
    return 2 * sum(share >= MOSTLY for share in shares) >= len(places)


def _share_told_apart(
    found: FoundPlace, places: Sequence[FoundPlace], pictures: Pictures, canvas: Canvas
) -> float:
    """How often the next run's pictures from before and after the step tell on which side a stage lies."""
    runs = [run for run, span in found.spans.items() if pictures.get(run, {}).keys() >= set(span)]
    verdicts = []
    for run, other in zip(runs, runs[1:] + runs[:1], strict=True):
        before, after = found.spans[run]
        covers = [places[each].spans[run][1] for each in found.covered_by if run in places[each].spans]
        for stage in range(before + 1 - NEARBY_STAGES, min([after + NEARBY_STAGES, *covers])):
            if stage in pictures[run] and not before < stage < after:
                seen = pictures[run][stage]
                empty, done = (
                    difference(seen, relit(pictures[other][side], seen, canvas))[found.mask].mean()
                    for side in found.spans[other]
                )
                verdicts.append(2 * done < empty if stage >= after else 2 * empty < done)
    # A first part that is the unit itself has no picture from before.
    return float(np.mean(verdicts)) if verdicts else 1.0
