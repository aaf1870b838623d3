"""The bundle's reference outputs. An engine can build cleanly and answer wrongly, so each is tried."""

from typing import NamedTuple

import numpy as np

from prego_edge.bundle import Bundle
from prego_edge.errors import PregoError
from prego_edge.vision.inference.backend import (
    FRAME,
    BackendError,
    Outputs,
    Session,
    relative_error,
    run_sequence,
)
from prego_edge.vision.inference.spec import Network, Variant


class Reference(NamedTuple):
    frames: np.ndarray
    outputs: Outputs  # PyTorch's, with the state carried


def read_reference(bundle: Bundle, network: Network) -> Reference:
    path = bundle.file(network.reference)
    try:
        with np.load(path) as stored:
            outputs = dict(stored)
        return Reference(outputs.pop(FRAME), outputs)
    except Exception:  # zipfile, zlib and numpy each have their own errors.
        raise PregoError(f"{path}: damaged; export the bundle again") from None


def prove(session: Session, spec: Network, variant: Variant, reference: Reference) -> float:
    """The session's error on the reference, if it fits the spec and the error is within the tolerance."""
    if session.input_shape != spec.input_shape:
        shapes = f"{list(session.input_shape)}, but the bundle says {list(spec.input_shape)}"
        raise BackendError(f"its input has shape {shapes}")
    if reference.frames.shape[1:] != spec.input_shape:
        raise BackendError(f"{spec.reference} belongs to another model")
    found = run_sequence(session, reference.frames)
    session.reset()
    error = relative_error(found, reference.outputs)
    if error == float("inf"):
        raise BackendError("on the reference frames, its outputs are not finite or not of the right shape")
    if error > variant.tolerance:
        raise BackendError(f"it is {error:.1%} off the reference outputs; {variant.tolerance:.1%} is allowed")
    return error
