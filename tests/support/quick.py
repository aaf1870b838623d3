"""`--quick`: a test is skipped as soon as it reaches for another program, video or a trained model."""

import os
import sys
import threading

import pytest
from hypothesis import settings

SLOW_LIBRARIES = {"av", "llama_cpp", "playwright", "torch"}


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="Run only the tests of logic, files and storage.")


def pytest_configure(config):
    if not config.option.quick:
        return
    config.option.reportchars = "fE"
    os.environ.pop("PREGO_DATA", None)
    settings.register_profile("quick", max_examples=15)
    settings.load_profile("quick")


def pytest_collection(session):
    if session.config.option.quick and session.config.option.dist == "no":  # it starts no workers itself
        sys.addaudithook(skip_if_slow)


def skip_if_slow(event, arguments):
    is_slow = event == "subprocess.Popen" or (event == "import" and arguments[0] in SLOW_LIBRARIES)
    if is_slow and threading.current_thread() is threading.main_thread():
        pytest.skip("too slow for --quick", allow_module_level=True)
