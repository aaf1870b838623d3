"""Sharing a network's work among the cores in large pieces.

PyTorch's own threads meet after every layer. On small networks they gain little, and beside one busy process
they mostly wait for each other.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import torch


def cores() -> int:
    return torch.get_num_threads()


def cores_each(workers: int) -> int:
    return max(1, cores() // workers)


@contextmanager
def worker_threads(wanted: int) -> Iterator[ThreadPoolExecutor]:
    """The cores go to the workers first, and only what is left over to each one's layers."""
    every, share = cores(), cores_each(wanted)
    pool = ThreadPoolExecutor(min(wanted, every), initializer=lambda: torch.set_num_threads(share))
    torch.set_num_threads(share)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(every)
