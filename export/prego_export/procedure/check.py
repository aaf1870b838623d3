"""Check an engineer's edit of `procedure.yaml`, show what it changes, and seal it."""

import shutil
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from prego_edge.bundle import MANIFEST, PROCEDURE, Bundle, strangers_in, writing_bundle
from prego_edge.bundle.rules import bundle_checks, bundle_runs, read_stated
from prego_edge.core.events import MistakeEvent
from prego_edge.core.graph.habit import evenly
from prego_edge.core.graph.rules import Rules
from prego_edge.core.graph.stated import StatedRules
from prego_edge.core.judge.monitor import Monitor
from prego_edge.core.runs import Run
from prego_edge.core.wording import counted
from prego_edge.errors import PregoError
from prego_edge.player import replay_run
from prego_edge.system.yamlfile import YamlFile
from prego_edge.vision.inference.spec import SPEC, RecognizerSpec
from prego_export.evaluation import judge
from prego_export.procedure.answers import open_questions
from prego_export.procedure.limits import check_size
from prego_export.procedure.notes import flow
from prego_export.procedure.text import stated_lines
from prego_export.procedure.write import SEALED, refuse_blank_rules, renew_notes
from prego_export.splice import splices

MOST_LISTED = 10
TRIAL_STEPS = 10_000  # in the runs that are altered to see what is caught


def check(
    folder: Path, *, seal: bool = True, renew: Callable[[Path, Rules], None] | None = None
) -> list[str]:
    """`folder` is a bundle, or holds only a `procedure.yaml`. Returns lines for the engineer.

    `renew` brings other files of the draft bundle up to the edited rules.
    """
    is_new = (folder / PROCEDURE).is_file() and not (folder / MANIFEST).exists()
    if is_new and (others := strangers_in(folder)):
        raise PregoError(f"{others[0]}: to become a bundle, a folder must hold {PROCEDURE} and nothing else")
    bundle = None if is_new else Bundle.open(folder, edited=True)
    runs = bundle_runs(bundle) if bundle else []
    recognized = bundle.read(SPEC, RecognizerSpec).steps if bundle and bundle.has(SPEC) else None
    stated = read_stated(folder / PROCEDURE, runs, recognized)
    check_size(runs, stated, folder / PROCEDURE)
    refuse_blank_rules(YamlFile(folder / PROCEDURE))
    edited = Rules(runs, stated, bundle_checks(bundle) if bundle else None)
    sealed = (
        YamlFile(bundle.file(SEALED)).parse(StatedRules) if bundle and bundle.has(SEALED) else StatedRules()
    )

    lines = list(_rule_changes(sealed, edited)) or ["No rule has changed."]
    if runs:
        before = edited if sealed == stated else edited.restated(sealed)
        lines += _deleted_steps(sealed, edited)
        lines += [
            *effect_on_runs(before, edited),
            *effect_on_mistakes(before, edited),
            *open_questions(edited),
        ]
    if not seal:
        return [*lines, f"Revision {edited.revision} is valid. No station can use it until it is sealed."]
    with writing_bundle(folder, based_on=bundle) as draft:
        shutil.copyfile(folder / PROCEDURE, draft / PROCEDURE)
        renew_notes(draft, edited)
        if renew:
            renew(draft, edited)
    return [*lines, f"Sealed {folder} as revision {edited.revision}."]


def _rule_changes(sealed: StatedRules, edited: Rules) -> Iterator[str]:
    old, new = (dict.fromkeys(_listing(statement, edited)) for statement in (sealed, edited.stated))
    yield from (f"- {line}" for line in old if line not in new)
    yield from (f"+ {line}" for line in new if line not in old)


def _deleted_steps(sealed: StatedRules, edited: Rules) -> Iterator[str]:
    for name, procedure in edited.procedures.items():
        listed = sealed.procedures[name].steps if name in sealed.procedures else {}
        gone = [
            step for step in procedure.learner.steps if step in listed and step not in procedure.stated.steps
        ]
        if gone:
            yield (
                f"Deleting {flow(gone[:MOST_LISTED])} from {name} changes nothing, because the runs have it. "
                "To retire a step, keep its name and write 'retired: true' under it."
            )


def _listing(statement: StatedRules, rules: Rules) -> Iterator[str]:
    yield f"alarm_budget: {statement.alarm_budget:g}"
    for name, procedure in statement.procedures.items():
        learned = set(rules.procedures[name].learner.steps) if name in rules.procedures else set()
        if not procedure.learn:
            yield f"{name}: learn: false"
        yield from (f"{name}: variant {variant}" for variant in procedure.variants)
        for step, rule in procedure.steps.items():
            if step not in learned:
                yield f"{name}: {step}"
            yield from (f"{name}: {step}: {line}" for line in stated_lines(rule))


def effect_on_runs(before: Rules, after: Rules) -> Iterator[str]:
    now = _first_alarms(after)
    then = now if before.revision == after.revision else _first_alarms(before)
    yield f"Of {counted(len(after.runs), 'correct run')}, {len(now)} raise an alarm (before: {len(then)})."
    changes = [(place, f"now fails: {message}") for place, message in now.items() if place not in then]
    changes += [(place, "now passes") for place in then if place not in now]
    changes += [(place, f"still fails: {message}") for place, message in now.items() if place in then]
    yield from (f"  {after.runs[place].run} {change}" for place, change in changes[:MOST_LISTED])
    if len(changes) > MOST_LISTED:
        yield f"  and {len(changes) - MOST_LISTED} more"


def _first_alarms(rules: Rules) -> dict[int, str]:
    monitor, alarms = Monitor(rules), {}
    for place, run in enumerate(rules.runs):
        if mistakes := [event for event in replay_run(monitor, run) if type(event) is MistakeEvent]:
            alarms[place] = mistakes[0].message
    return alarms


def effect_on_mistakes(before: Rules, after: Rules) -> Iterator[str]:
    """A rule that is loosened changes nothing on correct runs, but shows on altered ones."""
    runs = evenly(after.runs, MOST_LISTED)
    most = TRIAL_STEPS // max(len(run.steps) for run in runs)
    for kind, change in (("skip", "one step left out"), ("swap", "two neighbours swapped")):
        trials = [(run, each) for run in runs for each in splices(len(run.steps)) if each.kind == kind]
        trials.sort(key=lambda trial: trial[0].steps[trial[1].first_wrong].step)  # so a sample has every step
        altered = tuple(
            replace(run, steps=tuple(run.steps[i] for i in each.order)) for run, each in evenly(trials, most)
        )
        now = _alarmed(after, altered)
        then = now if before.revision == after.revision else _alarmed(before, altered)
        yield f"With {change}, {now} of {len(altered)} raise an alarm (before: {then})."


@lru_cache(8)  # in the console, one edit's rules are those before the next
def _alarmed(rules: Rules, runs: tuple[Run, ...]) -> int:
    return sum(bool(each.alarms) for each in judge(rules, runs))
