"""`procedure` and `check`, and the files that they read."""

import json
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from prego_edge.bundle import Bundle
from prego_edge.bundle.rules import load_rules, read_stated
from prego_edge.bundle.runfile import read_runs, write_runs
from prego_edge.core.runs import Run, RunStep
from prego_edge.errors import PregoError
from prego_export.evaluation import judge
from prego_export.procedure import write_procedure
from prego_export.procedure.check import check
from prego_export.procedure.false_alarm_estimate import false_alarm_estimate
from prego_export.procedure.learn import learn_bundle
from tests.monitor.builds import RIGID, rules_from, run, write_lists
from tests.support.programs import edge, export, of_type, refusal, replay

EXAMPLE = Path(__file__).parents[2] / "models" / "example-procedure"


@pytest.fixture
def bundle(tmp_path):
    learn_bundle(write_lists(tmp_path / "runs.jsonl", *[RIGID] * 5), tmp_path / "bundle")
    return tmp_path / "bundle"


def edit(bundle, old, new):
    """Returns the line at which the edit ends."""
    file = bundle / "procedure.yaml"
    head, tail = file.read_text().split(old, 1)
    file.write_text(head + new + tail)
    return (head + new.rstrip("\n")).count("\n") + 1


def test_from_step_lists_through_an_edit_to_events(tmp_path):
    bundle, builds = tmp_path / "bundle", write_lists(tmp_path / "builds.jsonl", "abdef")
    said = export("procedure", write_lists(tmp_path / "runs.jsonl", *[RIGID] * 5), "-o", bundle).stdout
    assert "0 of 5 raised an alarm. Going by that, up to about 17% of correct units" in said
    assert "14 more correct runs" in said
    before = replay(bundle, builds)
    assert [event["expected"] for event in of_type(before, "mistake")] == [["c"]]

    edit(bundle, "      c:\n", "      c:\n        optional: true\n")
    assert "prego-export check" in refusal(edge, "replay", bundle, builds)
    said = export("check", bundle).stdout
    assert "+ default: c: optional: true" in said
    assert "With one step left out, 25 of 30 raise an alarm (before: 30)." in said
    after = replay(bundle, builds)
    assert after[-1]["result"] == "pass"
    assert {event["revision"] for event in after} == {said.split()[-1].rstrip(".")} != {before[0]["revision"]}


def test_the_file_shows_what_was_learned_and_how_firmly(tmp_path):
    write_procedure(tmp_path, [run(steps) for steps in ("abcada", "bacad", "abcada")])
    text = (tmp_path / "procedure.yaml").read_text()
    assert "Learned from 3 correct runs, in varying order." in text
    assert "In 3 of 3 runs (required), and people went back to it up to 3 steps later." in text
    assert "It has come both before and after [b]." in text
    assert "may be chance" in text


def test_a_learned_prerequisite_becomes_a_stated_one_by_removing_its_mark(bundle):
    edit(bundle, "#: after: [b]", "after: [b]")
    assert check(bundle)[0] == "+ default: c: after: [b]"


def test_check_shows_the_runs_that_an_edit_fails_and_a_dry_run_seals_nothing(bundle):
    edit(bundle, "      b:\n", "      b:\n        after: [c]\n")
    lines = check(bundle, seal=False)
    assert "Of 5 correct runs, 5 raise an alarm (before: 0)." in lines
    assert "  abcdef now fails: Skipped 'c' before 'b'." in lines
    with pytest.raises(PregoError, match="not yet sealed"):
        Bundle.open(bundle)


def test_edits_and_comments_survive_teaching_again(bundle, tmp_path):
    edit(bundle, "alarm_budget: 0.05", "revision: B  # signed off\nalarm_budget: 0.02")
    edit(bundle, "      c:\n", "      # only in winter\n      c:\n        count: 2-3  # drawing 12\n")
    edit(bundle, "      e:\n", "      'no':\n        after: e\n      e:\n")
    check(bundle)
    stated = load_rules(Bundle.open(bundle)).stated.full_revision()
    for _ in range(2):
        rules = learn_bundle(write_lists(tmp_path / "new.jsonl", "abccdeg"), bundle)
    text = (bundle / "procedure.yaml").read_text()
    assert [text.count(remark) for remark in ("# signed off", "# only in winter", "# drawing 12")] == [
        1,
        1,
        1,
    ]
    assert "      # only in winter\n      c:\n" in text
    assert "        count: 2-3  # drawing 12\n" in text
    assert "revision: B  # signed off\n" in text
    assert rules.stated.full_revision() == stated
    assert rules.revision == load_rules(Bundle.open(bundle)).revision
    assert rules.revision.startswith("B-")
    assert (rules.alarm_budget, set(rules.steps)) == (0.02, {*"abcdeg", "no"})


def test_teaching_again_refuses_edits_that_no_longer_fit_and_loses_nothing(bundle, tmp_path):
    line = edit(bundle, "      c:\n", "      c:\n        after: [b]\n")
    edited = (bundle / "procedure.yaml").read_text()
    with pytest.raises(PregoError, match=rf"procedure.yaml:{line}: after: no step 'b'"):
        learn_bundle(write_lists(tmp_path / "new.jsonl", "acd"), bundle)
    assert (bundle / "procedure.yaml").read_text() == edited


def test_a_procedure_can_be_written_from_nothing(tmp_path):
    folder = Path(shutil.copytree(EXAMPLE, tmp_path / "gearbox", ignore=shutil.ignore_patterns("*.jsonl")))
    check(folder)
    verdicts = of_type(replay(folder, EXAMPLE / "builds.jsonl"), "verdict")
    assert [event["result"] for event in verdicts] == ["pass", "fail", "pass", "fail"]


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ("after: [e]\n      e2:\n        after: [e2]", "circular prerequisites: 'e2' before 'e2'"),
        ("after: [B]", "no step 'B'; did you mean 'b'?"),
        ("afer: [a]", "unknown key"),
        ("count: 0", "optional: true"),
        ("count: four", "expected a number"),
        ("optional: perhaps", "boolean"),
        ("variants: [red]", "no variant 'red'"),
    ],
)
def test_a_bad_rule_is_refused_with_its_line(bundle, rule, cause):
    line = edit(bundle, "      c:\n", f"      c:\n        {rule}\n")
    with pytest.raises(PregoError) as error:
        check(bundle)
    assert f"procedure.yaml:{line}: " in str(error.value)
    assert cause in str(error.value)


def test_a_circle_is_named_in_full(bundle):
    for step, earlier in ("ac", "ba", "cb"):
        edit(bundle, f"      {step}:\n", f"      {step}:\n        after: [{earlier}]\n")
    said = refusal(export, "check", bundle)
    assert all(pair in said for pair in ("'a' before 'b'", "'b' before 'c'", "'c' before 'a'"))


def test_a_step_that_the_recognizer_never_learned_is_refused_unless_a_tool_reports_it(bundle):
    line = edit(bundle, "      c:\n", "      torque:\n")
    with pytest.raises(PregoError, match=rf":{line}: the recognizer never learned 'torque'"):
        read_stated(bundle / "procedure.yaml", [run(RIGID)], recognized=RIGID)
    edit(bundle, "torque:", "torque: {tool: true}")
    assert read_stated(bundle / "procedure.yaml", [run(RIGID)], recognized=RIGID).procedures


def test_step_lists_do_not_overwrite_a_recognizer(bundle, tmp_path):
    (bundle / "recognizer.json").write_text("{}")
    with pytest.raises(PregoError, match="holds a recognizer"):
        learn_bundle(tmp_path / "runs.jsonl", bundle)


names = st.text(
    st.characters(max_codepoint=0x2FF, exclude_characters="\xa0"), min_size=1, max_size=12
).filter(lambda name: name == " ".join(name.split())) | st.sampled_from(
    ["null", "no", "1.50", "a: b", "#: x", "[a]", "- a", "a\nb: c", "<<", "👩‍🔬", "=", "'"]
)


@given(st.lists(names, min_size=2, max_size=4, unique=True), names)
def test_any_name_stays_a_name(tmp_path_factory, steps, procedure):
    folder, taught = (
        tmp_path_factory.mktemp("names"),
        Run("r", tuple(map(RunStep, steps)), procedure, procedure),
    )
    write_runs(folder / "in.jsonl", [taught])
    learn_bundle(folder / "in.jsonl", folder / "bundle")
    rules = load_rules(Bundle.open(folder / "bundle"))
    assert (rules.runs, rules.steps) == ((taught,), tuple(steps))
    assert list(rules.stated.procedures[procedure].steps) == steps
    assert not judge(rules, [taught])[0].alarms


GOOD = '{"run": "r", "steps": [{"step": "a"}]}'


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"run": "r", "steps": [', "not valid JSON"),
        ("[" * 5000, "not valid JSON"),
        ("[1]", "should be an object"),
        ('{"run": "r", "steps": ["a"]}', 'steps.0: .* a run reads {"run"'),
        ('{"run": "r", "steps": []}', "has no steps"),
        ('{"run": "r"}', "steps: required"),
        ('{"run": "r", "steps": [{"step": " "}]}', "steps.0.step"),
        ('{"run": "r", "steps": [{"step": "a", "start": NaN}]}', "finite"),
        ('{"run": "r", "steps": [{"step": "a", "start": 5, "end": 1}]}', "before its start"),
        ('{"run": "r", "procedure": "bus", "steps": [{"step": "a"}]}', "unknown procedure 'bus'"),
        (json.dumps({"run": "r", "steps": [{"step": "a"}] * 100_001}), "over the limit of 100,000"),
    ],
    ids=lambda value: value[:24],
)
def test_a_bad_run_is_refused_with_its_line(tmp_path, line, cause):
    (tmp_path / "runs.jsonl").write_text(f"{GOOD}\n\n{line}\n")
    with pytest.raises(PregoError, match=rf"runs.jsonl:3: .*{cause}"):
        read_runs(tmp_path / "runs.jsonl", ["default"])


def test_one_of_a_thing_is_not_plural(tmp_path):
    runs = write_lists(tmp_path / "runs.jsonl", "a")
    assert "has 1 step, from 1 correct run," in export("procedure", runs, "-o", tmp_path / "one").stdout
    assert "In 1 of 1 run (" in (tmp_path / "one" / "procedure.yaml").read_text()


def test_step_lists_are_read_as_other_tools_write_them(tmp_path):
    line = '{"run": 17, "variant": "", "x": 1, "steps": [{"step": " a\\u00a0e\\u0301 ", "start": "1.5"}]}'
    (tmp_path / "runs.jsonl").write_bytes(f"\ufeff{line}\r\n\r\n".encode())
    assert read_runs(tmp_path / "runs.jsonl") == [Run("17", (RunStep("a é", 1.5),))]


def test_limits_are_refused_and_leave_the_bundle_as_it_was(bundle, tmp_path):
    before, runs = Bundle.open(bundle).hash, tmp_path / "runs.jsonl"
    runs.write_text(GOOD + "\n" + json.dumps({"run": "r", "steps": [{"step": n} for n in range(1000)]}))
    assert "runs.jsonl:2: over the limit of 1,000 steps" in refusal(export, "procedure", runs, "-o", bundle)
    with runs.open("wb") as file:
        file.truncate(65 << 20)
    with pytest.raises(PregoError, match="limit of 64 MiB"):
        learn_bundle(runs, bundle)
    with pytest.raises(PregoError, match="between 0 and 1"):
        learn_bundle(write_lists(runs, "ab"), bundle, alarm_budget=5)
    assert Bundle.open(bundle).hash == before


def test_what_the_runs_can_back_is_said_plainly():
    assert "One run cannot show how often" in false_alarm_estimate(rules_from(RIGID))[0]
    assert "teach 1 more correct run." in false_alarm_estimate(rules_from(*[RIGID] * 18))[0]
    assert "That is within the budget of 5%." in false_alarm_estimate(rules_from(*[RIGID] * 19))[0]
    assert "1 of 19 raised an alarm" in (said := false_alarm_estimate(rules_from(*[RIGID] * 18, "abcdfe"))[0])
    assert "20 more correct runs" in said


@pytest.mark.parametrize(
    ("steps", "keys", "cause"),
    [("abCdef", {}, "no run has 'c' any more"), (RIGID, {"procedure": "new"}, "no run is of 'default'")],
)
def test_teaching_again_refuses_a_rule_on_what_was_renamed(bundle, tmp_path, steps, keys, cause):
    edit(bundle, "      c:\n", "      c:\n        count: 2\n")
    with pytest.raises(PregoError, match=rf"procedure.yaml:\d+: {cause}"):
        learn_bundle(write_lists(tmp_path / "new.jsonl", steps, **keys), bundle)


def test_an_optional_step_outlasts_new_runs_that_lack_it(bundle, tmp_path):
    edit(bundle, "      c:\n", "      c:\n        optional: true\n")
    assert "c" in learn_bundle(write_lists(tmp_path / "new.jsonl", "abdef"), bundle).steps


def test_a_run_that_is_labelled_as_faulty_is_not_learned_from(tmp_path):
    runs = write_lists(tmp_path / "runs.jsonl", *[RIGID] * 3)
    good, faulty = (
        runs.read_text(),
        {"run": "x", "steps": [{"step": step} for step in "abdef"], "missing": ["c"]},
    )
    runs.write_text(good + json.dumps(faulty))
    assert "run 'x' is not learned from" in export("procedure", runs, "-o", tmp_path / "bundle").stderr
    assert len(load_rules(Bundle.open(tmp_path / "bundle")).runs) == 3
    faulty["steps"][2]["mistake"] = "skip"
    runs.write_text(good + json.dumps(faulty))
    with pytest.raises(PregoError, match=r"runs.jsonl:4: run 'x' is labelled with a mistake"):
        learn_bundle(runs, tmp_path / "bundle")


def test_deleting_a_step_is_explained_and_an_empty_rule_is_refused(bundle):
    edit(bundle, "      c:\n", "")
    assert any("[c]" in line and "retired: true" in line for line in check(bundle))
    line = edit(bundle, "      d:\n", "      d:\n        count:\n")
    with pytest.raises(PregoError, match=rf"procedure.yaml:{line}: count: is empty"):
        check(bundle)


def test_check_renews_the_notes_and_changes_nothing_else(bundle):
    def own_lines():
        return [line for line in (bundle / "procedure.yaml").read_text().split("\n") if "#:" not in line]

    edit(bundle, "      c:\n", "      c:   {optional: yes}   # winter\n")
    before = own_lines()
    check(bundle)
    assert own_lines() == before
    assert "# winter\n        #: In 5 of 5 runs (optional)" in (bundle / "procedure.yaml").read_text()
    assert Bundle.open(bundle)


def test_questions_are_printed_and_answered_at_the_terminal(tmp_path):
    runs, bundle = write_lists(tmp_path / "runs.jsonl", "abc"), tmp_path / "bundle"
    assert "Must 'a' come before 'b'?" in export("procedure", runs, "-o", bundle).stdout
    said = export("check", bundle, "--ask", input="n\n").stdout
    assert "+ default: c: may_precede: [b]" in said
    assert replay(bundle, write_lists(tmp_path / "build.jsonl", "acb"))[-1]["result"] == "pass"
