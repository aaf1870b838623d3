"""A product that is in use changes: by a new step, and by what review says of its alarms."""

import json
import sqlite3
from contextlib import closing

from playwright.sync_api import expect

from prego_console.studio.approved import approve, approved_bundles
from prego_edge.bundle import Bundle
from prego_export.labels import read_recordings
from prego_export.labels.clips import read_alarms, read_step_clips
from tests.support.broker_fixtures import wait_until
from tests.support.colour_fixtures import WITHOUT_WHEEL, write_colour_bundle, write_colour_clip
from tests.support.console_fixtures import ColourCamera
from tests.support.studio_fixtures import scenes_of, show


def test_a_new_step_needs_only_clips_of_itself(product, builds, tab, tmp_path):
    product.add_marked(dict(list(builds.items())[:2]))
    clips = [write_colour_clip(tmp_path / f"{fps}.mp4", scenes_of(["nan"]), fps) for fps in (10, 12)]
    tab.goto(product.url)
    tab.get_by_label("Steps to add").fill("seal")
    tab.get_by_role("button", name="Add").click()
    expect(tab.locator("#next")).to_contain_text("No video shows seal")
    tab.get_by_label("Drop clips here").set_input_files(clips)
    tab.get_by_role("link", name="Mark 2 clips").click()
    for clip in clips:
        expect(tab.locator("h1")).to_contain_text(clip.name)
        expect(tab.locator("video")).to_be_visible()
        for key in (*["ArrowRight"] * 5, "s", *["ArrowRight"] * 7, "Enter"):
            tab.keyboard.press(key)

    expect(tab.locator("#go")).to_have_text("Teach")
    runs = read_recordings(product.folder)
    assert [each.run.names for each in read_step_clips(product.folder, runs)] == [("seal",)] * 2
    assert len(runs) == 2


def test_no_bundle_is_approved_unseen_by_a_reviewed_alarm(product, builds, daemon, mes, tab):
    def mark(alarm, word):
        assert running.request(f"/api/review/{alarm['id']}", {"mark": word}, "PUT")[0] == 204

    def alarm_of(serial):
        mes.do("start", serial=serial)
        show(camera, WITHOUT_WHEEL[:2], mes)
        mes.do("end")
        return alarm_with_clip(serial)

    def alarm_with_clip(serial):
        def first():
            return running.wait_for_unit(serial, "fail")["attempts"][0]["alarms"][0]

        wait_until(lambda: first()["clip"])
        return first()

    def expire(alarm):
        name = alarm["clip"].rpartition("/")[2]
        with closing(sqlite3.connect(running.folder / "console.sqlite", isolation_level=None)) as database:
            database.execute("UPDATE pictures SET expires = 0 WHERE name = ?", [name])

    def copied_clips():
        return len(list(product.folder.glob("reviewed-alarms/*.mp4")))

    running = product.console.wait_connected()
    product.add_marked(dict(list(builds.items())[:2]))
    bundle = Bundle.open(write_colour_bundle(product.folder / "bundle", size=(160, 120)))  # its clips' size
    first = approve(running.folder, product.folder.name, bundle, "Kim")
    with closing(ColourCamera()) as camera:
        station = daemon(camera.url, bundle=first.path, pictures={}).start()
        mes.hears.wait_for("status", checking=True)
        real, later = alarm_of("SN-1"), alarm_of("SN-2")
        mes.do("start", serial="SN-3")
        mes.do("step", step="base", ok=False)  # which no clip can show
        mes.do("reset")
        unseen = alarm_with_clip("SN-3")
        station.stop()

    mark(real, "false")
    tab.goto(product.url)
    expect(tab.locator("#next")).to_contain_text("It will learn from 1 false alarm.")
    mark(real, "real")
    product.ask("PATCH", "steps", {"step": "wheel", "changes": {"optional": True}})
    tab.reload()
    tab.get_by_role("button", name="Apply the edits").click()
    tab.get_by_role("link", name="Read the report").click(timeout=90_000)
    expect(tab.locator("#comparison")).to_contain_text("1 real no longer caught")
    (copied,) = read_alarms(product.folder)
    assert (copied.review.mark, copied.review.done[0]) == ("real", "base")
    assert json.loads(copied.video.with_suffix(".json").read_text())["mistake"]["id"] == real["id"]

    assert product.ask("POST", "kept-clips")[0] == 204

    signed = {"bundle": Bundle.open(bundle.path).hash, "signer": "Ola"}
    assert product.ask("POST", "approve", signed) == (
        409,
        "This bundle misses 1 real mistake that the last one caught.",
    )
    mark(later, "real")
    mark(unseen, "real")
    status, message = product.ask("POST", "approve", signed | {"lost": 1})
    assert status == 409 and "More alarms have been reviewed" in message
    tab.reload()
    tab.get_by_role("button", name="Compare").click()
    tab.get_by_label("I accept that it misses 2 real mistakes").check(timeout=90_000)
    expect(tab.locator("main")).to_contain_text("Tested on 2 of 3 reviewed alarms")
    assert product.ask("POST", "approve", signed | {"lost": 2}) == (
        409,
        "This bundle could not be tested on 1 real mistake.",
    )
    tab.get_by_label("nothing shows whether it still catches 1 real mistake").check()
    tab.get_by_label("Your name").fill("Ola")
    tab.keyboard.press("Enter")
    expect(tab.locator("#approval")).to_contain_text("although it misses 2 real mistakes")
    assert [each.approval.lost_alarms for each in approved_bundles(running.folder)] == [2, 0]

    assert copied_clips() == 3
    expire(real)
    expire(later)
    wait_until(lambda: copied_clips() == 2)
    tab.goto(product.url)
    expect(tab.locator("#kept")).to_contain_text("1 clip kept for good, by console")
    tab.on("dialog", lambda dialog: dialog.accept())
    tab.get_by_role("button", name="Stop keeping").click()
    expect(tab.locator("main")).to_contain_text("2 reviewed alarms can be neither taught nor compared")
    assert [each.review.mistake.kind for each in read_alarms(product.folder)] == ["not_ok"]
