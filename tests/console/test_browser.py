"""Each user's job, in Chromium, against the real daemon and Mosquitto."""

import signal
import subprocess
import time
from contextlib import closing

import pytest
import yaml
from playwright.sync_api import expect

from prego_console.history.database import open_database
from prego_console.history.logins import Logins
from prego_console.live.floor import SILENT_AFTER
from prego_console.web.stations import HEARTBEAT
from prego_edge.bundle import PROCEDURE, Bundle, writing_bundle
from prego_edge.system.clock import timestamp
from tests.support.broker_fixtures import wait_until
from tests.support.colour_fixtures import STEPS, WITHOUT_WHEEL
from tests.support.console_fixtures import ColourCamera

MARKUP = "<img src=x>/Ü#1"
WHEEL = {"title": "车轮 <b>", "instruction": "Bis zum Anschlag drücken."}
SPEECH = "window.said = []; speechSynthesis.speak = (utterance) => said.push(utterance.text)"


@pytest.fixture
def camera():
    with closing(ColourCamera()) as camera:
        yield camera


@pytest.fixture
def station(daemon, camera, colour_bundle, tmp_path):
    with writing_bundle(tmp_path / "bundle", based_on=Bundle.open(colour_bundle)) as draft:
        (draft / PROCEDURE).write_text(
            yaml.safe_dump({"procedures": {"default": {"steps": {"wheel": WHEEL}}}})
        )
    return daemon(camera.url, bundle=tmp_path / "bundle", pictures={})


def scan(tab, serial):
    """Its keys bear one time, as a scanner's nearly do, however slowly the test sends them."""
    keyboard, now = tab.context.new_cdp_session(tab), time.time()
    for key in (*serial, "Enter"):
        keyboard.send("Input.dispatchKeyEvent", {"type": "keyDown", "key": key, "timestamp": now})
    expect(tab.locator("aside h2")).to_have_text(serial)


def press(tab, name):
    tab.get_by_role("button", name=name, exact=True).click()


def log_in(tab, name):
    tab.get_by_label("Name").fill(name)
    tab.get_by_label("Password").fill(f"{name}'s password")
    press(tab, "Log in")


def test_an_operator_builds_and_overrides_and_an_engineer_looks_the_unit_up(
    tab, console, station, camera, mes
):
    station.start()
    running, stage = console("--logins"), tab.locator("#stage")
    adding = running.command("--add-operator", "ola")
    subprocess.run(adding, input="ola's password\n" * 2, text=True, check=True, start_new_session=True)
    Logins(open_database(running.folder)).add("kim", "engineer", "kim's password")
    tab.add_init_script(SPEECH)
    running.start().wait_connected(login=("kim", "kim's password"))
    tab.goto(f"{running.url}/stations/st1")
    log_in(tab, "ola")
    expect(stage).to_contain_text("Ready for the next unit")
    tab.get_by_label("Speak alarms").check()

    scan(tab, MARKUP)
    camera.scene = "base"
    expect(stage).to_contain_text(WHEEL["instruction"])
    expect(tab.locator(".checklist .done")).to_have_text(["base"])
    camera.scene = "idle"
    mes.do("step", step="wheel", ok=False, values={"torque_nm": 2.41})
    expect(stage).to_contain_text(f"“{WHEEL['title']}” is not OK")
    expect(tab.locator(".checklist .fault")).to_have_text([WHEEL["title"]])
    expect(stage.locator("img")).to_have_js_property("naturalWidth", 480)
    assert "is not OK" in tab.evaluate("said")[-1]
    press(tab, "Alarm is wrong")
    tab.get_by_label("Another reason").fill("<i>Gauge</i> is off")
    press(tab, "Send")
    mes.hears.wait_for("dismissed", reason="<i>Gauge</i> is off")
    mes.steps(*STEPS[1:])
    expect(stage.locator("h2")).to_have_text("Pass")

    scan(tab, "SN-2")
    expect(stage).to_contain_text("Next step")
    press(tab, "Start over")
    press(tab, "Yes, start over")
    expect(stage.locator("h2")).to_have_text("Unverified")
    scan(tab, "SN-3")
    mes.steps(*STEPS[:2])
    press(tab, "Finish")
    expect(stage.locator("h2")).to_have_text("Fail")
    press(tab, "Pause")
    expect(stage.locator("h2")).to_have_text("Paused")
    press(tab, "Resume")
    expect(stage).to_contain_text("Ready for the next unit")

    assert tab.goto(f"{running.url}/results").status == 403
    assert running.request("/api/units/SN-3")[0] == 401
    assert running.request("/metrics", login=("kim", "kim's password"))[0] == 200
    press(tab, "Log out ola")
    log_in(tab, "kim")
    expect(tab.locator(".station")).to_contain_text("Fail")
    tab.get_by_label("Find a serial").fill(MARKUP)
    tab.keyboard.press("Enter")
    expect(tab.locator("h1")).to_have_text(MARKUP)
    expect(tab.locator(".raised")).to_contain_text("Dismissed by ola: <i>Gauge</i> is off")
    expect(tab.locator(".attempt")).to_contain_text("torque_nm: 2.41")
    expect(tab.locator(".steps img")).to_have_count(len(STEPS))


def test_the_page_says_not_checking_when_any_link_is_lost(tab, console, station, mes, mosquitto):
    def wait_for_a_new_status():
        """One that waited in a buffer does not show that its connection has outlasted the stop."""
        now = timestamp()
        mes.hears.next("status", lambda status: status["time"] > now, checking=True)

    station.start()
    running, headline = console().start(), tab.locator("#stage h2")
    tab.goto(f"{running.url}/stations/st1")
    expect(headline).to_have_text("base")
    for number, process in enumerate((running.process, mosquitto.process, station.process)):
        mes.build(f"SN-{number}")
        expect(headline).to_have_text("Pass")
        process.send_signal(signal.SIGSTOP)  # so that no connection is closed
        try:
            expect(headline).to_have_text("Not checking")
        finally:
            process.send_signal(signal.SIGCONT)
        wait_for_a_new_status()
        expect(headline).to_have_text("base")
    assert SILENT_AFTER + HEARTBEAT < 10


def test_an_engineer_reviews_a_shadow_trial(tab, console, station, mes):
    station.settings["mode"] = "shadow"
    station.start()
    running = console("--sample", 1).start().wait_connected()
    for path, words in (("units", "No unit has"), ("review", "Nothing is waiting"), ("results", "No cycle")):
        tab.goto(f"{running.url}/{path}")
        expect(tab.locator("main")).to_contain_text(words)
    tab.goto(f"{running.url}/stations/st1")
    mes.hears.wait_for("status", checking=True)
    for serial, steps in (("good", STEPS), ("doubted", WITHOUT_WHEEL), ("bad", WITHOUT_WHEEL)):
        mes.build(serial, steps)
    wait_until(lambda: running.wait_for_unit("bad", "fail")["attempts"][0]["alarms"][0]["clip"])
    expect(tab.locator("#stage h2")).to_have_text("Shadow mode")

    tab.goto(f"{running.url}/review")
    expect(tab.locator("video")).to_have_js_property("videoWidth", 480)
    tab.keyboard.press("r")
    expect(tab.locator("#panel header")).to_contain_text("doubted")
    tab.keyboard.press("f")
    expect(tab.get_by_role("link", name="Alarms")).to_have_text("Alarms 0")
    tab.get_by_role("link", name="Sampled passes").click()
    expect(tab.locator("#panel header")).to_contain_text("good")
    tab.get_by_role("button", name="Fine").click()
    expect(tab.get_by_role("link", name="Sampled passes")).to_have_text("Sampled passes 0")

    tab.get_by_role("link", name="Results").click()
    expect(tab.get_by_label("Mode")).to_have_value("shadow")
    expect(tab.locator("#readiness")).to_contain_text("Not ready to go live")
    expect(tab.locator(".figures")).to_contain_text("1 of 2 correct cycles")
    with tab.expect_download() as download:
        tab.get_by_role("link", name="the review").click()
    assert '"fail","false","console"' in download.value.path().read_text()
