"""What a bundle says about the units that it can find, and the contract with their networks."""

from typing import Literal

from pydantic import ConfigDict, Field, PositiveFloat, PositiveInt

from prego_edge.bundle import Bundle
from prego_edge.core.places import Place
from prego_edge.core.strict import StrictModel
from prego_edge.vision.inference.spec import Variant

UNITS = "units.json"
FRAME_SIDE = 1280  # frames are scaled down to fit this, for teaching and for checking

# The networks' outputs. Both answer for each cell of STRIDE pixels, and the reader also for each place:
# what it holds, and whether its part lies elsewhere on the unit.
CELLS, CONTENTS, STRAYS = "cells", "contents", "strays"
STRIDE = 8
EMPTY, DONE, OTHER, HIDDEN = range(4)
FINDER_SIDE = 44  # pixels that the unit usually spans in the finder's picture

Polygon = tuple[tuple[float, float], ...]  # in the pixels of the reader's crop


class NetworkSpec(StrictModel):
    size: tuple[PositiveInt, PositiveInt]
    reference: str
    variants: tuple[Variant, ...] = ()

    @property
    def input_shape(self) -> tuple[int, ...]:
        return self.size[1], self.size[0], 3


class TemplateSpec(StrictModel):
    """How a place looked in the taught runs, and how unlike that a right one may be."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    points: tuple[tuple[int, int], ...] = Field(min_length=1)  # on the place, in the reader's crop
    surround: tuple[tuple[int, int], ...] = Field(min_length=1)  # on the unit around it
    levels: bytes = Field(min_length=1)  # uint8 [views, points and surround, 3]
    pattern_limit: PositiveFloat
    tint_limit: PositiveFloat


class PlaceSpec(StrictModel):
    place: Place
    outline: Polygon = Field(min_length=1)
    covered_by: tuple[int, ...] = ()  # positions in the unit's list of places
    empty: TemplateSpec | None = None
    done: TemplateSpec | None = None


class UnitSpec(StrictModel):
    procedure: str
    outline: Polygon = Field(min_length=3)
    side: PositiveFloat  # the outline's longer one
    share: PositiveFloat  # that side in the taught frames, over the root of their area
    zoom: PositiveFloat  # the crop's pixels to one of the taught frames'
    # Seconds for which correct work may keep the unit out of view: at its start, and later.
    first_sight: PositiveFloat
    longest_absence: PositiveFloat
    places: tuple[PlaceSpec, ...] = Field(min_length=1)
    finder: NetworkSpec
    reader: NetworkSpec


class UnitsSpec(StrictModel):
    format: Literal[1] = 1
    units: tuple[UnitSpec, ...] = ()


def read_units(bundle: Bundle) -> tuple[UnitSpec, ...]:
    return bundle.read(UNITS, UnitsSpec).units if bundle.has(UNITS) else ()
