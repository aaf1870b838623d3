"""The C library's allocator, set for work that frees and takes the same large tensors over and over."""

import ctypes
import platform

from prego_edge.system.files import MIB

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # of mallopt(3)


def reuse_freed_memory() -> None:
    """By default glibc hands it back to the kernel, and every update on a CPU faults its pages in again."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_THRESHOLD, 32 * MIB)  # the most that it allows
        mallopt(M_TRIM_THRESHOLD, 512 * MIB)
