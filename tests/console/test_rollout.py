"""From the console's page to real daemons: one station, the rest, and back."""

import subprocess

import pytest
from playwright.sync_api import expect

from prego_console.history.database import open_database
from prego_console.history.logins import Logins
from prego_console.live.floor import Floor
from prego_console.messages import Status
from prego_console.rollout.fleet import Fleet
from prego_console.studio.approved import approve
from prego_edge.bundle import Bundle
from prego_edge.errors import PregoError
from tests.support.broker_fixtures import wait_until
from tests.support.colour_fixtures import STEPS, write_colour_bundle
from tests.support.programs import edge


@pytest.fixture(scope="module")
def old(colour_bundle):
    return Bundle.open(colour_bundle)


@pytest.fixture(scope="module")
def new(tmp_path_factory):
    return Bundle.open(write_colour_bundle(tmp_path_factory.mktemp("new") / "bundle", STEPS[::-1]))


def test_one_station_then_the_rest_and_back(console, daemon, mes, tab, old, new):
    running = console()
    approve(running.folder, "<b>'cart'", new, "Kim")
    updates = {"url": running.url, "interval": 0.2}
    first, _, away = [daemon(station=f"st{number}", updates=updates).start() for number in (1, 2, 3)]
    running.start()
    wait_until(lambda: [each["bundle"] for each in running.get("/api/rollout")] == [old.hash] * 3)
    away.stop()
    cycle = mes.do("start", serial="in hand")["cycle"]
    tab.on("dialog", lambda dialog: dialog.accept())
    tab.goto(f"{running.url}/rollout")
    rows = {
        number: tab.get_by_role("row").filter(has=tab.get_by_role("link", name=f"st{number}"))
        for number in (1, 2, 3)
    }

    expect(tab.get_by_role("button", name="Roll out to these 3")).to_be_disabled()
    tab.get_by_role("button", name="Roll out to st1").click()
    expect(rows[1]).to_contain_text(f"Swaps to <b>'cart' {new.hash[:8]} after this unit")
    mes.steps(*STEPS)
    verdict = mes.hears.wait_for("verdict", cycle=cycle)
    assert (verdict["result"], verdict["bundle"]) == ("pass", old.hash)
    expect(rows[1]).to_contain_text("Runs this bundle")

    tab.get_by_role("button", name="Roll out to these 2").click()
    expect(rows[2]).to_contain_text("Runs this bundle")
    expect(rows[3]).to_contain_text("when it is back")
    running.kill()
    away.start()
    running.start()
    expect(rows[3]).to_contain_text("Runs this bundle")

    edge("update", "--rollback", "--config", first.config)
    expect(rows[1]).to_contain_text("Changed at the station")
    tab.get_by_role("button", name=f"All 2 back to bundle {old.hash[:8]}").click()
    wait_until(lambda: [each["bundle"] for each in running.get("/api/rollout")] == [old.hash] * 3)


def test_a_new_station_gets_its_first_bundle_over_tls_once_it_has_the_key(
    console, daemon, mes, new, tmp_path, monkeypatch
):
    pem, key, kim = tmp_path / "console.pem", tmp_path / "updates-key", ("kim", "long enough")
    request = "openssl req -x509 -nodes -newkey rsa:2048 -subj /CN=c -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-keyout", tmp_path / "key.pem", "-out", pem], check=True)
    monkeypatch.setenv("SSL_CERT_FILE", str(pem))
    running = console("--logins", "--tls-cert", pem, "--tls-key", tmp_path / "key.pem")
    approve(running.folder, "cart", new, "Kim")
    logins = Logins(open_database(running.folder))
    logins.add("kim", "engineer", "long enough")
    logins.add("ola", "operator", "long enough")
    running.start().url = running.url.replace("http", "https")
    key.write_text("mistyped")
    updates = {"url": running.url, "interval": 0.2, "key_file": key, "ca_file": pem}
    daemon(bundle=tmp_path / "none", updates=updates).start(env={"SSL_CERT_FILE": ""})

    status = mes.hears.wait_for(
        "status", lambda status: len(status["problems"]) == 2 and "waiting" in status["problems"]["start"]
    )
    assert "updates.key_file" in status["problems"]["updates"] and not status["checking"]
    order = {"bundle": new.hash, "stations": ["st1"]}
    assert running.request("/api/rollout", order, login=("ola", "long enough"))[0] == 403
    assert running.request(f"/updates/bundles/{new.hash}/manifest.json")[0] == 401
    assert running.request("/api/rollout", order, login=kim)[0] == 200
    secret = (running.folder / "rollout" / "key").read_text().strip()
    assert secret in running.request("/rollout", login=kim)[1]
    assert running.request("/api/rollout", Authorization=f"Bearer {secret}")[0] == 401
    key.write_text(f"\ufeff{secret}\r\n")
    mes.hears.wait_for("status", lambda status: "updates" not in status["problems"], bundle=new.hash)
    mes.build("first", STEPS[::-1])
    assert mes.hears.wait_for("verdict", serial="first")["result"] == "pass"


@pytest.fixture
def floor(old):
    floor = Floor()
    for name in ("a", "b"):
        floor.admit(name).hear_status(Status(state="online", bundle=old.hash))
    return floor


def test_what_may_not_be_ordered(tmp_path, floor, old, new):
    fleet = Fleet(tmp_path, floor)
    with pytest.raises(PregoError, match="not approved, and a has not run it"):
        fleet.roll_out(new.hash, ["a"], "Kim")
    approved = approve(tmp_path, "cart", new, "Kim")
    with pytest.raises(PregoError, match="one station first"):
        fleet.roll_out(new.hash, ["a", "b"], "Kim")
    with pytest.raises(PregoError, match="No station called c"):
        fleet.roll_out(new.hash, ["c"], "Kim")
    (approved.path / "colours.onnx").write_bytes(b"cut")
    with pytest.raises(PregoError, match="damaged"):
        fleet.roll_out(new.hash, ["a"], "Kim")
    assert not Fleet(tmp_path, floor).book.orders
    assert fleet.file(new.hash, "procedure.yaml") and not fleet.file(new.hash, f"../{new.hash}.json")


def test_going_back_twice_does_not_return_to_the_bundle_that_was_left(tmp_path, floor):
    book, (one, two, three) = Fleet(tmp_path, floor).book, (digit * 16 for digit in "123")
    for bundle, ran in [(two, one), (three, two), (three, three), (two, three)]:
        book.add(bundle, {"a": ran}, "Kim")
    assert book.earlier("a") == Fleet(tmp_path, floor).book.earlier("a") == (one,)
