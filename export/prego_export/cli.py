"""The `prego-export` command line."""

import gc

from prego_edge.cli import run_program
from prego_export import commands


def main() -> None:
    # PyTorch and its exporter make millions of objects, which Python would search for garbage too often.
    gc.set_threshold(100_000)
    run_program("prego-export", "Turn videos and trained models into what a station runs.", commands)
