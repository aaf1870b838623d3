from pathlib import Path
from typing import Annotated

import typer

from prego_edge.commands import options


def command(
    bundle: Annotated[Path, typer.Argument(help="A bundle's folder.")],
    inputs: Annotated[list[Path], typer.Argument(help="Videos, .jsonl step lists or .npy features.")],
    draw: Annotated[
        Path | None,
        typer.Option(metavar="FILE.mp4", help="Also write the video, with its unit and events drawn on it."),
    ] = None,
    llm: options.Llm = None,
    rule: options.Rule = None,
    symbols: options.Symbols = None,
    prompt: options.Prompt = None,
    config: options.Config = None,
) -> None:
    """Judge recorded builds, and print their events as JSON lines."""
    import json
    import sys
    from collections import deque

    from prego_edge.bundle.runfile import read_runs
    from prego_edge.core.events import Event
    from prego_edge.errors import PregoError
    from prego_edge.player import STEP_LISTS, Player
    from prego_edge.transport.envelope import Stamper
    from prego_edge.vision.features import holds_features

    if draw and (len(inputs) > 1 or inputs[0].suffix.lower() in STEP_LISTS or holds_features(inputs[0])):
        raise PregoError(f"{draw}: --draw takes exactly one input, and it must be a video")
    for path in inputs:
        path.stat()  # a mistyped name should not wait for the files before it
    with Player(bundle, options.setup_from(config, llm, rule=rule, symbols=symbols, prompt=prompt)) as player:
        stamper = Stamper("replay", bundle=player.bundle.hash, revision=player.rules.revision)
        encode = json.JSONEncoder(check_circular=False).encode

        def show(*events: Event) -> None:
            sys.stdout.write("".join([encode(stamper.stamp(event)) + "\n" for event in events]))
            sys.stdout.flush()

        def shown(event: Event) -> Event:
            show(event)
            return event

        if draw:
            from prego_edge.vision.overlay import draw_video
            from prego_edge.vision.unit.outlines import Outlines, outlines_of

            outlines: deque[Outlines] = deque()
            events = player.play(
                inputs[0], lambda frame: outlines.append(outlines_of(player.perception.unit, frame))
            )
            draw_video(inputs[0], map(shown, events), outlines, draw)
            return
        for path in inputs:
            if path.suffix.lower() in STEP_LISTS:
                for run in read_runs(path, player.rules.procedures):
                    show(*player.play_run(run))
            else:
                for event in player.play(path):
                    show(event)
