"""A correct run with one part painted out. A splice cannot test a skip: it leaves the part on the unit."""

from collections.abc import Iterable, Iterator, Mapping

import cv2
import numpy as np

from prego_edge.vision.frames import Frame
from prego_edge.vision.unit.locate import Sighting
from prego_edge.vision.unit.pose import crop, shift, size_of
from prego_edge.vision.unit.settle import sure_contents
from prego_edge.vision.unit.spec import DONE, EMPTY
from prego_export.parts.compare import gains, grown
from prego_export.parts.examples import Examples
from prego_export.parts.paint import blend, feathered
from prego_export.parts.views import PADDING


def without_part(
    frames: Iterable[Frame], sightings: Mapping[float, Sighting], examples: Examples, place: int
) -> Iterator[Frame]:
    """Wherever the part shows, its place is given the look that it last had when it was empty."""
    canvas, empty = examples.canvas, None
    for frame in frames:
        image, sighting = frame.image, sightings.get(frame.at)
        if sighting:
            pose, contents = sighting.pose @ shift(-PADDING, -PADDING), sure_contents(sighting.contents)
            view = crop(image, pose, canvas.size)
            if contents[place] == EMPTY and (empty is None or sighting.visible > 0.9):
                empty = view
            elif empty is not None and sighting.contents[place, DONE] > 0.1:
                later = [
                    each.mask
                    for number, each in enumerate(examples.places)
                    if number > place and contents[number] == DONE
                ]
                mask = examples.places[place].extent & ~np.any(later, axis=0)
                lit = cv2.transform(empty, np.diag(gains(empty, view, grown(mask, 8) & ~mask)))
                back = np.linalg.inv(pose)
                image = blend(
                    image, crop(lit, back, size_of(image)), crop(feathered(mask), back, size_of(image))
                )
        yield Frame(image, frame.at)
