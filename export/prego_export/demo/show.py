"""The demo's acts. Each runs the command that a user would, and prints it first."""

import queue
import shlex
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import yaml
from rich.console import Console
from rich.text import Text

from prego_edge.errors import PregoError
from prego_edge.system.subprocesses import python_child
from prego_export.demo.broker import HOST, PATIENCE, embedded_broker, subscription
from prego_export.synthetic.film import film, film_builds
from prego_export.synthetic.script import IDLE, Shot, correct_order

LANGUAGE_MODEL = "HuggingFaceTB/SmolLM2-135M"
MIMED = "blue-wire"
UNSEEN_BENCH = 11

out = Console(markup=False, highlight=False, soft_wrap=True)


def taught_bundle(folder: Path) -> Path:
    bundle = folder / "bundle"
    if not bundle.exists():
        _act("Teach the cart's seven steps from five correct builds (synthetic video)")
        film_builds(folder / "runs", [correct_order(seed) for seed in range(5)])
        _run("prego-export", "teach", folder / "runs", "-o", bundle)
    return bundle


def show(folder: Path) -> None:
    bundle, gguf = taught_bundle(folder), folder / "smollm2-135m.gguf"
    if not gguf.exists():
        _act("Convert and quantize a small Llama")
        _run("prego-export", "llm", LANGUAGE_MODEL, "-o", gguf)

    order = correct_order(UNSEEN_BENCH)
    with embedded_broker() as port:
        station = {
            "station": "demo",
            "bundle": str(bundle.resolve()),
            "mqtt": {"url": f"mqtt://{HOST}:{port}", "protocol": "3.1.1"},  # all that amqtt speaks
            "llm": {"model": str(gguf.resolve())},
        }
        _act("Watch a correct build, at a bench that was not taught")
        _watch(_filmed(folder / "correct.mp4", order), station, port)
        _act(f"Watch a build in which the hands go through every step, but {MIMED} never goes on")
        _watch(_filmed(folder / "faulty.mp4", order, mimed=MIMED), station, port)
    out.print(f"\nThe engineer's report is {bundle / 'report.html'}, and the rules are in procedure.yaml.")


def _filmed(video: Path, steps: list[str], mimed: str | None = None) -> Path:
    work = (Shot(step, 2.0, fault="mimed" if step == mimed else None) for step in steps)
    shots = [each for shot in work for each in (Shot(IDLE, 0.8), shot)]
    return film(video, [*shots, Shot(IDLE, 1.2)], UNSEEN_BENCH)


def _watch(video: Path, station: dict[str, Any], port: int) -> None:
    verdicts: queue.SimpleQueue[str] = queue.SimpleQueue()

    def receive(topic: str, event: dict[str, Any]) -> None:
        if event.get("type") in ("step", "mistake", "verdict"):
            out.print(f"  {topic:<19}{event['at']:5.1f} s ", _summary(event))
        if event.get("type") == "verdict":
            verdicts.put(event["result"])

    config = video.with_suffix(".yaml")
    with tempfile.TemporaryDirectory() as state, subscription(port, "prego/demo/+", receive):
        camera = {"source": str(video.resolve())}
        config.write_text(yaml.safe_dump({**station, "camera": camera, "state_dir": state}, sort_keys=False))
        _run("prego-edge", "run", "--config", config, quiet=True)
        try:
            verdicts.get(timeout=PATIENCE)
        except queue.Empty:
            raise PregoError(f"no verdict arrived for {video}") from None


def _summary(event: dict[str, Any]) -> Text:
    if event["type"] == "step":
        return Text.assemble(f"{event['step']:<13}", (f"seen by its {event['source']}", "dim"))
    if event["type"] == "mistake":
        return Text(f"{event['kind']}: {event['message']}", "bold red")
    return Text(event["result"].upper(), "bold green" if event["result"] == "pass" else "bold red")


def _act(title: str) -> None:
    out.print(f"\n{title}", style="bold")


def _run(program: str, *arguments: str | Path, quiet: bool = False) -> None:
    out.print(f"$ {shlex.join([program, *map(str, arguments)])}", style="dim")
    words = [str(word.absolute()) if isinstance(word, Path) else word for word in arguments]
    child = python_child(program.replace("-", "_"), *words)
    done = subprocess.run(**child, stderr=subprocess.PIPE if quiet else None, text=True)
    if done.returncode:
        out.print(done.stderr or "", end="")
        raise PregoError(f"the demo stopped because {program} {words[0]} failed")
