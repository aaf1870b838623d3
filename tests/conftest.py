import os
from pathlib import Path

import pytest
from hypothesis import settings

import prego_edge  # noqa: F401  It turns off the telemetry of ONNX Runtime, which some tests import first.

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

# Fixtures that several folders share.
pytest_plugins = [
    f"tests.support.{file.stem}" for file in (Path(__file__).parent / "support").glob("*_fixtures.py")
]
pytest_plugins.append("tests.support.quick")
pytest.register_assert_rewrite("tests.support")


@pytest.fixture(scope="session")
def data():
    if "PREGO_DATA" not in os.environ:
        pytest.skip("needs the evaluation data: set PREGO_DATA")
    return Path(os.environ["PREGO_DATA"]).resolve()


def pytest_collection_modifyitems(items):
    """The files that teach a recognizer go first, so that none is left to run alone at the end."""
    teaching = {
        item.path
        for item in items
        if {"assembly_bundle", "cart_bundle", "handwash_bundle", "lego_bundle"} & set(item.fixturenames)
    }
    items.sort(key=lambda item: item.path not in teaching)
