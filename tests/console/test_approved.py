"""Approved bundles, as files."""

from prego_console.studio.approved import approve, approved_bundles
from prego_edge.bundle import Bundle
from tests.support.colour_fixtures import STEPS, write_colour_bundle


def test_an_approval_keeps_its_bundle_through_later_teaching(tmp_path):
    taught = tmp_path / "bundle"
    first = approve(tmp_path, "cart 2.0", Bundle.open(write_colour_bundle(taught)), "kim")
    assert approve(tmp_path, "cart 2.0", Bundle.open(taught), "ola") == first
    second = approve(tmp_path, "cart 2.0", Bundle.open(write_colour_bundle(taught, STEPS[::-1])), "ola")
    (first.path.parent / "notes.json").write_text("{")

    assert approved_bundles(tmp_path) == [second, first]
    assert (first.product, first.approval.name) == ("cart 2.0", "kim")
    assert Bundle.open(first.path).hash == first.approval.hash != second.approval.hash
