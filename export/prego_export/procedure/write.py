"""Learn the rules of a draft bundle, keeping what the engineer stated in the bundle before it."""

import shutil
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from prego_edge.bundle import PROCEDURE
from prego_edge.bundle.rules import RUNS, check_statement
from prego_edge.bundle.runfile import read_runs, write_runs
from prego_edge.core.graph.rules import Rules
from prego_edge.core.graph.stated import UNNAMED, StatedProcedure, StatedRules, StatedStep
from prego_edge.core.places import PartChecks
from prego_edge.core.runs import Run
from prego_edge.errors import PregoError
from prego_edge.system.files import read_text
from prego_edge.system.yamlfile import MAX_BYTES, YamlFile
from prego_export.procedure.limits import check_size
from prego_export.procedure.notes import NOTE
from prego_export.procedure.odd_runs import refuse_partial_runs
from prego_export.procedure.text import Remarks, procedure_text, remarks_in, with_notes_renewed

SEALED = "procedure.sealed"  # procedure.yaml as it was last sealed, for showing what an edit changes


def write_procedure(
    draft: Path,
    runs: Sequence[Run],
    *,
    alarm_budget: float | None = None,
    previous: Path | None = None,
    recognized_steps: Collection[str] | None = None,
    added: Mapping[tuple[str, str], int] | None = None,
) -> Rules:
    """Write `procedure.yaml` and the runs. Without a budget, the previous one or the default holds.

    `added` has the count of each procedure's steps that are in no run. By default they are required.
    """
    statement, remarks = previous_edits(previous, runs, recognized_steps)
    for (name, step), count in (added or {}).items():
        statement = _with_step(statement, name, step, count)
    check_size(runs, statement, (previous or draft) / PROCEDURE)
    if alarm_budget is not None:
        check_budget(alarm_budget)
        statement = statement.model_copy(update={"alarm_budget": alarm_budget})
    rules = Rules(map(unlabelled, runs), statement, None if recognized_steps is None else PartChecks())
    refuse_partial_runs(rules)
    write_text(draft, procedure_text(rules, remarks))
    write_runs(draft / RUNS, rules.runs)
    return rules


def _with_step(statement: StatedRules, name: str, step: str, count: int) -> StatedRules:
    stated = statement.procedures.get(name, StatedProcedure())
    rule = stated.steps.get(step, StatedStep())
    if count > 1 and not rule.count:
        rule = rule.model_copy(update={"count": StatedStep.model_validate({"count": count}).count})
    stated = stated.model_copy(update={"steps": {**stated.steps, step: rule}})
    return statement.model_copy(update={"procedures": {**statement.procedures, name: stated}})


def write_text(draft: Path, text: str) -> None:
    for name in (PROCEDURE, SEALED):
        (draft / name).write_text(text, encoding="utf-8")


def renew_notes(draft: Path, rules: Rules) -> None:
    """Bring the notes in a draft's `procedure.yaml` up to `rules`, and note that file as the sealed one."""
    text = read_text(draft / PROCEDURE, MAX_BYTES)
    if NOTE in text and (renewed := with_notes_renewed(text, rules)) != text:
        write_text(draft, renewed)
    else:
        shutil.copyfile(draft / PROCEDURE, draft / SEALED)


def refuse_blank_rules(file: YamlFile) -> None:
    """A rule whose value was forgotten would not hold. `file` has been parsed as stated rules."""
    for name, procedure in (file.data.get("procedures") or {}).items():
        for step, rules in ((procedure or {}).get("steps") or {}).items():
            for key in (key for key, value in (rules or {}).items() if value is None):
                advice = "give it a value, or remove it" + "; for none, write []" * (key == "after")
                raise file.error(("procedures", name, "steps", step, key), f"{key}: is empty; {advice}")


def check_budget(alarm_budget: float) -> None:
    if not 0 < alarm_budget < 1:
        raise PregoError(
            f"--alarm-budget {alarm_budget:g}: give a share between 0 and 1, such as 0.05 for 5%"
        )


def previous_edits(
    bundle: Path | None, runs: Sequence[Run], recognized: Collection[str] | None
) -> tuple[StatedRules, Remarks]:
    """What the engineer wrote in `bundle`. Refuses edits that do not fit the new runs."""
    if bundle is None or not (bundle / PROCEDURE).is_file():
        return StatedRules(), {}
    file = YamlFile(bundle / PROCEDURE)
    statement = file.parse(StatedRules)
    refuse_blank_rules(file)
    earlier = read_runs(bundle / RUNS) if (bundle / RUNS).is_file() else []
    procedures = {}
    for name, stated in statement.procedures.items():
        own = [run for run in earlier if (run.procedure or UNNAMED) == name]
        edits = _without_listings(stated, own)
        if edits != StatedProcedure():
            if own and edits.learn:
                _refuse_orphans(file, name, edits, own, runs)
            procedures[name] = edits
    statement = statement.model_copy(update={"procedures": procedures})
    check_statement(file, statement, runs, recognized)
    return statement, remarks_in(read_text(file.path, MAX_BYTES))


def _refuse_orphans(
    file: YamlFile, name: str, edits: StatedProcedure, earlier: Sequence[Run], runs: Sequence[Run]
) -> None:
    """A rule on a step that was since renamed or dropped would require it of every correct build."""
    steps = {step for run in runs if (run.procedure or UNNAMED) == name for step in run.names}
    if not steps:
        raise file.error(("procedures", name), f"no run is of '{name}' any more; rename or remove it here")
    gone = {step for run in earlier for step in run.names} - steps
    for step, rule in edits.steps.items():
        if step in gone and not (rule.optional or rule.tool or rule.variants or rule.retired):
            advice = "rename or remove it here, or write 'optional: true'"
            raise file.error(("procedures", name, "steps", step), f"no run has '{step}' any more; {advice}")


def _without_listings(stated: StatedProcedure, runs: Sequence[Run]) -> StatedProcedure:
    """Drop the bare names that were only listed because the earlier runs had them."""
    if not stated.learn:
        return stated
    learned = {step.step for run in runs for step in run.steps}
    steps = {step: rule for step, rule in stated.steps.items() if rule != StatedStep() or step not in learned}
    return stated.model_copy(update={"steps": steps})


def unlabelled(run: Run) -> Run:
    steps = tuple(replace(step, mistake=None) if step.mistake else step for step in run.steps)
    return replace(run, steps=steps, missing=())
