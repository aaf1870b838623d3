"""What the correct runs of one procedure say about its steps.

A rule is whatever no run broke: a came before b, c was there, d was done once. Some such rules are
chance. How many follows from the rules that only one or two runs broke (Good and Turing's argument).
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from prego_edge.core.graph.anytime import evidence_of_bounds, floating_nodes
from prego_edge.core.graph.budget import ORDER_SHARE, enough_evidence, evidence_against
from prego_edge.core.graph.graph import Graph, Mask, Values
from prego_edge.core.graph.groups import REVEALING_RUNS, order_between_groups
from prego_edge.core.graph.repeats import CanCount, Repeats, find_repeats, find_returns
from prego_edge.core.graph.stated import DEFAULT_BUDGET, StatedProcedure
from prego_edge.core.runs import Run
from prego_edge.errors import PregoError

MAX_NODES = 1000

# The prior: how many choices of each kind runs that all agree may still conceal. It makes one run rigid.
CONCEALED = 0.02
# The prior that a step found in every run is required gives way as this share of steps come and go.
RAGGED_SHARE = 0.5
# This many free pairs make a procedure loose.
LOOSE_PAIRS = 4
# Prior odds against a rule that binds only some of the runs.
COINCIDENCE = 20

Node = tuple[str, int]  # a step, and how often it was done before


def nodes_of(run: Run, counted: Mapping[str, int], revisited: Collection[str] = ()) -> list[Node]:
    """Equal neighbours merge, unless they are counted."""
    names = run.names
    if not counted and len(set(names)) == len(names):
        return [(step, 0) for step in names]
    last_place = {step: place for place, step in enumerate(names)}
    seen: dict[str, int] = {}
    nodes: list[Node] = []
    for place, step in enumerate(names):
        if step in revisited and step in seen:
            continue
        if step in counted or place == 0 or step != names[place - 1]:
            before = seen.get(step, 0)
            # One label may cover all four screws.
            seen[step] = max(before + 1, counted.get(step, 1) if place == last_place[step] else 1)
            nodes += [(step, times) for times in range(before, seen[step])]
    return nodes


@dataclass(frozen=True)
class Tally:
    runs: int
    having: Values  # for each node, the runs that have it
    after: Values  # [b, a]: the runs that have b after a

    @classmethod
    def of(cls, places: Values) -> "Tally":
        """`places` has a row for each run, with the place of each node or NaN."""
        after = np.zeros((places.shape[1],) * 2, np.int32)
        for row in places.astype(np.float32):
            after += row[:, None] > row
        return cls(len(places), (~np.isnan(places)).sum(axis=0).astype(float), after.astype(float))

    def without_order_of(self, nodes: Mask) -> "Tally":
        return Tally(self.runs, self.having, self.after * ~(nodes[:, None] | nodes))

    @property
    def unbroken(self) -> Mask:
        return (self.after > 0) & (self.after.T == 0)

    @property
    def either_way(self) -> Mask:
        return (self.after > 0) & (self.after.T > 0)


class Freedom(NamedTuple):
    """How many free choices of each kind there seem to be, which few runs could pass off as rules."""

    order: float = CONCEALED
    omission: float = CONCEALED
    addition: float = CONCEALED
    repeat: float = CONCEALED


def _freedom(tally: Tally, repeats: Mask) -> Freedom:
    prior, having = Freedom(), tally.having
    if tally.runs < 2:
        return prior
    runs, both = np.full_like(having, tally.runs), tally.after + tally.after.T
    ragged, ragged_steps = _raggedness(having / runs), _raggedness((having / runs)[~repeats])
    additions = _near_misses(having * ~repeats, runs) * ragged_steps
    return Freedom(
        prior.order + _near_misses(tally.after, both) * _looseness(tally),
        prior.omission + _near_misses(runs - having, runs) * ragged_steps,
        prior.addition + additions,
        # Where extra steps turn up, so do extra repeats, seen or not.
        prior.repeat + _near_misses(having * repeats, runs) * ragged + additions,
    )


def _looseness(tally: Tally) -> float:
    """A lone free pair, such as two wheels, is part of the design, and says nothing of other orders."""
    if tally.runs < REVEALING_RUNS:
        return 1.0
    pairs = int(tally.either_way.sum()) // 2
    return min(1.0, max(pairs - 1, 0) / (LOOSE_PAIRS - 1)) ** 2


def _raggedness(rates: Values) -> float:
    """From the share of a typical run's steps that other runs lack. The first of them says nothing."""
    share = max(rates[rates < 1].sum() - 1, 0) / rates.sum()
    return min(1.0, float(share / RAGGED_SHARE) ** 3)


def _near_misses(dissent: Values, runs: Values) -> float:
    """How many free choices it takes to explain the would-be rules that few of the runs broke.

    A free choice splits the runs in any ratio with equal chance. So rules broken once say how many were
    broken never; those broken twice count half as much, and so on.
    """
    split = (dissent > 0) & (dissent < runs)
    dissent, runs = dissent[split], runs[split]
    return float((0.5**dissent / (1 - 0.5 ** (runs - 1)) * (runs + 1)).sum())


def _evidence(freedom: Values | float, runs: Values | float) -> Values:
    return evidence_against(_breaks(freedom, runs))


def _breaks(freedom: Values | float, runs: Values | float) -> Values:
    """Of rules that all of `runs` kept. A free choice does that, and then breaks, once in (n+1)(n+2)."""
    return np.asarray(freedom / ((runs + 1) * (runs + 2)))


def _doubt(contested: Mask, runs: Values) -> Values:
    """Freedom to add for rules that another variant does not keep, until this one's runs outweigh it."""
    return contested * contested.sum() * (runs + 1) * np.minimum(1, COINCIDENCE * 0.5**runs)


class GraphLearner:
    def __init__(
        self, procedure: str, runs: Sequence[Run], stated: StatedProcedure, can_count: CanCount
    ) -> None:
        self._procedure, self._stated_counts = procedure, stated.counts()
        found, free = find_repeats(runs, can_count), stated.free_to_return()
        self.repeats = Repeats(
            found.counted.difference(free, self._stated_counts),
            found.revisited.union(free).difference(self._stated_counts),
        )
        counted = dict.fromkeys(self.repeats.counted, 1) | self._stated_counts
        sequences = [nodes_of(run, counted, self.repeats.revisited) for run in runs]
        self._nodes, self._places = _places(sequences, procedure)
        self.returns = find_returns(runs, self.repeats.revisited)
        self._variants = np.array([run.variant for run in runs], object)
        self._repeats = np.array([times > 0 for _, times in self._nodes], bool)
        self.steps = tuple(step for step, times in self._nodes if not times)
        self.tally = Tally.of(self._places)
        self._floating = self._find_floating(stated)
        self.freedom = self._freedom_in_variant = self._freedom(self.tally)
        after = self.tally.without_order_of(self._repeats | self._floating).after
        self._firm_order = order_between_groups(
            after, len(runs), float(_breaks(self.freedom.order, len(runs)))
        )

        # What some variant always has, and what the runs of a single variant have shown to be free.
        self._parts, self._optional = np.zeros((2, len(self._nodes)), bool)
        self._swappable = np.zeros_like(self.tally.unbroken)
        if len(names := dict.fromkeys(self._variants)) > 1:
            self._compare_variants(Tally.of(self._places[self._variants == name]) for name in names)

    def graph(self, variant: str | None) -> Graph:
        """A variant has the rules that all runs keep, and those that its own runs keep."""
        own = self._places[self._variants == variant] if variant else self._places[:0]
        tally, freedom = (Tally.of(own), self._freedom_in_variant) if len(own) else (self.tally, self.freedom)
        whole, steps = self.tally, [step for step, _ in self._nodes]

        usual = tally.having == tally.runs
        backing = np.where(whole.having == whole.runs, whole.runs, tally.runs)
        absence = usual * _evidence(freedom.omission + _doubt(usual & self._optional, backing), backing)

        support = np.maximum(whole.after * whole.unbroken, tally.after * tally.unbroken)
        free = freedom.order + _doubt(tally.unbroken & self._swappable, support)
        order = (support > 0) * _evidence(free, support)
        order = self._around_floating(np.maximum(order, self._firm_order))
        surplus = self._surplus(tally)

        others = (tally.having == 0) & self._parts & ~self._optional
        return Graph(
            procedure=self._procedure,
            variant=variant,
            nodes=steps,
            order=order,
            needs=np.where(order > 0, np.where(usual, absence, self._companions()), 0.0),
            cost_if_present=others
            * _evidence(np.where(self._repeats, freedom.repeat, freedom.addition), tally.runs),
            cost_if_missing=absence,
            usual=usual,
            cost_of_repeat=surplus,
            cost_of_return={step: self._return_costs(step, cost) for step, cost in surplus.items()},
            counted=self._least_counts(tally) | self._stated_counts,
            anytime=frozenset(steps[node] for node in np.flatnonzero(self._floating)),
            foreign=float(_evidence(self.freedom.addition, whole.runs)) if whole.runs else np.inf,
            others_parts=frozenset(steps[node] for node in np.flatnonzero(others & ~self._repeats)),
        )

    def _find_floating(self, stated: StatedProcedure) -> Mask:
        said = [stated.steps[step].anytime if step in stated.steps else None for step, _ in self._nodes]
        yes, no = (np.array([each is answer for each in said], bool) for answer in (True, False))
        found = floating_nodes(self._places, self.tally.without_order_of(self._repeats | yes).either_way)
        return yes | (found & ~no)

    def _freedom(self, tally: Tally) -> Freedom:
        """That one step may come at any time says nothing of the others."""
        return _freedom(tally.without_order_of(self._floating), self._repeats)

    def _around_floating(self, order: Values) -> Values:
        """A floating step has only those bounds that so many runs kept that they are enforced."""
        bounds = evidence_of_bounds(self.tally.either_way, self.tally.having)
        bounds = np.where(
            self._floating, bounds * (bounds > enough_evidence(DEFAULT_BUDGET, ORDER_SHARE)), np.inf
        )
        return np.minimum(order, np.minimum(bounds[:, None], bounds))

    def _return_costs(self, step: str, surplus: float) -> tuple[float, ...]:
        if step in self.repeats.counted or step in self._stated_counts:
            return ()
        reach, near = self.returns.reach, min(surplus, self.returns.near)
        if step in reach:
            return (0.0,) * (reach[step] + 1) + (near,)
        return (near, near) if reach else ()

    def _least_counts(self, tally: Tally) -> dict[str, int]:
        """How often each counted step was done, at least, by the runs that did it."""
        having = dict(zip(self._nodes, tally.having, strict=True))
        least = dict.fromkeys(self.repeats.counted, 1)
        for (step, times), runs in having.items():
            if step in least and times and runs == having[step, 0] > 0:
                least[step] += 1
        return least

    def _compare_variants(self, tallies: Iterable[Tally]) -> None:
        shown, runs = [], []
        for tally in tallies:
            self._parts |= tally.having == tally.runs
            self._optional |= (tally.having > 0) & (tally.having < tally.runs)
            self._swappable |= tally.either_way
            # A variant with one run shows nothing of its own freedom, and may have the procedure's.
            shown.append(self._freedom(tally) if tally.runs > 1 else self.freedom)
            runs.append(tally.runs)
        if max(runs) > 1:
            self._freedom_in_variant = Freedom(
                *np.average(shown, axis=0, weights=np.maximum(np.array(runs) - 1, 1))
            )
        else:
            # Variants are meant to differ in their steps, so that alone makes none of them optional.
            self._freedom_in_variant = Freedom(self.freedom.order)

    def _companions(self) -> Values:
        """[b, a]: evidence that b needs the optional a, which came before it every time."""
        having, runs = self.tally.having, max(self.tally.runs, 1)
        by_chance = np.clip(COINCIDENCE * (having / runs) ** having[:, None], CONCEALED, 1)
        return (self.tally.after == having[:, None]) * evidence_against(by_chance / (having[:, None] + 1))

    def _surplus(self, tally: Tally) -> dict[str, float]:
        """A step whose count varies may well set a new record."""
        counts: dict[str, set[float]] = {}
        for (step, _), having in zip(self._nodes, tally.having, strict=True):
            counts.setdefault(step, set()).update([having] if having else [])
        fixed = min(float(_evidence(self.freedom.repeat, self.tally.runs)), self.returns.far)
        varying = evidence_against(1 / (tally.runs + 1))
        return {step: float(varying if len(seen) > 1 else fixed) for step, seen in counts.items()}


def _places(sequences: Iterable[list[Node]], procedure: str) -> tuple[list[Node], Values]:
    """The nodes in their usual order, and each one's place in each run."""
    sequences = list(sequences)
    index = {node: i for i, node in enumerate(dict.fromkeys(node for nodes in sequences for node in nodes))}
    if len(index) > MAX_NODES:
        raise PregoError(
            f"procedure '{procedure}' has {len(index):,} steps, counting repeats; the limit is {MAX_NODES:,}"
        )
    places = np.full((len(sequences), len(index)), np.nan)
    for row, nodes in zip(places, sequences, strict=True):
        row[[index[node] for node in nodes]] = np.arange(len(nodes))
    usual, ordered = np.nanmean(places, axis=0) if index else [], list(index)
    # A rare repeat may on average come earlier than the step itself, but must be listed after it.
    for (step, times), i in sorted(index.items(), key=lambda item: item[0][1]):
        if times:
            usual[i] = max(usual[i], usual[index[step, times - 1]])
    order = np.argsort(usual, kind="stable").astype(int)
    return [ordered[i] for i in order], places[:, order]
