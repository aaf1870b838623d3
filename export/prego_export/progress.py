"""Progress bars and remarks, on standard error."""

import time
from collections.abc import Iterable, Iterator
from operator import length_hint
from typing import TypeVar

from rich import progress
from rich.console import Console

Item = TypeVar("Item")
LINE_INTERVAL = 2.0  # seconds between lines of progress, where there is no terminal for a bar

# Step and file names are users' text, so nothing is read as markup.
console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)


def track(items: Iterable[Item], label: str, total: float | None = None) -> Iterator[Item]:
    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
    )
    began = told = time.monotonic()
    # The bar leaves nothing behind, so that a failure is still reported in one line.
    hidden = not console.is_terminal
    with progress.Progress(
        *columns, console=console, refresh_per_second=2, transient=True, redirect_stdout=False, disable=hidden
    ) as bar:
        task = bar.add_task(label, total=(total := total or length_hint(items) or None))
        for done, item in enumerate(items, start=1):
            yield item
            bar.advance(task)
            if hidden and total and done < total and time.monotonic() - told >= LINE_INTERVAL:
                told = time.monotonic()
                console.print(f"{label}: {done / total:.0%}")
    console.print(f"{label}: done in {time.monotonic() - began:.0f} s")


def warning(message: str) -> None:
    console.print(f"warning: {message}")
