"""Whole shifts with a known truth. `python -m benchmarks.shift` runs a hundred times as many units."""

import pytest

from tests.support.shift import PROCEDURES, tally, work_shift

each_line = pytest.mark.parametrize(
    ("procedure", "scans"), [(name, scans) for name in PROCEDURES for scans in (False, True)]
)


@each_line
def test_a_shift_full_of_trouble_passes_no_faulty_unit_and_forgets_none(procedure, scans):
    units = work_shift(procedure, 300, seed=scans, scans=scans, trouble_rate=0.3)
    counts = tally(units)
    assert (counts["false pass, under two troubles"], counts["seen, in no verdict"]) == (0, 0)
    assert counts["good, failed"] <= 2 < counts["good, passed"]


@each_line
def test_in_a_calm_shift_correct_units_pass_and_faulty_ones_fail(procedure, scans):
    units = work_shift(procedure, 150, seed=not scans, scans=scans, troubles=())
    assert {tuple(unit.results) for unit in units if unit.fault is None} == {("pass",)}
    assert {tuple(unit.results) for unit in units if not unit.is_good} == {("fail",)}
