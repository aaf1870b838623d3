"""The store gives back what was committed, or says that it is damaged. It never invents."""

import random
import shutil

import pytest

from prego_edge.errors import PregoError
from prego_edge.system.store import FILE, Store, in_use

RECORDS = {f"event/{number}": f"payload {number} " * 30 for number in range(300)}


def filled(folder):
    store = Store(folder)
    for key, value in RECORDS.items():
        store.put(key, value)
    store.commit()
    return store


def reopened(folder):
    store = Store(folder)
    store.close()
    return store


def test_only_what_was_committed_comes_back_and_in_order(tmp_path):
    store = filled(tmp_path)
    store.put("event/never", "committed")
    store.remove("event/0")
    store.roll_back()
    store.close()
    assert list(reopened(tmp_path).under("event/").items()) == list(RECORDS.items())


@pytest.mark.parametrize("seed", range(60))
def test_damage_anywhere_is_noticed_and_mended(tmp_path, seed):
    filled(tmp_path).close()
    chance, content = random.Random(seed), bytearray((tmp_path / FILE).read_bytes())
    start, length = chance.randrange(chance.choice([120, 4096, len(content)])), chance.choice([1, 50, 4096])
    content[start : start + length] = chance.choice([bytes(length), chance.randbytes(length)])
    (tmp_path / FILE).write_bytes(content[: chance.choice([None, None, None, start])])

    store = reopened(tmp_path)
    saved = store.under("event/")
    assert saved.items() <= RECORDS.items()
    assert store.was_damaged or saved == RECORDS
    mended = reopened(tmp_path)
    assert (mended.was_damaged, mended.fault, mended.under("event/")) == (False, None, saved)


def test_one_zeroed_page_costs_only_the_records_near_it(tmp_path):
    filled(tmp_path).close()
    with (tmp_path / FILE).open("r+b") as file:
        file.seek(10 * 4096)
        file.write(bytes(4096))
    assert len(RECORDS) - 25 < len(reopened(tmp_path).under("event/")) < len(RECORDS)


@pytest.mark.parametrize("harm", [lambda folder: (folder / FILE).write_bytes(bytes(9000)), shutil.rmtree])
def test_a_file_harmed_while_running_is_written_again(tmp_path, harm):
    store = filled(tmp_path / "state")
    harm(tmp_path / "state")
    store.close()
    assert reopened(tmp_path / "state").under("event/") == RECORDS


def test_a_later_format_is_refused_and_left_whole(tmp_path):
    store = filled(tmp_path)
    store.put("format", "2")
    store.close()
    before = (tmp_path / FILE).read_bytes()
    with pytest.raises(PregoError, match="state format 2"):
        Store(tmp_path)
    assert (tmp_path / FILE).read_bytes() == before


def test_a_state_folder_serves_one_daemon(tmp_path):
    store = Store(tmp_path)
    assert in_use(tmp_path)
    with pytest.raises(PregoError, match="another prego-edge"):
        Store(tmp_path)
    store.close()
    assert not in_use(tmp_path)
