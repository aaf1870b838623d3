"""A box around a step's part corrects the place that was found."""

import cv2
import numpy as np
import pytest

from prego_edge.errors import PregoError
from prego_edge.vision.frames import Preview
from prego_export.labels import read_recordings
from prego_export.parts.study import find_views, study, take_stills
from prego_export.synthetic.film import film
from prego_export.synthetic.script import paced


def test_a_box_keeps_a_place_off_what_else_changed_in_its_step(tmp_path):
    shots = paced(
        ["place-base", "red-wire", "blue-wire", "screw", "screw", "left-wheel", "right-wheel"], 0, glances=0
    )
    video = film(tmp_path / "a.mp4", shots, 0, 7.5)
    headings, *rows, left, right = video.with_suffix(".csv").read_text().split()
    wheel = f"{left.split(',')[0]},{right.split(',')[1]},wheel"  # one label over both

    def sides(part, columns="part_x,part_y,part_width,part_height"):
        """Those of the unit on which the wheel's place lies."""
        video.with_suffix(".csv").write_text("\n".join([f"{headings},{columns}", *rows, f"{wheel},{part}"]))
        runs = take_stills(read_recordings(tmp_path), Preview(7.5, 320, 320))
        mask = study(runs, *find_views(runs)).places[-1].mask
        centres = cv2.connectedComponentsWithStats(mask.astype(np.uint8))[3][1:]
        return {"left" if x < mask.shape[1] / 2 else "right" for x, _ in centres}

    assert sides(",,,") == {"left", "right"}
    assert sides("0.1,0.2,0.35,0.6") == {"left"}
    with pytest.raises(PregoError, match="part_height is missing"):
        sides("0.1,0.2,0.35", "part_x,part_y,part_width")
