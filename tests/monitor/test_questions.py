"""What the engineer is shown and asked is what the station does."""

import random
import re
from itertools import pairwise

import pytest

from prego_edge.bundle import Bundle
from prego_edge.bundle.rules import load_rules
from prego_edge.core.graph.questions import questions
from prego_edge.core.runs import Run, RunStep
from prego_export.procedure.answers import take_answers
from prego_export.procedure.check import check
from prego_export.procedure.diagram import lay_out
from prego_export.procedure.learn import learn_bundle
from prego_export.procedure.notes import Notes
from tests.monitor.builds import RIGID, Shift, alarms, rules_from, run, write_lists

FEW = ("abcdefghi", "aedcbfhgi", "acebdfghi", "adbecfhgi")


def swaps(steps):
    for place, (earlier, later) in enumerate(pairwise(steps)):
        yield earlier, later, steps[:place] + later + earlier + steps[place + 2 :]


def random_rules(seed):
    chance, runs = random.Random(seed), []
    for variant in chance.choice([[None], ["x", "y"], ["x", "y", "z"]]):
        own = [step for step in "abcdefg" if chance.random() > 0.15]
        spread = {step: chance.choice([0, 0, 0, 1.5]) for step in own}
        for _ in range(chance.choice([1, 2, 4, 9])):
            order = sorted(own, key=lambda step: ord(step) + chance.gauss(0, spread[step]))
            runs.append(run("".join(step for step in order if chance.random() > 0.04), None, variant))
    stated = chance.choice(
        ["{}", "{}", "{c: {optional: true}}", "{d: {anytime: true, optional: true}}", "{b: {retired: true}}"]
    )
    return rules_from(*runs, stated=stated, budget=chance.choice([0.001, 0.05, 0.05]))


def fails_if_commanded(rules, steps, variant):
    shift = Shift(rules).command("start", "1", variant=variant, commanded=True)
    return shift.work(steps).command("end").results[0] == "fail"


def noted(procedure, step, variant):
    """The role that procedure.yaml gives the step in that variant, and the steps enforced before it."""
    role, earlier, applies = None, "", True
    for line in Notes(procedure).on_step(step):
        if found := re.match(r"In variants \[(.*)\]: (.*)\.", line):
            applies = variant in found[1].replace("'", "").split(", ")
            role = found[2] if applies else role
        elif found := re.match(r"In \d+ of \d+ runs? \((.*)\)", line):
            role = found[1]
        elif applies and (found := re.match(r"after: \[(.*)\]  #: enforced(?: for \[(.*)\])?", line)):
            earlier = (found[2] or found[1]).split(", ")
    return role, earlier


@pytest.mark.parametrize("seed", range(40))
def test_the_file_and_the_report_show_what_the_station_enforces(seed):
    rules = random_rules(seed)
    procedure = rules.procedures["default"]
    for taught in {each.variant: each for each in rules.runs}.values():
        variant, drawn = taught.variant, lay_out(procedure.graph(taught.variant))
        boxes = {box.step: box for box in drawn.boxes}
        notes = {step: noted(procedure, step, variant) for step in procedure.learner.steps}
        steps = "".join(step for step in taught.names if notes[step][0] != "not allowed")
        assert not alarms(rules, steps, variant=variant)
        for step, (role, _) in notes.items():
            assert (role == "not allowed") == (step not in boxes)
            if role == "not allowed":
                assert fails_if_commanded(rules, step + steps, variant)
            elif step in steps:
                assert (role == "required") == (not boxes[step].optional)
                assert role != "required" or alarms(rules, steps.replace(step, ""), variant=variant)
        for earlier, later, swapped in swaps(steps):
            assert earlier not in notes[later][1] or alarms(rules, swapped, variant=variant)


def test_each_swap_that_no_run_shows_is_caught_or_asked_about():
    rules = rules_from(*FEW)
    asked = questions(rules.procedures["default"])
    assert {("a", "b"), ("e", "f"), ("f", "g")} <= set(asked)
    for earlier, later, swapped in (each for steps in FEW for each in swaps(steps)):
        if all(steps.index(earlier) < steps.index(later) for steps in FEW):
            assert alarms(rules, swapped) or (earlier, later) in asked


def test_runs_that_keep_one_order_leave_no_question_but_a_single_run_does():
    assert not questions(rules_from(*[RIGID] * 3).procedures["default"])
    assert sorted(questions(rules_from(RIGID).procedures["default"])) == list(pairwise(RIGID))


def test_work_on_one_part_is_asked_about_first_and_the_same_work_on_two_parts_last():
    steps = ("open-box", "fit-cover", "screw-cover", "add-leaflet", "add-cable")
    asked = questions(rules_from(Run("only", tuple(map(RunStep, steps)))).procedures["default"])
    assert (asked[0], asked[-1]) == (("fit-cover", "screw-cover"), ("add-leaflet", "add-cable"))


def test_an_answer_becomes_a_stated_rule_and_leaves_the_other_orders(tmp_path):
    bundle, answers = (
        tmp_path / "bundle",
        {"Must 'a' come before 'b'?": True, "Must 'e' come before 'f'?": False},
    )
    before = learn_bundle(write_lists(tmp_path / "runs.jsonl", *FEW), bundle)
    take_answers(bundle, answers.get)
    assert check(bundle)[:2] == ["+ default: b: must_follow: [a]", "+ default: f: may_precede: [e]"]
    after = load_rules(Bundle.open(bundle))
    assert not alarms(before, "bacdefghi")
    assert alarms(after, "bacdefghi")
    assert not alarms(after, "abcdfeghi")
    assert {("b", "f"), ("c", "f"), ("d", "f")} <= set(questions(after.procedures["default"]))
    assert not {("a", "b"), ("e", "f")} & set(questions(after.procedures["default"]))


def test_one_run_stays_rigid_but_for_the_orders_that_are_denied():
    rules = rules_from(RIGID, stated="{c: {may_precede: b}}")
    assert [swapped for *_, swapped in swaps(RIGID) if not alarms(rules, swapped)] == ["acbdef"]


def test_an_order_with_an_optional_step_does_not_make_it_required():
    rules = rules_from(*["abc", "ac"] * 2, stated="{c: {must_follow: b}}")
    assert [bool(alarms(rules, steps)) for steps in ("abc", "ac", "acb")] == [False, False, True]
