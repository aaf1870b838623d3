"""Fitting a language model to a bundle ahead of time, so that no station has to."""

from contextlib import closing
from pathlib import Path

from prego_edge.anticipate.fits import Fits
from prego_edge.anticipate.open import open_anticipator
from prego_edge.anticipate.settings import LlmSettings
from prego_edge.bundle import Bundle, writing_bundle
from prego_edge.bundle.rules import load_rules
from prego_edge.core.anticipation import Fusion
from prego_edge.errors import PregoError
from prego_export.progress import console


def fit_into_bundle(path: Path, settings: LlmSettings) -> Fusion:
    if settings.rule != "fusion":
        raise PregoError(f"{settings.source}: the rule '{settings.rule}' has nothing to fit")
    bundle = Bundle.open(path)
    rules = load_rules(bundle)
    with closing(open_anticipator(settings, rules, wait=True)) as llm, console.status("Leaving out runs"):
        fusion = llm.fit()
    # Opened again, or rules that were edited during the fit would be sealed unchecked.
    with writing_bundle(path, based_on=Bundle.open(path)) as draft:
        Fits(settings, rules, bundle, None).write(draft, llm.info.hash, fusion)
    return fusion
