"""The outline of a place, from what changes with its step in each run."""

import numpy as np

from prego_export.parts.places import steady_blobs


def test_a_part_that_a_hand_hid_in_most_runs_is_not_taken_for_a_piece_of_the_next_one():
    own, other_piece, earlier = np.zeros((3, 40, 40), bool)
    own[5:10, 5:10] = other_piece[5:10, 30:35] = earlier[20:35, 20:30] = True
    # In the last run, a wrong label hides the step's own part too.
    strengths = [(60, 25, 90), (70, 20, 70), (65, 30, 40), (55, 22, 2), (3, 1, 1)]
    changes = [a * own + b * other_piece + c * earlier for a, b, c in strengths]
    assert (steady_blobs(own | other_piece | earlier, changes) == own | other_piece).all()
