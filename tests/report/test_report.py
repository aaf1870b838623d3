from contextlib import closing
from html.parser import HTMLParser

import pytest

from prego_edge.bundle import Bundle
from prego_edge.core.graph.rules import learn
from prego_edge.core.graph.stated import StatedRules
from prego_edge.core.runs import Run, RunStep
from prego_edge.vision.inference.recognizer import load_recognizer
from prego_edge.vision.perception import load_perception
from prego_edge.vision.video import read_frames
from prego_export.labels import Recording
from prego_export.procedure.diagram import lay_out
from prego_export.report import Trial, write_report
from prego_export.report.procedure import renew_report
from tests.support.colour_fixtures import STEPS, write_colour_clip

SECONDS = 2.0


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.text += data


def timed_run(name, steps):
    return Run(name, tuple(RunStep(step, SECONDS * n, SECONDS * (n + 1)) for n, step in enumerate(steps)))


@pytest.fixture
def report(colour_bundle, tmp_path):
    def write(shown=STEPS, labelled=STEPS, staged=(), name="held-out", held_out=1, held_out_labels=None):
        video = write_colour_clip(tmp_path / "run.mp4", [(colour, SECONDS) for colour in shown])
        runs = [timed_run(run, labelled) for run in (name, *map(str, range(held_out + 3)))]
        runs[0] = timed_run(name, held_out_labels or labelled)
        recordings = [Recording(video, SECONDS * len(shown), run) for run in runs]
        bundle = Bundle.open(colour_bundle)
        with closing(load_recognizer(bundle)) as recognizer:
            perception = load_perception(bundle, recognizer, learn(runs))
            frames = dict.fromkeys(recordings[:held_out], tuple(read_frames(video, recognizer.spec.sampling)))
            others = recordings[held_out:]
            trial = Trial("The first fit.", perception, frames, others, staged)
            return write_report(tmp_path, learn(runs), trial), Page(tmp_path / "report.html")

    return write


def test_a_good_recognizer_gets_a_clean_report_with_staged_mistakes_apart(report, good_clip, faulty_clip):
    findings, page = report(staged=[faulty_clip, good_clip])
    assert findings.false_alarms == 0
    assert [step.doubt for step in findings.steps] == [None] * 4
    assert (findings.spliced.hits, findings.spliced.total) == (9, 9)
    assert (findings.staged.hits, findings.staged.total) == (1, 2)
    assert 0.25 <= findings.delay[0] <= 1
    assert "The first fit." in page.text
    assert not list(findings.doubts())


def test_more_held_out_runs_share_the_same_seconds_of_splices(report, monkeypatch):
    monkeypatch.setattr("prego_export.report.trial.SPLICED_SECONDS", 5 * SECONDS * len(STEPS))
    assert [report(held_out=count)[0].spliced.total for count in (1, 3, 8)] == [5, 5, 5]


def test_an_alarm_that_the_run_draws_by_itself_catches_no_splice(report):
    as_built = (STEPS[1], STEPS[0], *STEPS[2:])
    findings, page = report(shown=as_built, labelled=STEPS, held_out_labels=as_built)
    assert findings.false_alarms
    assert f"{STEPS[-1]} left out" in page.text
    assert "at the end" in page.text  # where that splice differs, and not at the run's own alarm


def test_a_step_that_looks_like_another_is_called_out(report):
    findings, page = report(shown=("base", "wheel", "wheel", "label"))
    assert findings.false_alarms == 1
    assert findings.confusions == [("cover", "wheel", pytest.approx(SECONDS, abs=0.2))]
    assert {step.step: step.doubt for step in findings.steps if step.doubt} == {"cover": "it was missed once"}
    assert findings.spliced.hits < findings.spliced.total
    assert "Film more examples of cover" in page.text
    failed, unnoticed = findings.doubts()
    assert "did not pass: 1 of 1" in failed
    assert "raised no alarm" in unnoticed


def test_names_stay_text_and_nothing_is_fetched(report):
    name = '"><script src=x onload=alert(1)>{{ 7 * 7 }}'
    _, page = report(labelled=(*STEPS, name), shown=(*STEPS, "idle"), name=name)
    assert name in page.text
    assert "script" not in page.tags
    assert not page.attributes & {"src", "href", "onload"}


def test_an_edit_renews_the_revision_and_the_graph(report, tmp_path):
    _, before = report()
    taught = learn([timed_run(str(number), STEPS) for number in range(5)])
    renew_report(tmp_path, taught)
    assert Page(tmp_path / "report.html").text == before.text
    stated = {"revision": "<B>", "procedures": {"default": {"steps": {STEPS[1]: {"optional": True}}}}}
    edited = taught.restated(StatedRules.model_validate(stated))
    renew_report(tmp_path, edited)
    after = Page(tmp_path / "report.html")
    assert (after.text.count(taught.revision), after.text.count(edited.revision)) == (0, 2)
    assert after.text.count("edited after teaching") == 1
    assert after.text.count("Runs that were not trained on") == 1
    assert (tmp_path / "report.html").read_text().count('<rect class="optional"') == 1


def test_steps_in_free_order_stand_side_by_side():
    runs = [timed_run(str(number), order) for number, order in enumerate(["abcd", "acbd"] * 10)]
    [procedure] = learn(runs).procedures.values()
    diagram = lay_out(procedure.graph())
    rows = {box.step: box.y for box in diagram.boxes}
    assert rows["a"] < rows["b"] == rows["c"] < rows["d"]
    assert len(diagram.arrows) == 4


def test_only_staged_mistakes_that_the_recognizer_can_read_are_tried(report, faulty_clip):
    findings, _ = report(staged=[faulty_clip, faulty_clip.with_suffix(".npy")])
    assert (findings.staged.hits, findings.staged.total) == (1, 1)
