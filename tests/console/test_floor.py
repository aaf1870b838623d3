"""A pass is on the screen only while it must be about the unit in front of the operator."""

import pytest

from prego_console.live import floor
from prego_console.messages import Event, LiveProgress, Status
from tests.support.console_fixtures import Line


def checking(**fields):
    return Status(**{"state": "online", "checking": True, **fields})


@pytest.fixture
def passed():
    station = floor.Station("st1")
    station.hear_status(checking())
    for payload in Line().unit("A"):
        station.hear_event(Event(**payload), is_current=True)
    station.hear_status(checking(last_seq=station.verdict.seq))
    assert station.standing_verdict.result == "pass"
    return station


@pytest.mark.parametrize(
    "happening",
    [
        lambda station: station.lose(),
        lambda station: station.hear_status(checking(checking=False)),
        lambda station: station.hear_status(Status(state="offline")),
        lambda station: station.hear_status(checking(last_seq=99)),
        lambda station: station.hear_progress("live", LiveProgress(cycle="next")),
    ],
)
def test_a_pass_never_comes_back(passed, happening):
    happening(passed)
    assert not passed.standing_verdict
    passed.hear_status(checking(last_seq=passed.verdict.seq))
    passed.hear_progress("live", LiveProgress())
    passed.hear_event(passed.verdict, is_current=True)
    assert not passed.standing_verdict


@pytest.mark.parametrize("limit", ["SILENT_AFTER", "PASS_SHOWN_FOR"])
def test_time_takes_a_pass_away(passed, monkeypatch, limit):
    monkeypatch.setattr(floor, limit, -1)
    assert not passed.standing_verdict


def test_a_late_or_overtaken_pass_is_not_shown():
    station, line = floor.Station("st1"), Line()
    station.hear_status(checking())
    late, overtaken, failed = line.unit("A")[-1], line.unit("B")[-1], line.unit("C", "fail", alarm="x")[-1]
    station.hear_event(Event(**late | {"late": True}), is_current=True)
    assert not station.standing_verdict
    for payload in (failed, overtaken):
        station.hear_event(Event(**payload), is_current=True)
    assert station.standing_verdict.result == "fail"
