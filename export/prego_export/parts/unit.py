"""One product's finder and reader, from their first fit to their files."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from prego_edge.core.graph.stated import UNNAMED
from prego_edge.core.runs import Run
from prego_edge.vision.frames import Preview
from prego_edge.vision.inference.backend import Outputs
from prego_edge.vision.unit.locate import LEAST_PEAK, window_on
from prego_edge.vision.unit.pose import crop, middle, moved, scale_of, shift
from prego_edge.vision.unit.settle import sure_contents
from prego_edge.vision.unit.spec import CELLS, CONTENTS, FRAME_SIDE, UNITS, NetworkSpec, UnitSpec, UnitsSpec
from prego_export.labels import Recording
from prego_export.networks.backbones import make_backbone
from prego_export.networks.resnet import ResNet
from prego_export.networks.unit import PlaceReader, Stateless, UnitFinder
from prego_export.onnx.compare import BRIEFLY, Decide, Samples
from prego_export.onnx.export import export_network
from prego_export.parts.describe import describe
from prego_export.parts.examples import Examples
from prego_export.parts.fit import fit_finder, fit_reader, free_points, spread_points
from prego_export.parts.paint import Random
from prego_export.parts.scenes import Scenes
from prego_export.parts.templates import with_templates
from prego_export.parts.views import PADDING
from prego_export.training.plan import RATE, Options

SAMPLING = Preview(RATE, FRAME_SIDE, FRAME_SIDE)
FINDER_UPDATES = 600
READER_UPDATES, READER_UPDATES_A_PLACE = 1000, 25
WRONG_PARTS, LEAST_WRONG_PARTS = 600, 40  # made up for each place


class Efforts(NamedTuple):
    """Shares of the usual updates."""

    finder: float
    reader: float


class TaughtUnit:
    def __init__(
        self, recordings: Sequence[Recording], examples: Examples, name: str, resnet: ResNet
    ) -> None:
        self.recordings, self.examples = recordings, examples
        self.spec = describe(examples, recordings[0].run.procedure or UNNAMED, name)
        self.finder, self.reader = (
            UnitFinder(resnet),
            PlaceReader(resnet, spread_points(examples.places), free_points(examples)),
        )

    def fit(self, held_out: Collection[Recording], efforts: Efforts, random: Random, pace: float = 1) -> None:
        """A second fit goes on from the first. `pace` is the share of the usual learning rates."""
        examples = self.examples.without(held_out)
        if any(efforts):
            scenes = Scenes(examples, max(LEAST_WRONG_PARTS, round(efforts.reader * WRONG_PARTS)), random)
            reader_updates = READER_UPDATES + READER_UPDATES_A_PLACE * len(self.spec.places)
            if efforts.finder:
                fit_finder(self.finder, scenes, max(2, round(efforts.finder * FINDER_UPDATES)), pace, random)
            fit_reader(self.reader, scenes, max(2, round(efforts.reader * reader_updates)), pace, random)
        self.spec = with_templates(self.spec, examples)

    def export(self, draft: Path, *, trial: bool) -> UnitSpec:
        canvas, every = self.examples.canvas, self.examples.of_unit
        views = [every[index * len(every) // BRIEFLY.most].view for index in range(BRIEFLY.most)]
        crops = [crop(each.image, shift(PADDING, PADDING), canvas.crop_size) for each in views]
        windows = [
            window_on(
                each.still.image,
                scale_of(each.pose) * canvas.side,
                moved(each.pose, middle(canvas.size)),
                self.spec.finder.size,
            )[1]
            for each in views
        ]

        def exported(
            network: Stateless, spec: NetworkSpec, inputs: list[np.ndarray], decide: Decide
        ) -> NetworkSpec:
            reference = draft / spec.reference
            variants = export_network(network, reference, Samples(inputs), decide, BRIEFLY, trial=trial)
            return spec.model_copy(update={"variants": variants})

        finder = exported(self.finder, self.spec.finder, windows, _is_found)
        reader = exported(self.reader, self.spec.reader, crops, _contents)
        return self.spec.model_copy(update={"finder": finder, "reader": reader})


def all_leave_parts(units: Sequence[TaughtUnit], runs: Sequence[Run]) -> bool:
    placed = {(unit.spec.procedure, each.place.step) for unit in units for each in unit.spec.places}
    return all((run.procedure or UNNAMED, step) in placed for run in runs for step in run.names)


def export_units(units: Sequence[TaughtUnit], draft: Path, *, trial: bool = False) -> tuple[UnitSpec, ...]:
    specs = tuple(unit.export(draft, trial=trial) for unit in units)
    if specs:
        (draft / UNITS).write_text(UnitsSpec(units=specs).model_dump_json(), encoding="utf-8")
    return specs


def small_resnet(backbone: str) -> ResNet:
    """The motion's own backbone where that is one, so that a plant without a network needs just one file."""
    own = make_backbone(backbone)
    resnet = own if isinstance(own, ResNet) and own.width <= 512 else make_backbone(Options.backbone)
    assert isinstance(resnet, ResNet)
    return resnet


def _is_found(outputs: Outputs) -> np.ndarray:
    return outputs[CELLS][:, 0].max(axis=(1, 2)) >= LEAST_PEAK


def _contents(outputs: Outputs) -> np.ndarray:
    return np.array([sure_contents(each) for each in outputs[CONTENTS]])
