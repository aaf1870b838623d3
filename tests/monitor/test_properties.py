"""What holds for any procedure and any input."""

import json
from contextlib import suppress
from dataclasses import replace

from hypothesis import given
from hypothesis import strategies as st

from prego_edge.core.judge.monitor import Monitor
from prego_edge.core.observations import UnknownAction
from prego_edge.errors import PregoError
from prego_edge.player import replay_run
from tests.monitor.builds import Shift, alarms, events_of, only, rules_from, run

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
    st.tuples(st.just("work"), sequences(STEPS[:6]), st.sampled_from(["tool", None, None])),
    st.tuples(st.sampled_from(["idle", "blind"]), st.sampled_from([1, 10, 200, 8000]), st.none()),
    st.tuples(
        st.sampled_from(["end", "reset", "pause", "resume", "scan", "dismiss", "unknown", "crash"]),
        st.sampled_from("12"),
        st.none(),
    ),
)


def let_happen(shift, what, argument, how):
    if what == "work":
        shift.work(argument, **({how: True} if how else {}))
    elif what in ("idle", "blind"):
        getattr(shift, what)(argument, every=argument)
    elif what == "scan":
        shift.command("start", f"unit-{len(shift.events)}", serial=argument, commanded=True)
    elif what == "dismiss":
        shift.command("dismiss", f"{shift.monitor.cycle}/{argument}", "because")
    elif what == "unknown":
        shift.events += shift.monitor.observe(UnknownAction(shift.at, shift.at))
    elif what == "crash":
        saved, shift.monitor = json.dumps(shift.monitor.snapshot()), Monitor(shift.monitor.rules)
        shift.command("restore", json.loads(saved))
    else:
        shift.command(what)


@given(taught, st.lists(happenings, max_size=25), budgets)
def test_every_cycle_gets_one_verdict_that_accounts_for_its_mistakes(runs, script, budget):
    shift = Shift(rules_from(*runs, budget=budget))
    for happening in script:
        with suppress(PregoError):
            let_happen(shift, *happening)
        shift.monitor.progress()
    events = shift.command("interrupt").events
    verdicts = only(events, "verdict")
    assert [each.cycle for each in verdicts] == [each.cycle for each in only(events, "started")]
    for end in verdicts:
        raised = [each.mistake for each in only(events, "mistake") if each.cycle == end.cycle]
        assert sorted(each.mistake for each in (*end.open, *end.resolved, *end.dismissed)) == sorted(raised)
        assert (end.result == "fail") == bool(end.open)
        assert not (end.result == "pass" and end.unseen)
