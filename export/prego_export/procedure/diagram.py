"""A task graph, laid out in rows: a step stands below all that must come before it."""

import textwrap
from dataclasses import dataclass

import numpy as np

from prego_edge.core.graph.graph import Graph

WIDTH = 900
BOX_WIDTH, BOX_HEIGHT = 164, 40
COLUMN, ROW = 178, 62
COLUMNS = WIDTH // COLUMN


@dataclass(frozen=True)
class Box:
    step: str
    x: float
    y: float
    optional: bool

    @property
    def lines(self) -> list[str]:
        return textwrap.wrap(self.step, 21, max_lines=2, placeholder="…")


@dataclass(frozen=True)
class Arrow:
    path: str
    strength: str  # stated, binding or usual


@dataclass(frozen=True)
class Diagram:
    title: str
    boxes: list[Box]
    arrows: list[Arrow]
    height: float


def lay_out(graph: Graph) -> Diagram:
    allowed = ~graph.forbidden
    before = _closure((graph.binding | graph.follows) & allowed & allowed[:, None])
    direct = before & ~_two_hops(before)
    depth = np.zeros(len(graph.nodes), int)
    for node in np.argsort(before.sum(axis=1)):
        depth[node] = depth[before[node]].max(initial=-1) + 1
    levels = [np.flatnonzero((depth == level) & allowed) for level in np.unique(depth)]
    rows = [level[first : first + COLUMNS] for level in levels for first in range(0, len(level), COLUMNS)]
    boxes = {
        node: Box(
            graph.nodes[node],
            x=WIDTH / 2 + (column - (len(row) - 1) / 2) * COLUMN,
            y=number * ROW + BOX_HEIGHT / 2 + 2,
            optional=not graph.required[node],
        )
        for number, row in enumerate(rows)
        for column, node in enumerate(row)
    }
    arrows = [
        Arrow(_curve(boxes[earlier], boxes[later]), _strength(graph, later, earlier))
        for later, earlier in np.argwhere(direct)
    ]
    title = " / ".join(filter(None, (graph.procedure, graph.variant)))
    return Diagram(title, list(boxes.values()), arrows, (len(rows) - 1) * ROW + BOX_HEIGHT + 4)


def _strength(graph: Graph, later: int, earlier: int) -> str:
    if np.isinf(graph.order[later, earlier]):
        return "stated"
    return "binding" if graph.binding[later, earlier] else "usual"


def _closure(before: np.ndarray) -> np.ndarray:
    while ((wider := before | _two_hops(before)) != before).any():
        before = wider
    return before & ~before.T


def _two_hops(before: np.ndarray) -> np.ndarray:
    links = before.astype(np.float32)
    return links @ links > 0


def _curve(start: Box, end: Box) -> str:
    top, bottom = start.y + BOX_HEIGHT / 2, end.y - BOX_HEIGHT / 2
    # An arrow over several rows bows out, or it would hide behind the boxes between.
    bow = COLUMN * 0.75 if end.y - start.y > ROW and abs(end.x - start.x) < COLUMN else 0
    middle = (top + bottom) / 2
    return (
        f"M{start.x:g},{top:g} C{start.x + bow:g},{middle:g} {end.x + bow:g},{middle:g} {end.x:g},{bottom:g}"
    )
