"""A recognizer that now and then sees a step only faintly, or sees one that is not there.

Its frames go through the real segmenter and the real monitor.
"""

import random

import numpy as np

from prego_edge.core.graph.rules import learn
from prego_edge.core.judge.monitor import Monitor
from prego_edge.core.segmenter import IDLE, Segmenter, even_holds
from tests.support.shift import REST_SECONDS, STEP_SECONDS, taught_run

STEPS = tuple("abcdefghijklmnopqrstuvwxyz0123")
RATE = 5
# The share of the step in a frame. Idle has what is left, but for a tenth or so that is spread about.
CLEAR, FAINT, FALSE = (0.8, 0.95), (0.3, 0.5), (0.4, 0.7)
FALSE_SECONDS = (0.4, 1.6)


def frames(label, share, seconds, rng):
    for _ in range(round(seconds * RATE)):
        shares = np.full(len(STEPS) + 1, 0.04 / (len(STEPS) + 1))
        own = min(0.96, share + rng.gauss(0, 0.05))
        shares[label] += own
        rival = rng.randrange(len(shares))
        shares[rival] += (0.96 - own) * 0.2
        shares[IDLE] += (0.96 - own) * 0.8
        yield shares


def false_sighting(label, rng):
    """Idle is not sure of itself either, so some of these get past the segmenter."""
    share, seconds = rng.uniform(*FALSE), rng.uniform(*FALSE_SECONDS)
    for shares in frames(label, share, seconds, rng):
        spread = shares[IDLE] * 0.8
        shares[IDLE] -= spread
        yield shares + spread / len(shares)


def film(steps, rng, faint_rate, false_rate, false_step=None):
    for step in steps:
        share = rng.uniform(*(FAINT if rng.random() < faint_rate else CLEAR))
        yield from frames(1 + STEPS.index(step), share, rng.uniform(*STEP_SECONDS), rng)
        yield from frames(IDLE, 0.9, rng.uniform(*REST_SECONDS), rng)
        if rng.random() < false_rate:
            yield from false_sighting(1 + STEPS.index(false_step or rng.choice(STEPS)), rng)
            yield from frames(IDLE, 0.9, 1, rng)


def results(count, seed, *, skip=False, faint_rate=0.03, false_rate=0.03):
    """Of scanned units. A skipped step is the one that the recognizer falsely sees, if it sees any."""
    rng = random.Random(seed)
    monitor = Monitor(learn([taught_run(STEPS, None, rng) for _ in range(5)]))
    segmenter, at = Segmenter(STEPS, RATE, even_holds(len(STEPS))), 0.0
    for number in range(count):
        skipped = rng.choice(STEPS) if skip else None
        events = monitor.start(f"cycle-{number}", at, serial=str(number), commanded=True)
        for shares in film([step for step in STEPS if step != skipped], rng, faint_rate, false_rate, skipped):
            at += 1 / RATE
            events += [event for seen in segmenter.see(shares, at) for event in monitor.observe(seen)]
        events += monitor.end(at) if monitor.cycle else []
        yield [event.result for event in events if event.type == "verdict" and event.serial == str(number)][
            -1
        ]
