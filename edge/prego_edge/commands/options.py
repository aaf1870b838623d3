"""The options with which `replay` and `evaluate` judge as a station would."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from prego_edge.errors import PregoError

if TYPE_CHECKING:
    from prego_edge.player import Setup

Llm = Annotated[
    str | None,
    typer.Option(metavar="FILE.gguf", help="A language model, or the URL of an OpenAI-compatible server."),
]
Rule = Annotated[str | None, typer.Option(help="fusion (the default), paper or paper-code.")]
Symbols = Annotated[str | None, typer.Option(help="letters, numerical, semantic or random.")]
Prompt = Annotated[str | None, typer.Option(help="list, referenced, unreferenced or elaborate.")]
Config = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Take the llm and inference settings from a station's config."),
]


def setup_from(config: Path | None, llm: str | None, **choices: str | None) -> Setup:
    """Options on the command line win over the config."""
    from prego_edge.player import Setup

    if llm == "":  # as from a shell variable that was not set
        raise PregoError("--llm is empty: name a GGUF file or a server's URL")
    setup = Setup()
    if config:
        from prego_edge.config import load_config

        station = load_config(config)
        setup = Setup(station.llm, station.inference, station.cache_dir)
    given: dict[str, object] = {name: choice for name, choice in choices.items() if choice is not None}
    if llm:
        given |= (
            {"model": None, "endpoint": {"url": llm}} if "://" in llm else {"model": llm, "endpoint": None}
        )
    elif given and not setup.llm:
        raise PregoError(f"--{next(iter(given))} needs a language model: add --llm FILE.gguf")
    if not given:
        return setup

    from pydantic import ValidationError

    from prego_edge.anticipate.settings import LlmSettings
    from prego_edge.core.strict import first_problem

    try:
        settings = LlmSettings.model_validate((setup.llm.model_dump() if setup.llm else {}) | given)
    except ValidationError as error:
        raise PregoError("--" + first_problem(error)[1].replace("endpoint.url", "llm")) from None
    return Setup(settings, setup.inference, setup.cache_dir)
