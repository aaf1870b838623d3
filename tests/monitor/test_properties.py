"""What holds for any procedure and any input."""

import json
from contextlib import suppress
from dataclasses import replace

from hypothesis import given, settings
from hypothesis import strategies as st

from prego_edge.core.judge.monitor import Monitor
from prego_edge.core.observations import PlacesSeen, Sign, Tick, UnknownAction
from prego_edge.core.places import PartCheck, PartChecks, Place
from prego_edge.errors import PregoError
from prego_edge.player import replay_run
from tests.monitor.builds import CONTENTS, Shift, alarms, events_of, only, rules_from, run

STEPS = "abcdefgh"


@st.composite
def written_procedures(draw):
    """The steps of a procedure.yaml, and an order that they allow."""
    names = draw(st.permutations(STEPS))[: draw(st.integers(2, len(STEPS)))]
    stated = {}
    for place, name in enumerate(names):
        stated[name] = {
            "after": draw(st.lists(st.sampled_from(names[:place]), unique=True)) if place else [],
            "optional": draw(st.integers(0, 3)) == 0 and place > 0,
        }
        if count := draw(st.sampled_from([0, 0, 0, 1, 3])):
            stated[name]["count"] = count
    left, order = {name: rule.get("count", 1) for name, rule in stated.items()}, ""
    omitted = {name for name in names if stated[name]["optional"] and draw(st.booleans())}
    while any(left.values()):
        ready = [name for name in names if left[name] and not any(map(left.get, stated[name]["after"]))]
        left[name := draw(st.sampled_from(ready))] -= 1
        order += "" if name in omitted else name
    return stated, order


def sequences(letters=STEPS[:5]):
    return st.text(letters, min_size=1, max_size=10)


taught = st.lists(
    st.builds(run, sequences(), st.sampled_from("PQ"), st.sampled_from([None, "x", "y"])),
    min_size=1,
    max_size=6,
)
budgets = st.sampled_from([0.05, 0.5])


@given(written_procedures(), st.lists(st.permutations(STEPS), max_size=2), budgets)
def test_every_order_that_a_written_procedure_allows_is_silent(written, runs, budget):
    stated, order = written
    # Runs that say otherwise do not matter.
    runs = ["".join(step for step in each if step in stated) for each in runs]
    assert alarms(rules_from(*runs, stated=json.dumps(stated), budget=budget), order) == []


@given(written_procedures(), st.sampled_from([1e-9, 0.05]))
def test_every_single_removal_of_a_required_step_is_one_alarm_that_names_it(written, budget):
    stated, order = written
    rules = rules_from(stated=json.dumps(stated), budget=budget)
    for place, step in enumerate(order):
        if not stated[step]["optional"]:
            ((kind, index, expected),) = alarms(rules, order[:place] + order[place + 1 :])
            assert step in expected
            needing = [later - 1 for later, name in enumerate(order) if step in stated[name]["after"]]
            if needing:
                assert kind == "skipped"
                assert index <= needing[0]


@given(st.lists(st.permutations(STEPS).map("".join), min_size=1, max_size=8))
def test_every_single_removal_of_a_step_that_all_runs_have_is_caught(runs):
    rules = rules_from(*runs)
    for step in STEPS:
        ((_, _, expected),) = alarms(rules, runs[0].replace(step, ""))
        assert step in expected


@given(taught)
def test_the_runs_that_were_taught_pass(runs):
    rules = rules_from(*runs)
    for each in runs:
        assert alarms(rules, each.run, procedure=each.procedure, variant=each.variant) == []


@given(taught, sequences(STEPS[:6]), budgets)
def test_cutting_the_input_changes_only_the_closing_events(runs, steps, budget):
    rules = rules_from(*runs, budget=budget)
    whole = events_of(rules, steps)
    for length in range(1, len(steps)):
        *cut, end = replay_run(Monitor(rules), replace(run(steps[:length]), run=steps))
        if getattr(cut[-1], "kind", None) == "missing":
            cut.pop()
        assert end.type == "verdict"
        assert cut == whole[: len(cut)]
        assert (whole[len(cut)].type, whole[len(cut)].index) == ("step", length)


@given(written_procedures(), st.data())
def test_a_gap_in_correct_work_is_never_a_mistake_and_never_hides_a_pass(written, data):
    stated, order = written
    start = data.draw(st.integers(0, len(order)))
    end = data.draw(st.integers(start, len(order)))
    shift = Shift(rules_from(stated=json.dumps(stated))).command("start", "film")
    shift.work(order[:start]).blind(10).work(order[end:]).command("end")
    assert shift.kinds == []
    if any(not stated[step]["optional"] for step in order[start:end]):
        assert shift.results == ["unverified"]


happenings = st.one_of(
    st.tuples(st.sampled_from(["work", "work", "tool"]), sequences(STEPS[:6])),
    st.tuples(st.sampled_from(["idle", "blind"]), st.sampled_from([1, 10, 200, 8000])),
    st.tuples(st.sampled_from(["not_ok", "faint"]), st.sampled_from(STEPS[:5])),
    st.tuples(st.just("show"), st.text("##..?x", min_size=3, max_size=3)),
    st.tuples(
        st.sampled_from(
            ["end", "reset", "pause", "resume", "interrupt", "scan", "scan", "dismiss", "unknown"]
        ),
        st.sampled_from("12"),
    ),
)
crashes = st.tuples(st.just("crash"), st.none())


def let_happen(shift, what, argument):
    monitor = shift.monitor
    if what in ("work", "tool"):
        shift.work(argument, tool=what == "tool")
    elif what in ("idle", "blind"):
        getattr(shift, what)(argument, every=argument)
    elif what == "not_ok":
        shift.command("signal", argument, ok=False)
    elif what == "faint":
        for _ in range(3):
            shift.tell(Tick(shift.at, False, Sign(argument, 0.4)))
    elif what == "show":
        contents = {
            Place(step): CONTENTS[sign] for step, sign in zip("abc", argument, strict=True) if sign != "?"
        }
        shift.tell(PlacesSeen(shift.at, "P", contents))
    elif what == "scan":
        shift.command("start", f"unit-{shift.at}-{len(shift.events)}", serial=argument, commanded=True)
    elif what == "dismiss":
        for mistake in monitor.progress().open[:1]:
            shift.command("dismiss", mistake.mistake, "because")
    elif what == "unknown":
        shift.tell(UnknownAction(shift.at, shift.at))
    elif what == "crash":
        shift.crash()
    else:
        shift.command(what)


def play(rules, script):
    shift = Shift(rules)
    for happening in script:
        with suppress(PregoError):
            let_happen(shift, *happening)
        shift.monitor.progress()
    return shift.command("interrupt")


@given(taught, st.sets(st.sampled_from("abc")), st.lists(happenings | crashes, max_size=25), budgets)
def test_every_cycle_gets_one_verdict_that_accounts_for_its_mistakes(runs, parts, script, budget):
    checks = PartChecks(procedures={"P": {step: PartCheck(evidence="part") for step in parts}})
    events = play(rules_from(*runs, budget=budget).with_checks(checks), script).events
    verdicts = only(events, "verdict")
    assert sorted(each.cycle for each in verdicts) == sorted({each.cycle for each in only(events, "started")})
    for end in verdicts:
        raised = {each.mistake for each in only(events, "mistake") if each.cycle == end.cycle}
        assert raised <= {each.mistake for each in (*end.open, *end.resolved, *end.dismissed)}
        assert (end.result == "fail") == bool(end.open)
        assert not (end.result == "pass" and end.unseen)
        assert (end.result == "unverified") == bool(end.advice)


@st.composite
def shifts(draw):
    """Units that are mostly right, so that there are passes to be wrong about.

    The procedure has one first and one last step. Without them, steps alone cannot tell where units meet.
    """
    middle, order = draw(written_procedures())
    stated = {step: rule | {"after": ["y", *rule["after"]]} for step, rule in middle.items()}
    stated, order, script = {"y": {}, **stated, "z": {"after": list(middle)}}, f"y{order}z", []
    for serial in "123":
        steps = list(order)
        for _ in range(draw(st.integers(0, 2))):
            place = draw(st.integers(0, len(steps) - 1))
            steps[place : place + draw(st.integers(0, 1))] = draw(st.text(order, max_size=1))
        script += [("scan", serial)] * draw(st.booleans())
        script += [each for step in steps for each in (("work", step), ("idle", 1))]
        script += [(draw(st.sampled_from(["idle", "blind"])), draw(st.sampled_from([1, 10, 200])))]
    return rules_from(stated=json.dumps(stated)), script


def passed(shift):
    """What has a standing pass: serials, and units as the time of their last step."""
    verdicts = only(shift.events, "verdict")
    replaced = {each.replaces for each in verdicts}
    standing = (each for each in verdicts if each.result == "pass" and each.cycle not in replaced)
    return {name for each in standing for name in (each.serial, each.steps[-1].start)} - {None}


@settings(max_examples=200)
@given(shifts(), st.data())
def test_saving_and_restoring_at_any_moment_turns_no_verdict_into_a_pass(shift, data):
    rules, script = shift
    moment = data.draw(st.integers(0, len(script)))
    assert passed(play(rules, [*script[:moment], ("crash", None), *script[moment:]])) <= passed(
        play(rules, script)
    )


@given(taught, st.lists(sequences(), min_size=2, max_size=6), budgets)
def test_scores_do_not_depend_on_the_cycles_judged_before(runs, cycles, budget):
    used = rules_from(*runs, budget=budget)
    for steps in cycles:
        assert events_of(used, steps) == events_of(rules_from(*runs, budget=budget), steps)
