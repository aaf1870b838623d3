"""The slot on its own, and `prego-edge update` against the real daemon."""

import os
import shutil
import subprocess
import sys
from contextlib import ExitStack

import pytest

from prego_edge.bundle import Bundle, seal
from prego_edge.bundle.updates import BundleSlot, Change
from prego_edge.daemon.update_request import Updates
from prego_edge.errors import PregoError
from tests.support.colour_fixtures import STEPS, write_colour_bundle
from tests.support.daemon_fixtures import STATION
from tests.support.programs import edge, refusal


@pytest.fixture(scope="module")
def bundles(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundles")
    orders = [STEPS[turn:] + STEPS[:turn] for turn in range(4)]
    return [Bundle.open(write_colour_bundle(folder / order[0], order)) for order in orders]


@pytest.fixture
def changes():
    return []


@pytest.fixture
def slot(tmp_path, bundles, changes):
    shutil.copytree(bundles[0].path, tmp_path / "configured")
    return BundleSlot(tmp_path / "configured", tmp_path / "state", changes.append)


def stage(slot, bundle):
    with ExitStack() as stack:
        slot.stage(
            bundle, {name: stack.enter_context(bundle.file(name).open("rb")) for name in bundle.checksums}
        )


def its_hash(bundle):
    return bundle.hash


def test_without_updates_nothing_is_written(slot, bundles, tmp_path):
    assert slot.load(its_hash) == bundles[0].hash
    assert not slot.update_waiting() and not (tmp_path / "state").exists()


def test_an_open_cycle_resumes_with_the_bundle_that_began_it(slot, bundles):
    stage(slot, bundles[1])
    assert slot.load(its_hash, mid_cycle=True) == bundles[0].hash
    assert slot.load(its_hash) == bundles[1].hash


def test_an_update_mends_a_missing_bundle_even_mid_cycle(slot, bundles, tmp_path):
    shutil.rmtree(tmp_path / "configured")
    with pytest.raises(PregoError, match="no such bundle"):
        slot.load(its_hash)
    stage(slot, bundles[1])
    assert slot.load(its_hash, mid_cycle=True) == bundles[1].hash


def test_only_the_current_and_previous_copies_are_kept(slot, bundles, tmp_path):
    for bundle in bundles[1:]:
        stage(slot, bundle)
        slot.load(its_hash)
    kept = {path.name for path in (tmp_path / "state/bundles").iterdir()}
    assert kept == {"slot.json", bundles[2].hash, bundles[3].hash}
    slot.roll_back()
    assert slot.load(its_hash) == bundles[2].hash


def test_updating_twice_to_one_bundle_keeps_the_way_back(slot, bundles):
    for _ in range(2):
        stage(slot, bundles[1])
        slot.load(its_hash)
    slot.roll_back()
    assert slot.load(its_hash) == bundles[0].hash


def test_an_update_withdrawn_after_it_loaded_is_not_adopted(slot, bundles):
    stage(slot, bundles[1])
    assert slot.try_update(its_hash) == bundles[1].hash
    assert slot.roll_back() is None
    assert not slot.adopt() and slot.load(its_hash) == bundles[0].hash


@pytest.mark.parametrize("retry_comes_first", [False, True])
def test_a_retried_rollback_leaves_the_bundle_withdrawn(slot, bundles, retry_comes_first):
    for bundle in bundles[1:3]:
        stage(slot, bundle)
        slot.load(its_hash)
    for _ in range(1 + retry_comes_first):
        assert slot.roll_back() == bundles[1].hash
    assert slot.load(its_hash) == bundles[1].hash
    assert slot.roll_back() is None
    assert slot.load(its_hash) == bundles[1].hash
    stage(slot, bundles[3])
    slot.load(its_hash)
    assert slot.roll_back() == bundles[1].hash


def test_a_retried_withdrawal_of_a_waiting_update_keeps_the_bundle_in_use(slot, bundles):
    stage(slot, bundles[1])
    slot.load(its_hash)
    stage(slot, bundles[2])
    assert [slot.roll_back(), slot.roll_back()] == [None, None]
    assert slot.load(its_hash) == bundles[1].hash


def test_a_copy_damaged_after_staging_is_refused(slot, bundles, changes):
    stage(slot, bundles[1])
    (slot.path(bundles[1].hash) / "colours.onnx").write_bytes(b"")
    assert slot.load(its_hash) == bundles[0].hash
    assert [(change.outcome, "damaged" in change.reason) for change in changes] == [("refused", True)]


def test_replacing_the_configured_bundle_ends_the_updates(slot, bundles, tmp_path):
    stage(slot, bundles[1])
    slot.load(its_hash)
    shutil.rmtree(tmp_path / "configured")
    assert slot.load(its_hash) == bundles[1].hash
    shutil.copytree(bundles[2].path, tmp_path / "configured")
    assert slot.load(its_hash) == bundles[2].hash


def test_a_zeroed_record_is_reported_once(slot, bundles, changes, tmp_path):
    stage(slot, bundles[1])
    (tmp_path / "state/bundles/slot.json").write_bytes(bytes(200))
    assert [slot.load(its_hash), slot.load(its_hash)] == [bundles[0].hash] * 2
    assert len(changes) == 1 and "slot.json was damaged" in changes[0].reason


def test_a_full_disk_postpones_an_update(slot, bundles, monkeypatch):
    def no_space(_):
        raise OSError(28, "No space left on device")

    stage(slot, bundles[1])
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", no_space)
        assert slot.load(its_hash) == bundles[0].hash
        assert not slot.update_waiting()
    assert slot.load(its_hash) == bundles[1].hash


@pytest.mark.parametrize(("deaths", "survivor"), [(1, 1), (2, 0)])
def test_a_bundle_that_kills_the_daemon_twice_is_dropped(slot, bundles, changes, tmp_path, deaths, survivor):
    stage(slot, bundles[1])
    program = (
        "import os, pathlib, prego_edge.bundle.updates as u; "
        "u.BundleSlot(pathlib.Path('configured'), pathlib.Path('state')).load(lambda _: os._exit(9))"
    )
    for _ in range(deaths):
        assert subprocess.run([sys.executable, "-c", program], cwd=tmp_path).returncode == 9
    assert slot.load(its_hash) == bundles[survivor].hash
    died = Change("refused", bundles[1].hash, "the daemon died 2 times while loading it")
    assert (died in changes) == (deaths == 2)


def test_the_daemon_swaps_between_cycles_and_goes_back_on_request(daemon, mosquitto, bundles):
    heard = mosquitto.subscribe()
    station = daemon(bundle=bundles[0].path).start()
    heard.wait_for("status", bundle=bundles[0].hash)
    heard.command(STATION, "start", serial="open")

    waiting = edge("update", bundles[1].path, "--config", station.config, "--wait", 2, check=False)
    assert waiting.returncode == 75 and "is staged" in waiting.stderr
    heard.command(STATION, "reset")
    assert heard.wait_for("verdict", serial="open")["bundle"] == bundles[0].hash
    heard.wait_for("bundle", outcome="switched", bundle=bundles[1].hash)

    assert bundles[0].hash in edge("update", "--rollback", "--config", station.config).stdout
    heard.wait_for("bundle", bundle=bundles[0].hash, previous=bundles[1].hash)


def test_a_bundle_that_loads_here_but_not_in_the_daemon_is_rolled_back(daemon, mosquitto, bundles):
    heard = mosquitto.subscribe()
    fail_on_updates = f"""
import prego_edge.daemon.loading as parts
real = parts.load_recognizer
def load(bundle, *rest):
    if bundle.hash == {bundles[1].hash!r}:
        raise MemoryError("the engine does not fit")
    return real(bundle, *rest)
parts.load_recognizer = load"""
    station = daemon(bundle=bundles[0].path).start(before=fail_on_updates)
    heard.wait_for("status", bundle=bundles[0].hash)

    assert "the engine does not fit" in refusal(edge, "update", bundles[1].path, "--config", station.config)
    heard.wait_for("bundle", outcome="refused", refused=bundles[1].hash, bundle=bundles[0].hash)
    assert heard.command(STATION, "start")["ok"]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda bundle: (bundle / "colours.onnx").write_bytes(b"cut"), "colours.onnx: damaged"),
        (lambda bundle: (bundle / "manifest.json").unlink(), "not a bundle"),
        (lambda bundle: ((bundle / "colours.onnx").write_bytes(b"cut"), seal(bundle)), "colours.onnx"),
    ],
    ids=["checksum", "no manifest", "sealed but broken"],
)
def test_a_bad_bundle_is_refused_before_anything_changes(tmp_path, bundles, damage, cause):
    config = tmp_path / "edge.yaml"
    config.write_text(
        "{station: a, bundle: b, state_dir: state, camera: {source: '0'}, mqtt: {url: 'mqtt://b'}}"
    )
    damage(shutil.copytree(bundles[1].path, tmp_path / "new"))
    with pytest.raises(PregoError, match=cause):
        Updates(config).install(tmp_path / "new", wait=0)
    with pytest.raises(PregoError, match="no earlier bundle"):
        Updates(config).roll_back(wait=0)
    assert not (tmp_path / "state").exists()
