import pytest
import torch

from prego_edge.core.graph.rules import learn
from prego_edge.core.runs import Run, RunStep
from prego_export.evaluation import judge
from prego_export.networks.heads import make_head
from prego_export.paper.oadtr import EncoderAgainstDecoder, Footage, mean_average_precision, train

STEPS = ("base", "cabin", "roof")
FRAMES_A_STEP, RATE = 6, 4


def footage(order):
    labels = torch.tensor(order).repeat_interleave(FRAMES_A_STEP)
    return Footage(3 * torch.eye(8)[labels] + 0.1 * torch.randn(len(labels), 8), labels)


def test_the_decoder_disagrees_with_the_encoder_at_a_skipped_step_alone():
    torch.manual_seed(0)
    network = make_head("oadtr-decoder", 8, 1 + len(STEPS))
    train(network, [footage([1, 2, 3]) for _ in range(4)], batches=120)
    rules = learn([Run("correct", tuple(map(RunStep, STEPS)))])

    def flagged(order):
        video = EncoderAgainstDecoder(network, footage(order).features, STEPS, RATE, lead=FRAMES_A_STEP)
        (result,) = judge(rules, [Run("seen", tuple(map(RunStep, video.seen)))], video)
        return video.seen, result.flagged

    assert flagged([1, 2, 3]) == (list(STEPS), set())
    assert flagged([1, 3, 3]) == (["base", "roof"], {1})


def test_mean_average_precision_leaves_out_idle():
    probabilities = torch.tensor([[0.1, 0.9, 0.0], [0.2, 0.8, 0.0], [0.0, 0.7, 0.3], [0.0, 0.1, 0.9]])
    labels = torch.tensor([1, 0, 1, 2])
    assert mean_average_precision(probabilities, labels) == pytest.approx(((1 + 2 / 3) / 2 + 1) / 2)
