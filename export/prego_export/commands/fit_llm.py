from pathlib import Path
from typing import Annotated

import typer

from prego_edge.commands import options


def command(
    bundle: Annotated[Path, typer.Argument(help="The bundle that will keep the fit.")],
    llm: options.Llm = None,
    symbols: options.Symbols = None,
    prompt: options.Prompt = None,
    config: options.Config = None,
) -> None:
    """Fit how much a language model counts beside the task graph, and store that in the bundle."""
    from prego_edge.errors import PregoError
    from prego_export.llm.fitting import fit_into_bundle
    from prego_export.progress import console

    settings = options.setup_from(config, llm, symbols=symbols, prompt=prompt).llm
    if settings is None:
        raise PregoError("name a language model: --llm FILE.gguf, or a --config that has one")
    fusion = fit_into_bundle(bundle, settings)
    if fusion.weight:
        console.print(
            f"Wrote {bundle}. This model catches mistakes that the rules miss, so it may now raise alarms "
            f"(weight {fusion.weight:g}, threshold {fusion.threshold:.2f})."
        )
    else:
        console.print(
            f"Wrote {bundle}. These runs do not show that this model helps, so it will raise no alarm "
            "(weight 0). A station does as well without it."
        )
