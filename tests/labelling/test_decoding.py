from itertools import pairwise

import numpy as np
import pytest

from prego_edge.core.runs import Run, RunStep
from prego_export.labelling.assemble import assemble
from prego_export.labelling.decode import IDLE, Stretch, decode
from prego_export.labelling.proposal import ProposedStep

TAUGHT = [Stretch(label, 20 * n, 20 * n + 20) for n, label in enumerate([1, 2, 3, 3, 4])]


def noisy_scores(labels, random):
    """One frame in ten is taken for another class."""
    seen = np.where(random.random(len(labels)) < 0.1, random.integers(5, size=len(labels)), labels)
    return np.log(np.eye(5)[seen] * 0.9 + 0.02)


@pytest.mark.parametrize("seed", range(20))
def test_any_order_with_any_step_left_out_is_read_through_flicker(seed):
    random = np.random.default_rng(seed)
    order = random.permutation([1, 2, 3, 3, 4])[: random.integers(2, 6)].tolist()
    labels = np.concatenate([[label] * random.integers(15, 30) + [IDLE] * 6 for label in order])
    found = decode(noisy_scores(labels, random), TAUGHT)
    assert [each.label for each in found] == order
    ends = np.flatnonzero(np.diff(labels) < 0) + 1
    assert [each.stop for each in found] == pytest.approx(ends, abs=4)


def test_idle_time_gets_no_step():
    assert decode(noisy_scores(np.zeros(100, int), np.random.default_rng(0)), TAUGHT) == []


@pytest.mark.parametrize("seed", range(50))
def test_a_proposal_has_no_overlap_and_stays_within_its_video(seed):
    random = np.random.default_rng(seed)
    taught = Run("a", tuple(RunStep(name, 3 * n, 3 * n + 2) for n, name in enumerate("abcd")))
    ends = random.uniform(-0.5, 11, 4).round(random.integers(3)).tolist()
    found = [
        ProposedStep(step=name, start=end - random.choice([0, 2]), end=end)
        for name, end in zip("abcd", ends, strict=True)
    ]
    proposal = assemble(found, taught, 10.005, lambda _: random.uniform(0, 5))
    assert all(0 <= each.start < each.end <= 10.005 for each in proposal.steps)
    assert all(earlier.end <= later.start for earlier, later in pairwise(proposal.steps))
    assert sorted([*(each.step for each in proposal.steps), *proposal.missing]) == list("abcd")


def test_steps_that_show_together_and_time_without_a_step_are_marked():
    taught = Run("a", (RunStep("a", 0, 2), RunStep("b", 3, 5)))
    proposal = assemble([ProposedStep(step=name, start=4, end=4) for name in "ab"], taught, 30, lambda _: 1)
    assert "their order is a guess" in proposal.steps[1].doubt
    assert proposal.doubts == ("No step was found from 4.3 to 30.0 s.",)
