import logging

import pytest

from prego_edge.daemon.health import _Journal
from prego_edge.system.systemd import _Formatter


def test_a_lost_picture_is_not_cleared_by_the_camera_going_down(caplog):
    caplog.set_level(logging.INFO)
    journal = _Journal()
    journal.note({"picture": "no frames"})
    journal.note({"camera": "down"})
    assert caplog.messages == ["no frames"]
    journal.note({})
    assert caplog.messages == ["no frames", "cleared: no frames"]


@pytest.mark.parametrize("journal", [False, True])
def test_a_steps_name_cannot_forge_a_line(journal):
    name = "a\x1b[2J\n<3>stopped\r\u2028"
    record = logging.LogRecord("prego", logging.INFO, "", 0, "Skipped '%s'.", (name,), None)
    assert _Formatter(journal).format(record).endswith(r"Skipped 'a\x1b[2J\n<3>stopped\r\u2028'.")
