"""A bad upload, a full disk or a failed teaching says what is wrong, and loses nothing."""

import http.client
import signal
import subprocess
import sys
import threading

import psutil
import pytest
from playwright.sync_api import expect

from prego_console.history.database import open_database
from prego_console.history.logins import Logins
from prego_console.studio.jobs import Jobs
from prego_console.studio.product import Product
from prego_edge.errors import PregoError
from prego_export.labels import read_recordings
from tests.support.broker_fixtures import wait_until
from tests.support.colour_fixtures import STEPS
from tests.support.studio_fixtures import OpenProduct, answer_to, marks_of

FULL = "The console's disk is full. Make room on it, and try again."


def drafts(product):
    return list(product.folder.glob(".prego-draft-*"))


def test_only_whole_readable_files_join_a_product(product, builds):
    first, second = (video.read_bytes() for video in list(builds)[:2])
    assert product.upload("a.mp4", first) == (200, {"name": "a.mp4"})
    assert product.upload("again.mov", first) == (200, {"name": "a.mp4"})
    assert product.upload("A.MOV", second) == (200, {"name": "A (2).MOV"})
    assert product.upload("a.csv", b"Start;End;Step\r\n1,0;2,4;base\r\n")[0] == 200
    before = product.files()

    for name, content, reason in (
        ("a.mp4", first[: len(first) // 2], "a.mp4: damaged, cut short"),
        ("empty.mov", b"", "empty.mov: damaged, cut short"),
        ("GX010004.THM", b"thumbnail", "GX010004.THM is not a video"),
        ("../../up.mp4", first, "is not a video"),
        ("é" * 120 + ".mp4", first, "too long a name"),
        ("a.csv", b"start,end,step\n1,99,base\n", "a.csv:2: it ends at 99 s, past the video's end"),
        ("a.csv", b"start,end,step\n", "a.csv marks no step."),
        ("b.csv", b"start,end,step\n1,2,base\n", "b.csv has no video of the same name"),
    ):
        status, message = product.upload(name, content)
        assert status == 409 and reason in message and "/" not in message
    assert product.ask("GET", "upload", file="big.mp4", size=(16 << 30) + 1) == (
        409,
        "big.mp4 is over the limit of 16,384 MiB.",
    )
    assert answer_to(product.begin_upload("big.mp4", (16 << 30) + 1))[0] == 413
    order = http.client.HTTPConnection("127.0.0.1", product.console.port)
    order.request("POST", "/api/rollout", headers={"Content-Length": (16 << 10) + 1})
    assert answer_to(order)[0] == 413
    assert answer_to(product.begin_upload("b.mp4", 0, Origin="http://other.example"))[0] == 403
    broken_off = product.begin_upload("b.mp4", len(second))
    broken_off.send(second[:1000])
    wait_until(lambda: drafts(product))
    broken_off.close()
    wait_until(lambda: not drafts(product))
    assert product.ask("PUT", "marks", {"marks": marks_of(STEPS), "version": ""}, video="a.mp4")[0] == 409
    assert product.ask("DELETE", "videos", video="../../client-id")[0] == 404
    for text, reason in (
        ("glue\n=1+1", "would not be read as a step"),
        ("glue\nIdle", "would not be read as a step"),
        ("glue\t" + "long " * 500, "at most 2000 characters"),
        ("\n".join(f"part {number}" for number in range(201)), "200 steps at most"),
    ):
        status, message = product.ask("POST", "steps", {"text": text})
        assert status == 409 and reason in message
    assert product.files() == before

    assert product.ask("DELETE", "videos", video="a.mp4")[0] == 204
    assert list(product.files()) == ["A (2).MOV"]
    assert {file.name: file.read_bytes() for file in product.folder.glob(".removed/*/*")} == {
        name: before[name] for name in ("a.mp4", "a.csv")
    }
    for name in ("cart 2", "../up", ".hidden", ""):
        assert product.console.request("/api/products", {"name": name})[0] == 409
    assert "Traceback" not in product.console.log()


def test_a_label_file_takes_the_spelling_of_the_steps(product, builds):
    product.ask("POST", "steps", {"text": "Fit base\tFlat side down."})
    product.upload("a.mp4", next(iter(builds)).read_bytes())
    assert product.upload("a.csv", labels := b"start,end,step\n1,2,fit_base\n3,4,wheel\n")[0] == 200
    assert read_recordings(product.folder)[0].run.names == ("Fit base", "wheel")
    assert [file.read_bytes() for file in product.folder.glob(".removed/*/*")] == [labels]


def test_products_are_for_engineers(console):
    running = console("--logins")
    running.folder.mkdir()
    logins = Logins(open_database(running.folder))
    for name, role in (("ola", "operator"), ("kim", "engineer")):
        logins.add(name, role, "a password")
    running.start()
    for login, status in ((None, 401), (("ola", "a password"), 403), (("kim", "a password"), 200)):
        assert running.request("/api/products", {"name": "cart"}, login=login)[0] == status
        assert running.request("/products/cart/rules", login=login)[0] == status


@pytest.fixture
def resize_disk(tmp_path):
    """The products are on a disk of their own. It takes memory only for what is written."""
    disk = tmp_path / "console" / "products"
    disk.mkdir(parents=True)
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=2g", "tmpfs", disk], capture_output=True
    ).returncode:
        pytest.skip("needs the right to mount a tmpfs")

    def resize(free):
        size = psutil.disk_usage(str(disk)).used + free
        subprocess.run(["mount", "-o", f"remount,size={size}", disk], check=True)

    yield resize
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_full_disk_loses_nothing_and_the_work_goes_on_after(resize_disk, console, builds, tab):
    product = OpenProduct(console().start())
    *marked, last = builds
    product.add_marked({video: builds[video] for video in marked})
    product.ask("POST", "steps", {"text": "base\tFlat side down."})
    before, content = product.files(), last.read_bytes()
    under_way = product.begin_upload(last.name, len(content))
    wait_until(lambda: drafts(product))
    resize_disk(free=0)

    under_way.send(content)
    assert answer_to(under_way) == (507, FULL)
    tab.goto(product.url)
    tab.get_by_label("Drop videos here").set_input_files(last)
    expect(tab.locator("#uploads-")).to_contain_text(f"The console's disk is too full for {last.name}")
    tab.get_by_label("Instruction for base").fill("Round side down.")
    tab.get_by_role("button", name="Teach").click()
    expect(tab.locator("#toast")).to_have_text(FULL)
    expect(tab.locator("#next")).to_contain_text(f"Teaching failed. {FULL}", timeout=120_000)
    assert product.files() == before

    resize_disk(free=2 << 30)
    tab.reload()
    wait_until(lambda: b"Round side down." in product.files()["procedure.yaml"])
    assert product.upload(last.name, content)[0] == 200
    wait_until(lambda: not drafts(product))


def test_a_teaching_that_does_not_finish_says_why(teaching_gate, product, builds, tab):
    def teach():
        tab.get_by_role("button", name="Teach").click()
        expect(tab.get_by_role("button", name="Cancel")).to_be_visible()
        children = psutil.Process(product.console.process.pid).children
        return wait_until(lambda: next((each for each in children() if "teach" in each.cmdline()), None))

    product.add_marked(builds)
    (product.folder / "lost.csv").write_text("start,end,step\n1,2,base\n")
    before, said = product.files(), tab.locator("#next")
    tab.goto(product.url)
    teaching_gate.touch()

    child = teach()
    status, message = product.ask("PATCH", "steps", {"step": "base", "changes": {"optional": True}})
    assert status == 409 and "still working on this product" in message
    tab.get_by_role("button", name="Cancel").click()
    expect(said).to_contain_text("Teaching was cancelled.")
    assert not child.is_running()

    teach().send_signal(signal.SIGKILL)
    expect(said).to_contain_text("Teaching failed. It was killed. Most likely")
    teach()
    teaching_gate.unlink()
    expect(said).to_contain_text("Teaching failed. lost.csv: its video is missing", timeout=120_000)

    teaching_gate.touch()
    child = teach()
    product.console.kill()
    child.kill()
    product.console.start()
    tab.reload()
    expect(said).to_contain_text("Teaching failed. The console was stopped meanwhile.")
    assert product.files() == before


def test_a_job_that_ends_while_a_page_is_made_is_shown_as_running(tmp_path):
    def work(job):
        may_end.wait()
        raise PregoError("No room.")

    jobs, product, may_end = Jobs(), Product(tmp_path), threading.Event()
    jobs.start(product, "teach", work)
    shown = jobs.latest(product)
    may_end.set()
    wait_until(lambda: jobs.latest(product).state == "failed")
    assert shown.is_active and jobs.latest(product).error == "No room."


def test_the_console_loads_nothing_that_only_teaching_needs():
    """The import contract does not see what a package's `__init__` loads on the way to a module."""
    program = "import sys, prego_console.server; print(*{'torch', 'scipy', 'onnx'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == []
