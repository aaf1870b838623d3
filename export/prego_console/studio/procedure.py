"""A product's rules as they stand: learned from its marks, and stated in its procedure.yaml."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from prego_console.studio.paste import PastedStep
from prego_console.studio.product import Product, version_of
from prego_console.studio.videos import Video
from prego_edge.bundle.rules import CHECKS, read_stated
from prego_edge.core.graph.questions import Question
from prego_edge.core.graph.rules import Procedure, Rules
from prego_edge.core.graph.stated import UNNAMED, StatedProcedure, StatedRules, StatedStep
from prego_edge.core.names import bare_name, means_idle
from prego_edge.core.places import PartChecks
from prego_edge.core.runs import Run
from prego_edge.core.strict import first_problem
from prego_edge.errors import PregoError
from prego_edge.system.files import read_text, replacing
from prego_edge.system.yamlfile import MAX_BYTES, YamlFile
from prego_export.labels.chapters import join_runs
from prego_export.procedure.answers import answered
from prego_export.procedure.check import effect_on_mistakes, effect_on_runs
from prego_export.procedure.limits import check_size
from prego_export.procedure.text import procedure_text, remarks_in

Steps = dict[str, StatedStep]
Edit = Callable[[Rules], StatedRules]
MAX_STEPS = 200
FORMULA_SIGNS = "=+-@"


@dataclass(frozen=True)
class StepRule:
    """What a station enforces of one step."""

    step: str
    stated: StatedStep
    after: Mapping[str, bool]  # the steps just before it, and whether that order alarms by itself
    least: int  # times
    most: int
    runs: int  # that have it


def current_rules(product: Product, videos: Sequence[Video]) -> Rules:
    runs = tuple(video.run for video in videos if video.state == "marked")
    files = product.procedure, product.bundle / CHECKS
    return _rules(runs, *files, tuple(map(version_of, files)))


@lru_cache(8)
def _rules(chapters: tuple[Run, ...], file: Path, checks: Path, versions: tuple[str, ...]) -> Rules:
    """Every page needs them, and a product's files seldom change between two."""
    runs, stated = join_runs(chapters), YamlFile(file).parse(StatedRules) if file.exists() else StatedRules()
    check_size(runs, stated, file)
    _refuse_circle(stated)
    return Rules(
        runs,
        stated.model_copy(update={"procedures": {UNNAMED: StatedProcedure()} | stated.procedures}),
        PartChecks.model_validate_json(checks.read_bytes()) if checks.exists() else PartChecks(),
    )


def step_rules(procedure: Procedure) -> list[StepRule]:
    graph, found = procedure.graph(), []
    for step in procedure.steps:
        nodes = graph.occurrences[step]
        earlier = np.flatnonzero(graph.direct[nodes[0]] & (graph.follows | graph.binding)[nodes[0]]).tolist()
        found.append(
            StepRule(
                step,
                procedure.stated.steps.get(step, StatedStep()),
                {graph.nodes[node]: bool(graph.binding[nodes[0], node]) for node in earlier},
                least=int(graph.required[nodes].sum()),
                most=int((~graph.forbidden[nodes]).sum()),
                runs=sum(step in run.names for run in procedure.runs),
            )
        )
    return found


def apply_edit(product: Product, before: Rules, edit: Edit) -> None:
    """Write procedure.yaml, with the engineer's own comments. An edit that is refused changes nothing."""
    try:
        stated = edit(before)
    except ValidationError as error:
        raise PregoError(first_problem(error)[1]) from None
    check_size(before.runs, stated, product.procedure)
    _refuse_circle(stated)
    after, file = before.restated(stated), product.procedure
    text = procedure_text(after, remarks_in(read_text(file, MAX_BYTES)) if file.exists() else {})
    product.link_procedure()
    with replacing(file) as draft:
        draft.write_text(text, encoding="utf-8")
        try:
            if after.steps:
                read_stated(draft, after.runs)
        except PregoError as error:
            raise PregoError(str(error).removeprefix(f"{draft}:").partition(": ")[2]) from None


def effect(before: Rules, after: Rules) -> list[str]:
    """On the marked runs, and on those with a mistake put in."""
    return [*effect_on_runs(before, after), *effect_on_mistakes(before, after)] if after.runs else []


def adding(pasted: Sequence[PastedStep]) -> Edit:
    """A step that is there already keeps its name and rules, and takes the new instruction."""

    def edit(rules: Rules) -> StatedRules:
        steps = _steps(rules)
        names = {bare_name(step): step for step in steps}
        if len(names.keys() | {bare_name(each.name) for each in pasted}) > MAX_STEPS:
            raise PregoError(f"A product in the console may have {MAX_STEPS} steps at most.")
        for name, instruction in pasted:
            if means_idle(name) or name[0] in FORMULA_SIGNS:
                raise PregoError(f"“{name}” would not be read as a step in a label file. Name it otherwise.")
            name = names.setdefault(bare_name(name), name)
            changes = {"instruction": instruction} if instruction else {}
            steps[name] = _changed(steps.get(name, StatedStep()), changes)
        return _with_steps(rules, steps)

    return edit


def changing(step: str, changes: Mapping[str, Any]) -> Edit:
    """`changes` has keys of procedure.yaml. None leaves one to be learned."""

    def edit(rules: Rules) -> StatedRules:
        if step not in (steps := _steps(rules)):
            raise PregoError(f"There is no step “{step}” any more.")
        return _with_steps(rules, steps | {step: _changed(steps[step], changes)})

    return edit


def removing(names: Sequence[str], shown: Collection[str]) -> Edit:
    def edit(rules: Rules) -> StatedRules:
        if marked := [name for name in names if name in shown]:
            raise PregoError(f"“{marked[0]}” is marked in a video, so it cannot be removed. Retire it.")
        return _with_steps(rules, {step: rule for step, rule in _steps(rules).items() if step not in names})

    return edit


def answering(question: Question, is_required: bool) -> Edit:
    return lambda rules: answered(changing(question.later, {})(rules), UNNAMED, question, is_required)


def _steps(rules: Rules) -> Steps:
    procedure = rules.procedures[UNNAMED]
    return {step: procedure.stated.steps.get(step, StatedStep()) for step in procedure.steps}


def _changed(rule: StatedStep, changes: Mapping[str, Any]) -> StatedStep:
    return StatedStep.model_validate(vars(rule) | dict(changes))


def _with_steps(rules: Rules, steps: Steps) -> StatedRules:
    procedure = StatedProcedure.model_validate(vars(rules.procedures[UNNAMED].stated) | {"steps": steps})
    return rules.stated.model_copy(update={"procedures": rules.stated.procedures | {UNNAMED: procedure}})


def _refuse_circle(stated: StatedRules) -> None:
    for procedure in stated.procedures.values():
        if circle := procedure.circle():
            raise PregoError(f"That order would go round in a circle: {' before '.join(circle)}.")
