"""From five videos without labels to a verdict at a live station, in the browser alone."""

from collections import Counter
from contextlib import closing

from playwright.sync_api import expect

from prego_console.studio.approved import approved_bundles
from prego_export.labels import read_recordings
from tests.support.colour_fixtures import STEPS
from tests.support.console_fixtures import ColourCamera
from tests.support.studio_fixtures import marks_of, show

SPREADSHEET = "No.\tStep\tInstruction\n" + "".join(
    f"{number}\t{step}\tFit the {step}.\n" for number, step in enumerate(STEPS, 1)
)
LONG = 600_000  # ms, for the console's own work
COUNTING = """
    addEventListener("pointerdown", () => count("clicks"), true);
    addEventListener("keydown", ({ key }) => key === "Control" || key === "Shift" || count("keys"), true);
"""


def mark_while_it_plays(tab, marks):
    """The player is put where a person would let it play to."""
    tab.keyboard.press("Space")
    tab.locator("video").evaluate("video => video.pause()")
    for mark in marks:
        for key, moment in (("s", mark["start"]), ("e", mark["end"])):
            tab.locator("video").evaluate("(video, moment) => (video.currentTime = moment)", moment)
            tab.keyboard.press(key)


def test_five_videos_become_a_running_station(teaching_gate, tab, console, daemon, mes, builds, tmp_path):
    def enter(name):
        expect(tab.locator("#go")).to_have_text(name, timeout=LONG)
        expect(tab.locator("#go")).to_be_focused()
        tab.keyboard.press("Enter")

    running, effort = console().start(), Counter()
    tab.expose_function("count", lambda kind: effort.update([kind]))
    tab.add_init_script(COUNTING)
    tab.context.grant_permissions(["clipboard-write"])
    tab.goto(running.url)
    tab.get_by_role("link", name="Products").click()
    expect(tab.get_by_label("The new product's name")).to_be_focused()
    tab.keyboard.type("cart\n")

    expect(tab.get_by_label("Steps to add")).to_be_focused()
    tab.evaluate("text => navigator.clipboard.writeText(text)", SPREADSHEET)
    tab.keyboard.press("Control+v")
    with tab.expect_file_chooser() as chooser:
        tab.get_by_text("Drop videos here").click()
    chooser.value.set_files(list(builds))
    expect(tab.get_by_text("No marks")).to_have_count(5)
    enter("Mark the first video")

    expect(tab.locator("video")).to_be_visible()
    mark_while_it_plays(tab, marks_of(STEPS))
    tab.keyboard.press("Enter")
    enter("Check 4 proposals")
    for video, order in list(builds.items())[1:]:
        expect(tab.locator("h1")).to_contain_text(video.name)
        expect(tab.locator("#bars > div")).to_have_text(list(order))
        tab.keyboard.press("Enter")

    teaching_gate.touch()
    enter("Teach")
    expect(tab.get_by_role("button", name="Cancel")).to_be_visible()
    address = tab.url
    tab.goto("about:blank")
    tab.goto(address)
    expect(tab.get_by_role("button", name="Cancel")).to_be_visible()
    teaching_gate.unlink()
    expect(tab.locator("#log")).to_contain_text("Reading the runs: done", timeout=LONG)
    enter("Read the report")
    expect(tab.frame_locator("iframe").locator("body")).to_contain_text("4 steps · 5 correct runs")
    expect(tab.get_by_label("Your name")).to_be_focused()
    tab.keyboard.type("Kim\n")
    enter("Roll out")

    with closing(ColourCamera()) as camera:
        daemon(camera.url, bundle=tmp_path / "none", updates={"url": running.url, "interval": 0.2}).start()
        tab.get_by_role("button", name="Roll out to st1").click()
        expect(tab.get_by_role("row", name="st1")).to_contain_text("Runs this bundle", timeout=LONG)
        tab.get_by_role("link", name="st1").click()
        expect(tab.locator("#stage")).to_contain_text("Fit the base.", timeout=LONG)
        show(camera, STEPS, mes)
        expect(tab.locator("#stage h2")).to_have_text("Pass")

    assert effort == {"clicks": 4, "keys": 29}
    (approved,) = approved_bundles(running.folder)
    assert (approved.approval.name, approved.approval.hash) == (
        "Kim",
        running.get("/api/stations")[0]["bundle"],
    )
    recordings = read_recordings(running.folder / "products" / "cart")
    assert [each.run.names for each in recordings] == list(builds.values())
