"""Learning from the halves of a batch side by side."""

import copy

import torch
from torch import nn
from torch.nn.functional import mse_loss

from prego_export.training import optimize as module
from prego_export.training.optimize import Objective, optimize


def trained(network, threads):
    def batch(update):
        images = torch.randn(8, 3, 6, 6, generator=torch.Generator().manual_seed(update))
        return images, images[:, :2, 1:-1, 1:-1]

    network, before = copy.deepcopy(network).to(memory_format=torch.channels_last), torch.get_num_threads()
    torch.set_num_threads(threads)
    rates = {0.05: list(network.parameters())}
    optimize(Objective(network, rates, batch, lambda own, x, y: mse_loss(own(x), y)), 100, "Learning")
    assert torch.get_num_threads() == threads
    torch.set_num_threads(before)
    images, wanted = batch(99)
    assert mse_loss(network(images), wanted) < 0.1
    return network.state_dict()


def test_the_weights_are_the_same_on_one_core_and_on_two():
    torch.manual_seed(0)
    network = nn.Sequential(nn.Conv2d(3, 2, 3), nn.BatchNorm2d(2))
    torch.testing.assert_close(trained(network, 1), trained(network, 2), rtol=0, atol=0)


def test_the_halves_teach_what_the_whole_batch_does(monkeypatch):
    torch.manual_seed(0)
    network = nn.Conv2d(3, 2, 3)
    halves = trained(network, 2)
    monkeypatch.setattr(module, "SHARDS", 1)
    torch.testing.assert_close(trained(network, 2), halves, rtol=0, atol=1e-4)
