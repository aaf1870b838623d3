"""`python -m benchmarks.console_products`: CPU time of the products' pages, in the console and Chromium.

There are 20 products, each with 100 steps and 20 marked videos. The videos are blank: nothing is taught.
"""

import random
import shutil
import tempfile
from contextlib import closing
from pathlib import Path

import psutil
from playwright.sync_api import sync_playwright

from benchmarks.harness import machine
from prego_console.studio.approved import approve
from prego_edge.bundle import Bundle, writing_bundle
from prego_edge.vision.inference.spec import SPEC, RecognizerSpec
from prego_export.labels import read_recordings
from prego_export.procedure import write_procedure
from tests.support.broker_fixtures import Mosquitto
from tests.support.colour_fixtures import write_colour_bundle, write_colour_clip
from tests.support.console_fixtures import TABLET, ConsoleProcess

PRODUCTS, VIDEOS, REPEATS = 20, 20, 5
STEPS = [f"part {number}" for number in range(100)]
HOME = "/products/0"
PAGES = ["/products", HOME, f"{HOME}/marks?video=0.mp4", f"{HOME}/rules", f"{HOME}/report", "/rollout"]


def fill(folder, scratch):
    first, chance = folder / "products" / "0", random.Random(0)
    first.mkdir(parents=True)
    video = write_colour_clip(scratch / "blank.mp4", [("idle", 3 * len(STEPS))], 5, (64, 48))
    for number in range(VIDEOS):
        groups = (STEPS[at : at + 2] for at in range(0, len(STEPS), 2))
        order = [step for at, two in enumerate(groups) for step in (chance.sample(two, 2) if at % 3 else two)]
        rows = "".join(f"{3 * at},{3 * at + 2},{step},0.2,0.2,0.5,0.5\n" for at, step in enumerate(order))
        (first / f"{number}.csv").write_text(f"start,end,step,x,y,width,height\n{rows}")
        shutil.copy(video, first / f"{number}.mp4")
    colours = Bundle.open(write_colour_bundle(scratch / "colours"))
    for runs in (VIDEOS - 1, VIDEOS):  # the last one waits for approval
        with writing_bundle(first / "bundle", based_on=colours) as draft:
            write_procedure(draft, [each.run for each in read_recordings(first)[:runs]])
            spec = colours.read(SPEC, RecognizerSpec).model_copy(update={"steps": tuple(STEPS)})
            (draft / SPEC).write_text(spec.model_dump_json())
        for number in range(PRODUCTS) if runs < VIDEOS else ():
            approve(folder, str(number), Bundle.open(first / "bundle"), "Kim")
    for number in range(1, PRODUCTS):
        shutil.copytree(first, first.with_name(str(number)))


def in_console(console, name, ask):
    def cost(times):
        before = sum(process.cpu_times()[:2])
        for number in range(times):
            status, answer = ask(number)
            assert status == 200, answer
        return 1000 * (sum(process.cpu_times()[:2]) - before) / times

    process = psutil.Process(console.process.pid)
    print(f"{name:32} {cost(1):6.0f} ms at first, then {cost(REPEATS):5.0f} ms", flush=True)


def in_chromium(console):
    def cost(name, act):
        def spent():
            tab.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")
            metrics = {
                each["name"]: each["value"] for each in tools.send("Performance.getMetrics")["metrics"]
            }
            return metrics["ThreadTime"]

        before = spent()
        act()
        print(f"Chromium: {name:22} {1000 * (spent() - before):6.0f} ms", flush=True)

    def tick():
        tab.locator("[name=tool]").first.check()
        tab.locator("[data-step]").first.locator("[data-patch]").wait_for()

    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(viewport=TABLET)
        tab.goto(f"{console.url}/products")
        tools = tab.context.new_cdp_session(tab)
        tools.send("Performance.enable")
        cost("opening the rules", lambda: tab.goto(f"{console.url}/products/1/rules"))
        cost("an edit of a rule", tick)
        tab.goto(f"{console.url}{PAGES[2]}")
        tab.locator("video").wait_for(timeout=120_000)
        tab.locator("#marks li:last-child canvas[width='256']").wait_for(timeout=120_000)
        cost("a key while marking", lambda: tab.keyboard.press("j"))


def main(scratch, broker):
    console = ConsoleProcess(scratch, broker.url)
    fill(console.folder, scratch)
    try:
        console.start()
        for path in PAGES:
            in_console(console, path, lambda _, path=path: console.request(path))
        for name, key in (("an edit of an instruction", "instruction"), ("an edit of a rule", "count")):
            edits = ({"step": STEPS[50], "changes": {key: f"1-{most}"}} for most in range(2, 99))
            in_console(
                console,
                name,
                lambda _, edits=edits: console.request(f"/api{HOME}/steps", next(edits), "PATCH"),
            )
        in_chromium(console)
    finally:
        console.kill()


if __name__ == "__main__":
    print(machine())
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Mosquitto(Path(folder, "broker")).start()) as mosquitto,
    ):
        main(Path(folder), mosquitto)
