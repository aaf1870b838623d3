"""The station's hold times and limits, from correct runs alone."""

from collections.abc import Container
from itertools import pairwise

import numpy as np

from prego_edge.errors import PregoError
from prego_edge.vision.inference.recognizer import Recognition, Recognizer
from prego_edge.vision.motion import Calibration, known_shares
from prego_export.progress import track
from prego_export.training.footage import Footage, Stretch
from prego_export.training.holds import (
    MARGIN,
    SHORT,
    Recognized,
    fit_early_holds,
    fit_holds,
    fit_unclear_hold,
    fit_unknown_hold,
    lengths_at,
)

# In units of the distance between classes. One held-out run cannot show how far another bench lies.
LEAST_DISTANCE_LIMIT = 0.65


def calibrate(recognizer: Recognizer, footage: Footage, held_out: Container[int]) -> Calibration:
    answers = _recognize_stretches(recognizer, footage, held_out)
    distances = [each.novelty[0] for _, recognitions in answers for each in recognitions]
    limit = max(LEAST_DISTANCE_LIMIT, MARGIN * float(np.quantile(distances, 0.98)))
    recognized = [
        Recognized(stretch.label, np.array([known_shares(each, limit) for each in recognitions]))
        for stretch, recognitions in answers
    ]
    labels = [stretch.label for stretch in footage.stretches]
    seconds = [len(stretch.indexes) / footage.rate for stretch in footage.stretches]
    short, usual = (lengths_at(quantile, labels, seconds, footage.classes) for quantile in (SHORT, 0.5))
    holds = fit_holds(recognized, short, footage.rate)
    return Calibration(
        holds=holds.round(3).tolist(),
        early_holds=fit_early_holds(holds, _successions(footage), short).round(3).tolist(),
        usual_lengths=np.nan_to_num(usual, posinf=0).round(3).tolist(),
        unknown_hold=round(fit_unknown_hold(recognized, short, footage.rate), 3),
        unclear_hold=round(fit_unclear_hold(recognized, short, footage.rate), 3),
        distance_limit=round(limit, 3),
        places=tuple(colours.astype(float).round(3).tolist() for colours in footage.scenes),
    )


def _successions(footage: Footage) -> set[tuple[int, int]]:
    number = {step: index for index, step in enumerate(footage.spec.steps, start=1)}
    return {(number[a], number[b]) for each in footage.recordings for a, b in pairwise(each.run.names)}


def _recognize_stretches(
    recognizer: Recognizer, footage: Footage, runs: Container[int]
) -> list[tuple[Stretch, list[Recognition]]]:
    """The recognizer's answers in each stretch of those runs."""
    answers, run = [], None
    for stretch in track([each for each in footage.stretches if each.run in runs], "Calibrating"):
        if stretch.run != run:
            run = stretch.run
            recognizer.reset()
        recognitions = [each for index in stretch.indexes if (each := recognizer.recognize(footage[index]))]
        if recognitions:
            answers.append((stretch, recognitions))
    if not answers:
        raise PregoError("training failed: the recognizer answers NaN; try another --seed or --backbone")
    return answers
