"""A station and a plain web server that holds its orders, and is sometimes wrong."""

import json
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from prego_edge.bundle import Bundle, download, seal
from prego_edge.bundle.updates import BundleSlot
from prego_edge.config import Config
from prego_edge.daemon.orders import OrderFollower
from prego_edge.transport.update_source import UpdateSettings
from tests.support.broker_fixtures import wait_until
from tests.support.programs import edge


class Site:
    def __init__(self, folder):
        self.folder, self.asked, self.moved = folder / "updates", [], False
        (self.folder / "stations").mkdir(parents=True)
        (self.folder / "stations/st1.json").write_text("null")
        site = self

        class Handler(SimpleHTTPRequestHandler):
            def do_GET(self):
                site.asked.append(self.path.rpartition("/")[2])
                if not site.moved:
                    return super().do_GET()
                self.send_response(302)
                self.send_header("Location", "/elsewhere")
                self.end_headers()

            def log_message(self, *_):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder))
        self.url = f"http://127.0.0.1:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, args=[0.01], daemon=True).start()

    def publish(self, based_on, **files):
        draft = shutil.copytree(based_on, self.folder / "bundles/draft")
        for name, content in files.items():
            (draft / name).write_text(content)
        return Bundle.open(draft.rename(draft.with_name(seal(draft).hash)))

    def order(self, name, bundle_hash):
        (self.folder / "order").write_text(json.dumps({"id": name, "bundle": bundle_hash}))
        (self.folder / "order").replace(self.folder / "stations/st1.json")


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path / "site")
    yield site
    site.server.shutdown()
    site.server.server_close()


@pytest.fixture
def slot(tmp_path, colour_bundle):
    return BundleSlot(colour_bundle, tmp_path / "state")


@pytest.fixture
def follower(tmp_path, site, colour_bundle):
    settings = {
        "camera": {"source": "0"},
        "mqtt": {"url": "mqtt://127.0.0.1"},
        "state_dir": tmp_path / "state",
    }
    config = Config(station="st1", bundle=colour_bundle, **settings)
    follower = OrderFollower(config, UpdateSettings(url=site.url, interval=0.1))
    yield follower
    follower.close()


def wait_for_problem(follower, cause):
    wait_until(lambda: cause in (follower.status()[1] or ""), explain=follower.status)


def wait_taken(follower, order):
    wait_until(lambda: follower.status() == (order, None), explain=follower.status)


def test_only_changed_files_are_fetched_and_going_back_needs_none(site, slot, follower, colour_bundle):
    new = site.publish(colour_bundle, **{"Schräubchen #1 50%.txt": "new"})
    site.order("1", new.hash)
    wait_taken(follower, "1")
    assert slot.load(lambda bundle: bundle.hash) == new.hash
    site.order("2", Bundle.open(colour_bundle).hash)
    wait_taken(follower, "2")
    assert slot.load(lambda bundle: bundle.path) == colour_bundle
    assert len([name for name in site.asked if name != "st1.json"]) == 2


def test_a_damaged_file_is_refused_and_the_download_goes_on_once_it_is_mended(
    site, slot, follower, colour_bundle
):
    new = site.publish(colour_bundle, first="whole", second="whole")
    (new.path / "second").write_text("who")
    site.order("1", new.hash)
    wait_for_problem(follower, "second arrived damaged")
    assert not slot.update_waiting()
    (new.path / "second").write_text("whole")
    wait_taken(follower, "1")
    assert slot.load(lambda bundle: bundle.hash) == new.hash and site.asked.count("first") == 1


def test_a_source_that_is_wrong_changes_nothing(site, slot, follower, colour_bundle):
    new = site.publish(colour_bundle, note="new")
    site.order("1", "0" * 16)
    wait_for_problem(follower, "it has no manifest.json")
    new.path.rename(new.path.with_name("0" * 16))
    wait_for_problem(follower, f"sent bundle {new.hash} in its place")
    (new.path.with_name("0" * 16) / "manifest.json").write_text('{"format": 1, "files": {"../x": ""}}')
    site.order("2", "0" * 16)
    wait_for_problem(follower, "outside the bundle")
    site.order("3", "../bundles")
    wait_for_problem(follower, "did not answer with an order")
    site.moved = True
    wait_for_problem(follower, "HTTP 302")
    assert "elsewhere" not in site.asked and not slot.update_waiting()


def test_a_download_leaves_room_for_events(site, slot, follower, colour_bundle, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(download, "KEEP_FREE", 2**60)
        site.order("1", site.publish(colour_bundle, note="new").hash)
        wait_for_problem(follower, "the station's disk has less than")
    wait_taken(follower, "1")


def test_a_bundle_that_does_not_load_is_tried_again_only_for_a_new_order(site, slot, follower, colour_bundle):
    def no_memory(_):
        raise MemoryError("the engine does not fit")

    new = site.publish(colour_bundle, note="new")
    site.order("1", new.hash)
    wait_taken(follower, "1")
    slot.try_update(no_memory)
    asked = len(site.asked)
    wait_until(lambda: len(site.asked) > asked + 1)
    assert follower.status() == ("1", "the update did not load: the engine does not fit")
    assert not slot.update_waiting()
    site.order("2", new.hash)
    wait_taken(follower, "2")
    assert slot.update_waiting()


@pytest.mark.parametrize(
    "url", ["console:8080", "file:///srv", "http://kim:secret@console", "http://c:x", ""]
)
def test_only_a_web_address_is_a_source(url):
    with pytest.raises(ValueError, match="expected the console's address"):
        UpdateSettings(url=url)


def test_a_station_that_waits_for_its_first_bundle_says_so_and_can_be_stopped(site, daemon, mes, tmp_path):
    station = daemon(bundle=tmp_path / "none", updates={"url": site.url}).start()
    mes.hears.wait_for("status", checking=False, problems={"start": f"waiting for a bundle from {site.url}"})
    station.stop()
    assert (
        f"ok   updates   {site.url} orders no bundle yet"
        in edge("doctor", "--config", station.config, check=False).stdout
    )
