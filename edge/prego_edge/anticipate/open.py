"""From settings to a running anticipator."""

from pathlib import Path
from typing import Literal, overload

from prego_edge.anticipate.fits import Fits
from prego_edge.anticipate.live import LiveAnticipator
from prego_edge.anticipate.local import LocalModel
from prego_edge.anticipate.model import Model
from prego_edge.anticipate.remote import RemoteModel
from prego_edge.anticipate.settings import LlmSettings
from prego_edge.anticipate.waiting import WaitingAnticipator
from prego_edge.bundle import Bundle
from prego_edge.core.graph.rules import Rules


@overload
def open_anticipator(
    settings: LlmSettings,
    rules: Rules,
    bundle: Bundle | None = None,
    *,
    wait: Literal[True],
    cache_dir: Path | None = None,
) -> WaitingAnticipator: ...


@overload
def open_anticipator(
    settings: LlmSettings,
    rules: Rules,
    bundle: Bundle | None = None,
    *,
    wait: Literal[False],
    cache_dir: Path | None = None,
) -> LiveAnticipator: ...


def open_anticipator(
    settings: LlmSettings,
    rules: Rules,
    bundle: Bundle | None = None,
    *,
    wait: bool,
    cache_dir: Path | None = None,
) -> WaitingAnticipator | LiveAnticipator:
    """Start the language model. A file, key or prompt that can never work raises `PregoError` here.

    Without `wait` the model then loads in the background, and later faults show in its status only.
    """
    kind = WaitingAnticipator if wait else LiveAnticipator
    return kind(model_for(settings), settings, rules, Fits(settings, rules, bundle, cache_dir))


def model_for(settings: LlmSettings) -> Model:
    if settings.endpoint:
        return RemoteModel(settings.endpoint, settings)
    assert settings.model
    return LocalModel(settings.model, settings)
