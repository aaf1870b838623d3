import logging

from prego_edge.daemon.health import _Journal


def test_a_lost_picture_is_not_cleared_by_the_camera_going_down(caplog):
    caplog.set_level(logging.INFO)
    journal = _Journal()
    journal.note({"picture": "no frames"})
    journal.note({"camera": "down"})
    assert caplog.messages == ["no frames"]
    journal.note({})
    assert caplog.messages == ["no frames", "cleared: no frames"]
