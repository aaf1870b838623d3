"""`evaluate`, its scoring, and the figures on public data."""

import json
from dataclasses import replace

import pytest

from benchmarks import monitor as benchmark
from prego_edge.bundle.runfile import write_runs
from prego_edge.core.runs import Run, RunStep
from prego_export.evaluation import Rate, judge, judge_left_out, score, trivial_rules
from prego_export.evaluation.statistics import auc, per_hour
from prego_export.procedure.learn import learn_bundle
from tests.monitor.builds import RIGID, rules_from, write_lists
from tests.support.colour_fixtures import SECONDS_A_STEP, WITHOUT_WHEEL
from tests.support.programs import export, refusal


def labelled(steps, missing=""):
    """Each step takes a minute, and a capital is one out of order."""
    rows = (
        RunStep(s.lower(), 60 * i, 60 * i + 60, "order" if s.isupper() else None) for i, s in enumerate(steps)
    )
    return Run(steps, tuple(rows), missing=tuple(missing))


RUNS = [labelled(RIGID), labelled("abcdfe"), labelled("aCbdef"), labelled("abCdef"), labelled("abcde", "f")]


def test_the_figures_are_those_counted_by_hand():
    scores = score(judge(rules_from(RIGID), RUNS))
    assert (scores.correct_alarmed, scores.faulty_caught) == (Rate(1, 2), Rate(2, 3))
    assert scores.runs_by_kind == {"missing": Rate(1, 1), "order": Rate(1, 2)}
    assert scores.steps_by_kind == {"order": Rate(1, 2)}
    assert scores.false_alarms_an_hour.value == pytest.approx(1 / (12 / 60))
    assert (scores.steps.f1, scores.steps.macro_f1) == pytest.approx((1 / 2, (1 / 2 + 52 / 54) / 2))


def test_delay_runs_from_the_first_wrong_step():
    assert score(judge(rules_from(RIGID), [labelled("aBdef")])).delay.value == 60


def test_intervals_agree_with_the_textbook():
    estimate = Rate(3, 74).estimate
    assert (estimate.low, estimate.high) == pytest.approx((0.0139, 0.1125), abs=1e-3)
    assert per_hour(0, 3600).high == pytest.approx(3.84, abs=0.01)
    ranked = auc([[0, 1], [1, 2]], [[False, False], [True, True]])
    assert ranked.value == 3.5 / 4
    assert auc([[1]], [[True]]) is None


def test_the_trivial_rules_leave_a_run_out_too():
    rules = rules_from("abc", "abc", "acbx")
    rules_found = trivial_rules(rules, judge_left_out(rules))
    assert {name: [sorted(each.flagged) for each in found][1:] for name, found in rules_found.items()} == {
        "every step": [[0, 1, 2], [0, 1, 2, 3]],
        "unseen step": [[], [3]],
        "unseen pair": [[], [1, 2, 3]],
    }


def test_evaluate_reports_step_lists_beside_the_trivial_rules(tmp_path):
    bundle, runs = tmp_path / "bundle", tmp_path / "test.jsonl"
    learn_bundle(write_lists(tmp_path / "taught.jsonl", RIGID, RIGID, RIGID), bundle)
    write_runs(runs, [replace(run, run=f"test-{run.run}") for run in RUNS])
    figures = json.loads(export("evaluate", bundle, runs, "--left-out", "--json").stdout)
    alarmed = figures["monitor"]["correct cycles alarmed"]
    assert (alarmed["hits"], alarmed["total"]) == (1, 5)
    assert alarmed["low"] < 0.2 < alarmed["high"]
    assert figures["every step"]["faulty cycles caught"]["value"] == 1
    assert {"false alarms an hour", "median delay, s", "run AUC", "step AUC"} < set(figures["monitor"])

    done = export("evaluate", bundle, tmp_path / "taught.jsonl")
    assert "0/3 0.0% (0-56)" in done.stdout
    assert "learned from 3 of these runs" in done.stderr
    assert "absent.jsonl: No such file" in refusal(export, "evaluate", bundle, tmp_path / "absent.jsonl")


def test_evaluate_reports_videos(colour_bundle, good_clip, faulty_clip, tmp_path):
    staged = tmp_path / "mistakes" / "no-wheel.mp4"
    staged.parent.mkdir()
    staged.write_bytes(faulty_clip.read_bytes())
    rows = [f"{i * SECONDS_A_STEP},{(i + 1) * SECONDS_A_STEP},{step}" for i, step in enumerate(WITHOUT_WHEEL)]
    staged.with_suffix(".csv").write_text("\n".join(["start,end,step", *rows]))
    figures = json.loads(export("evaluate", colour_bundle, good_clip, tmp_path, "--json").stdout)["monitor"]
    assert figures["correct cycles alarmed"]["hits"] == figures["false alarms an hour"]["value"] == 0
    assert figures["steps caught: skipped"]["hits"] == figures["faulty cycles caught"]["total"] == 1
    assert 0 < figures["median delay, s"]["value"] < SECONDS_A_STEP


def test_videos_without_labels_give_no_figures_of_steps(colour_bundle, good_clip, tmp_path):
    (tmp_path / "good.mp4").write_bytes(good_clip.read_bytes())
    table = export("evaluate", colour_bundle, tmp_path).stdout
    assert "correct cycles alarmed" in table
    assert "step" not in table


def test_evaluate_can_apply_the_papers_rule(tmp_path, gguf):
    learn_bundle(write_lists(tmp_path / "taught.jsonl", RIGID, RIGID), tmp_path / "bundle")
    write_runs(tmp_path / "test.jsonl", [labelled("aFEDCB")])
    arguments = ("evaluate", tmp_path / "bundle", tmp_path / "test.jsonl", "--json")
    by_paper = json.loads(export(*arguments, "--llm", gguf, "--rule", "paper").stdout)
    by_graph = json.loads(export(*arguments).stdout)
    assert (
        by_paper["monitor"]["steps caught: order"]["hits"]
        > by_graph["monitor"]["steps caught: order"]["hits"]
        == 1
    )


def test_captaincook4d_is_quiet_on_correct_runs_and_sharp_on_faulty_ones(data):
    scores = score(
        [each for results in benchmark.recipes(data / "captaincook4d").values() for each in results]
    )
    assert scores.correct_alarmed.share <= 0.05
    assert scores.faulty_caught.share >= 0.92
    assert scores.runs_by_kind["wrong_order"].share >= 0.70


def test_assembly101_o_beats_the_best_published_figures(data):
    scores = score(benchmark.paper_benchmark(data / "assembly101-o", benchmark.PAPER_BUDGET))
    assert scores.steps.f1 >= 0.65
    assert scores.steps.macro_f1 >= 0.77
    assert scores.steps_by_kind["wrong_order"].share >= 0.25
