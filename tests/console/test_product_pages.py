"""Marking steps and editing rules in Chromium. What is saved is read back as `prego-export` reads it."""

import shutil
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import expect

from prego_console.studio.approved import approved_bundles
from prego_console.studio.changes import changes
from prego_edge.core.graph.rules import Rules
from prego_edge.core.graph.stated import StatedRules, StatedStep
from prego_edge.core.runs import Run, RunStep
from prego_edge.system.yamlfile import YamlFile
from prego_export.labelling.proposal import Proposal, proposal_file
from prego_export.labels import read_recordings
from tests.support.broker_fixtures import wait_until
from tests.support.colour_fixtures import STEPS, write_colour_bundle
from tests.support.programs import replay
from tests.support.studio_fixtures import marks_of

MARKUP = "<img src=x> 车轮, 'a'"


def keys(tab, *pressed):
    for key in pressed:
        tab.keyboard.press(key)


def drag(tab, selector, start, end):
    """Between two points, in shares of the element."""
    area = tab.locator(selector).bounding_box()
    for (x, y), button in ((start, tab.mouse.down), (end, tab.mouse.up)):
        tab.mouse.move(area["x"] + x * area["width"], area["y"] + y * area["height"])
        button()


def stated(product):
    return YamlFile(product.folder / "procedure.yaml").parse(StatedRules).procedures["default"].steps


def test_a_phones_video_is_marked_by_keyboard_through_reloads(product, builds, tab, tmp_path):
    hevc, phone = tmp_path / "hevc.mov", tmp_path / "IMG #1 é.MOV"
    encoding = [
        "-c:v",
        "libx265",
        "-preset",
        "ultrafast",
        "-x265-params",
        "log-level=none",
        "-pix_fmt",
        "yuv420p10le",
    ]
    subprocess.run(["ffmpeg", "-v", "error", "-i", next(iter(builds)), *encoding, hevc], check=True)
    subprocess.run(
        ["ffmpeg", "-v", "error", "-i", hevc, "-c", "copy", "-metadata:s:v", "rotate=90", phone], check=True
    )
    tab.goto(product.url)
    tab.get_by_label("Steps to add").fill(f"base\n{MARKUP}\ncover")
    tab.reload()
    tab.get_by_role("button", name="Add").click()
    tab.get_by_label("Instruction for cover").fill("Until it clicks.")
    tab.reload()
    expect(tab.get_by_label("Instruction for cover")).to_have_value("Until it clicks.")
    dropped = tab.evaluate_handle(
        """([name, bytes]) => {
            const dropped = new DataTransfer();
            dropped.items.add(new File([new Uint8Array(bytes)], name));
            return dropped;
        }""",
        [phone.name, list(phone.read_bytes())],
    )
    tab.dispatch_event("h1", "drop", {"dataTransfer": dropped})
    tab.get_by_role("link", name="Mark the first video").click()

    expect(tab.locator("video")).to_be_visible()
    expect(tab.locator("video")).to_have_js_property("videoHeight", 160)
    keys(tab, *["ArrowRight"] * 5, "s", "Shift+ArrowRight", "s")
    tab.reload()
    expect(tab.locator("#clock")).to_contain_text("3.0 of")
    keys(tab, "Shift+ArrowRight", "e", "Delete", "z", "j", "j", "k", *["ArrowLeft"] * 3, "o")
    drag(tab, "#picture", (0.25, 0.5), (0.75, 0.9))
    keys(tab, "p")
    drag(tab, "#picture", (0.5, 0.7), (0.3, 0.6))
    drag(tab, "#timeline", (3 / 10.6, 0.5), (3.4 / 10.6, 0.5))
    keys(tab, "Enter")
    expect(tab.get_by_role("dialog")).to_contain_text("This build lacks “cover”")
    keys(tab, "Enter")
    tab.get_by_role("link", name="Cart 2").click()
    expect(tab.get_by_text("Has changes that are not saved")).to_be_visible()
    assert list(product.folder.glob("*.csv")) == []
    tab.get_by_role("link", name=phone.name).click()
    expect(tab.locator("#clock")).to_contain_text("5.0 of")
    keys(tab, *["ArrowRight"] * 4, "s", *["ArrowRight"] * 7, "Enter")
    expect(tab.locator(".videos").first).to_contain_text("3 marks")

    (recording,) = read_recordings(product.folder)
    assert recording.run.names == ("base", MARKUP, "cover")
    times = [time for step in recording.run.steps for time in (step.start, step.end)]
    assert times == pytest.approx([1, 2.4, 3.4, 5, 5.8, 7.2], abs=0.03)
    assert recording.boxes == (pytest.approx((0.25, 0.5, 0.5, 0.4), abs=0.01), None, None)
    assert recording.parts == (pytest.approx((0.3, 0.6, 0.2, 0.1), abs=0.01), None, None)
    assert stated(product)["cover"].instruction == "Until it clicks."


def test_no_proposal_that_lacks_a_step_is_accepted_unseen(product, builds, tab):
    (first, *others), twice = builds, ("base", "wheel", "wheel", "cover")
    product.add_marked({first: twice})
    proposals = [
        Proposal(steps=marks_of(twice)),
        Proposal(steps=marks_of(twice[:2] + twice[3:])),  # as if from another labelled run
        Proposal(steps=marks_of(twice[1:]), missing=["base"]),
    ]
    for video, proposal in zip(others, proposals, strict=False):
        proposal_file(Path(shutil.copy(video, product.folder))).write_text(proposal.model_dump_json())
    (product.folder / "IMG_3.csv").write_text(proposals[-1].as_csv())
    tab.goto(product.url)
    tab.get_by_role("button", name="Accept the 1 without doubts").click()
    tab.get_by_role("link", name="Check 2 proposals").click()
    tab.get_by_role("button", name="Accept").click()
    expect(tab.get_by_role("dialog")).to_contain_text("This build lacks some of the 2 “wheel”")
    assert [file.stem for file in sorted(product.folder.glob("*.csv"))] == ["IMG_0", "IMG_1", "IMG_3"]

    keys(tab, "Enter")
    expect(tab.locator("video")).to_be_visible()
    tab.get_by_label("The step to mark next").select_option("wheel")
    keys(tab, "j", "j", *["ArrowLeft"] * 6, "s", "ArrowRight", "ArrowRight", "e")
    expect(tab.locator("#marks small")).to_have_text(
        ["1.0 to 2.4 s", "3.6 to 4.0 s", "4.0 to 4.8 s", "5.8 to 7.2 s"]
    )


def test_each_edit_of_a_rule_shows_its_effect(product, builds, tab):
    product.add_marked(dict(list(builds.items())[:3]))
    (product.folder / "procedure.yaml").write_text(
        "procedures:\n default:\n  steps:\n   label:  # drawing 12\n"
    )
    tab.goto(f"{product.url}/rules")
    effect, question = tab.locator("#effect"), tab.locator("#questions tr").first
    expect(tab.locator(".diagram text")).to_have_text(list(STEPS))

    earlier, later = question.locator("b").all_text_contents()
    keys(tab, "y")
    expect(effect).to_contain_text("Of 3 correct runs, 0 raise an alarm")
    expect(tab.locator(".diagram .stated")).to_have_count(1)
    assert stated(product)[later].must_follow == (earlier,)

    tab.get_by_label("What cover comes after").click()
    tab.get_by_role("checkbox", name="wheel", exact=True).check()
    expect(effect).to_contain_text("Of 3 correct runs, 1 raise an alarm (before: 0).")
    expect(effect).to_contain_text("IMG_2 now fails")
    tab.get_by_label("What wheel comes after").click()
    tab.get_by_role("checkbox", name="cover", exact=True).click()
    expect(tab.locator("#toast")).to_contain_text("That order would go round in a circle")
    expect(tab.get_by_role("checkbox", name="cover", exact=True)).not_to_be_checked()
    tab.get_by_label("Reset cover").click()
    expect(effect).to_contain_text("IMG_2 now passes")

    tab.get_by_label("Times of label").fill("a few")
    keys(tab, "Enter")
    expect(tab.locator("#toast")).to_contain_text("expected a number (4), a range (2-4)")
    tab.get_by_label("Is label needed").select_option("Optional")
    expect(effect).to_contain_text("With one step left out, 9 of 12 raise an alarm (before: 12).")
    assert (stated(product)["cover"], stated(product)["label"].optional) == (StatedStep(), True)
    assert "# drawing 12" in (product.folder / "procedure.yaml").read_text()


def test_a_slow_or_failing_network_loses_no_edit(product, builds, tab):
    def held(pattern):
        routes = []
        tab.route(pattern, lambda route: routes.append(route), times=1)
        return lambda: wait_until(lambda: tab.evaluate("0") or routes)[0]

    product.add_marked(dict(list(builds.items())[:2]))
    script = held("**/product.js")
    tab.goto(f"{product.url}/rules", wait_until="commit")
    expect(tab.locator(".diagram")).to_be_attached()
    expect(tab.get_by_label("base at any time")).to_be_hidden()
    script().continue_()

    drawing = held("**/rules")
    tab.get_by_label("label by a tool").check()
    stale, edit = drawing(), held("**/steps")
    tab.get_by_label("cover by a tool").check()
    stale.continue_()
    second, drawing = edit(), held("**/rules")
    assert tab.get_by_label("cover by a tool").is_checked()
    second.continue_()
    drawing().abort()
    expect(tab.get_by_label("Reset cover")).to_be_visible()


def test_changes_between_revisions_are_told_in_words():
    def rules(orders, **steps):
        runs = [Run(f"day {at}", tuple(map(RunStep, order))) for at, order in enumerate(orders)]
        return Rules(runs, StatedRules.model_validate({"procedures": {"default": {"steps": steps}}}))

    old = rules(["abc"] * 2, a={"instruction": "Press."})
    new = rules(["abd"] * 3, a={"count": "1-2"}, b={"optional": True, "after": []})
    assert changes(old, old) == []
    assert changes(old, new) == [
        "“c” is no longer a step.",
        "“a”: required, 1-2 times (before: required, once).",
        "“a”: no longer explained as “Press.”.",
        "“b”: optional, once (before: required, once).",
        "“b”: no longer only after “a”.",
        "“d” is a new step: required, once; only after “a”, “b”; checked by its motion.",
        "1 video added: “day 2”.",
        "2 videos with other marks: “day 0”, “day 1”.",
    ]


def test_a_step_is_retired_without_teaching_again(product, builds, tab, faulty_clip):
    def approve(name):
        tab.get_by_label("Your name").fill(name)
        keys(tab, "Enter")

    product.add_marked(dict(list(builds.items())[:2]))
    write_colour_bundle(product.folder / "bundle")
    tab.goto(f"{product.url}/report")
    other_tab = tab.context.browser.new_page()
    other_tab.goto(product.url)
    other_tab.get_by_label("Retire wheel").click()
    expect(other_tab.locator("#go")).to_have_text("Apply the edits")
    approve("Kim")
    expect(tab.locator("#toast")).to_contain_text("The product has changed since it was taught.")
    other_tab.get_by_label("Bring back wheel").click()
    other_tab.get_by_role("button", name="Apply the edits").click()
    expect(other_tab.locator("#go")).to_have_text("Read the report")
    other_tab.close()
    tab.reload()
    approve("Kim")
    expect(tab.locator("#approval")).to_contain_text("Approved by Kim")
    product.ask("POST", "teach", {})  # by a button that another tab still shows, though nothing is due

    tab.get_by_role("link", name="Videos and steps").click()
    tab.get_by_label("Retire wheel").click()
    tab.get_by_role("button", name="Apply the edits").click()
    tab.get_by_role("link", name="Read the report").click()
    expect(tab.locator("#changes")).to_contain_text("“wheel” is no longer a step.")
    approve("Ola")
    expect(tab.locator("#approval")).to_contain_text("Approved by Ola")

    new, old = approved_bundles(product.console.folder)
    assert [replay(each.path, faulty_clip)[-1]["result"] for each in (old, new)] == ["fail", "pass"]
    assert read_recordings(product.folder)[0].run.names == STEPS
    product.add_marked(dict(list(builds.items())[2:3]))
    tab.reload()
    expect(tab.locator("#go")).to_have_text("Teach again")
