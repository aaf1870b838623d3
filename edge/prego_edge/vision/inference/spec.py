"""What a bundle says about its recognizer: its classes, its input, and the files that hold it."""

from typing import Literal, Protocol, get_args

from pydantic import Field, field_validator

from prego_edge.bundle import RECOGNIZER
from prego_edge.core.strict import StrictModel
from prego_edge.vision.frames import Sampling, TaughtShape

SPEC = RECOGNIZER
REFERENCE = "recognizer.reference.npz"

BackendName = Literal["tensorrt", "cpu"]
Precision = Literal["int8", "fp16", "fp32"]
PRECISIONS: tuple[Precision, ...] = get_args(Precision)  # lowest first


class Variant(StrictModel):
    """One ONNX file of the recognizer, and how it compared with PyTorch when it was exported."""

    file: str
    precision: Precision
    backends: tuple[BackendName, ...]
    frames: int
    agreement: float  # share of frames on which it names the class that PyTorch does
    accuracy: float | None = None  # share of frames that it gets right, where they had labels
    accuracy_loss: float  # PyTorch's frame accuracy less its own; without labels, all disagreement
    accurate: bool  # fit to be used by default
    tolerance: float  # the relative error on the reference outputs that a backend may show


class Network(Protocol):
    """What it takes to load one of a bundle's networks, and to prove it."""

    @property
    def input_shape(self) -> tuple[int, ...]: ...

    @property
    def reference(self) -> str:
        """The file of its reference outputs."""

    @property
    def variants(self) -> tuple[Variant, ...]: ...


class RecognizerSpec(StrictModel):
    """Class 0 is idle, and class i is `steps[i - 1]`.

    A row of features counts as a picture one pixel high: `sampling.width` is its length.
    """

    format: Literal[1] = 1
    steps: tuple[str, ...] = Field(min_length=1)
    sampling: Sampling
    # Width over height of the taught pictures. Without it, every picture is stretched to the sampling's size.
    aspect: float | None = Field(default=None, gt=0.01, lt=100)
    input: Literal["video", "features"] = "video"
    architecture: str = ""
    variants: tuple[Variant, ...] = ()

    @field_validator("sampling")
    @classmethod
    def _is_positive(cls, sampling: Sampling) -> Sampling:
        if min(sampling.rate, sampling.width, sampling.height) <= 0:
            raise ValueError("rate, width and height must be above 0")
        return sampling

    @property
    def source_sampling(self) -> Sampling:
        """What to ask of a camera or a video file."""
        size = self.sampling
        return TaughtShape(size.rate, size.width, size.height, self.aspect) if self.aspect else size

    @property
    def reference(self) -> str:
        return REFERENCE

    @property
    def input_shape(self) -> tuple[int, ...]:
        """The shape of one frame, or of one row of features."""
        if self.input == "features":
            return (self.sampling.width,)
        return (self.sampling.height, self.sampling.width, 3)
