import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from prego_edge.vision.frames import Frame
from prego_export.splice import join

RATE = 6  # so that a whole fade is three frames
SHADES = [Frame(np.full((1, 1, 3), shade, np.uint8), 0) for shade in range(256)]


def shades_of(frames):
    return [int(frame.image[0, 0, 0]) for frame in frames]


def test_clips_fade_into_each_other():
    frames, starts = join(SHADES, [[0] * 7, [200] * 7, [100] * 2], RATE)
    assert shades_of(frames) == [0, 0, 0, 0, 50, 100, 150, 200, 200, 200, 150, 100]
    assert starts == [0, 4 / RATE, 10 / RATE]


@given(st.lists(st.integers(0, 12), min_size=1, max_size=8))
def test_a_clip_first_shows_at_its_stated_start(lengths):
    for lit, length in enumerate(lengths):
        frames, starts = join(SHADES, [[255 * (n == lit)] * each for n, each in enumerate(lengths)], RATE)
        showing = [frame.at for frame in frames if frame.image.any()]
        assert len(showing) == length
        assert showing[:1] == [starts[lit]][:length]
