"""Proposing the labels of new videos from those of a labelled one."""
