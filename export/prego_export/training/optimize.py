"""The optimizer's loop. On a CPU, the halves of each batch are learned from side by side."""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import torch
from torch import Tensor, nn

from prego_export.networks.threads import worker_threads
from prego_export.progress import track
from prego_export.training.memory import reuse_freed_memory

WARM_UP = 0.08
SHARDS = 2  # however many cores there are, since a batch norm sees only its own

Trained = TypeVar("Trained", bound=nn.Module)


@dataclass(frozen=True)
class Objective(Generic[Trained]):
    network: Trained
    rates: Mapping[float, Sequence[Tensor]]  # the parameters that learn at each
    batch: Callable[[int], Sequence[Tensor]]  # for that update, with a row for each example
    loss: Callable[..., Tensor]  # of a network and some rows of a batch


def optimize(
    objective: Objective[Trained],
    updates: int,
    label: str,
    after: Callable[[int], None] = lambda update: None,
) -> None:
    """`after` is called when an update is done. The next batch has been made by then."""
    reuse_freed_memory()
    groups = [{"params": own, "lr": rate} for rate, own in objective.rates.items()]
    parameters = [each for own in objective.rates.values() for each in own]
    optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.99), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda done: min((done + 1) / (WARM_UP * updates), (1 - done / updates) / (1 - WARM_UP))
    )
    replicas = list(_replicas(objective.network.train()))

    def gradients(shard: int, batch: Sequence[Tensor]) -> Sequence[Tensor]:
        loss = objective.loss(replicas[shard], *(each[shard :: len(replicas)] for each in batch))
        return torch.autograd.grad(loss / len(replicas), parameters, materialize_grads=True)

    with worker_threads(len(replicas)) as pool:
        batch = objective.batch(0)
        for update in track(range(updates), label):
            shards = [pool.submit(gradients, shard, batch) for shard in range(len(replicas))]
            batch = objective.batch(min(update + 1, updates - 1))
            for parameter, *own in zip(parameters, *(each.result() for each in shards), strict=True):
                # The fused optimizer needs a gradient to lie in memory as its parameter does.
                parameter.grad = torch.empty_like(parameter).copy_(sum(own[1:], own[0]))
            optimizer.step()
            schedule.step()
            after(update)
    optimizer.zero_grad()
    objective.network.eval()


def _replicas(network: Trained) -> Iterator[Trained]:
    """They share its parameters. Dropout draws from one generator, so with threads no seed would hold."""
    yield network
    is_random = any(isinstance(each, nn.Dropout) for each in network.modules())
    if next(network.parameters()).is_cpu and not is_random:
        yield from (
            copy.deepcopy(network, {id(each): each for each in network.parameters()})
            for _ in range(SHARDS - 1)
        )
