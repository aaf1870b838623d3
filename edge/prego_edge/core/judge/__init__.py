"""Judging: which unit a step belongs to, what was out of sight, mistakes and verdicts."""
